package consumer

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// get asks the consumer a question, on a connection of its own. Without a Status, the Answer says what went wrong.
func (c *Client) get(ctx context.Context, path string) message.Outcome {
	conn, err := c.pool.dial(ctx, c.route.Timeout)
	if err != nil {
		return refused(err)
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.socket.Close() })()
	_ = conn.SetDeadline(time.Now().Add(c.route.Timeout))
	conn.limit.N = maxRead
	_, _ = fmt.Fprintf(conn, "GET %s%sConnection: close\r\n\r\n", path, c.request.start) // a failure shows in the reading
	var text []byte
	resp, err := http.ReadResponse(conn.in, nil) //nolint:bodyclose // the connection is what is closed
	if err == nil {
		text, err = io.ReadAll(resp.Body)
	}
	if err != nil {
		return c.unanswered(err, conn.limit.N)
	}
	return message.Outcome{Ending: message.Answered, Status: resp.StatusCode, Answer: string(text)}
}
