package consumer

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"os"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// bodyWasRead says whether an answer comes from the handler. A guard before it may answer
// without reading the body, which some servers then take as the start of the next request, and answer 400.
func bodyWasRead(o *message.Outcome) bool {
	return o.Done() || o.Status == http.StatusInternalServerError
}

const (
	// maxAnswer is how much of a failure's body is kept.
	maxAnswer = 2 << 10
	// maxRead is how much of an answer is read at all, headers included.
	maxRead = 1 << 20
)

// readAnswer parses an answer, unless it is byte for byte the connection's last success. A busy
// consumer's answers often differ only as their Date does, and parsing is a tenth of a call's work.
func (c *Client) readAnswer(conn *connection) (o message.Outcome, reusable bool) {
	conn.limit.N = maxRead
	if _, err := conn.in.Peek(1); err != nil {
		return c.unanswered(err, conn.limit.N), false
	}
	arrived, _ := conn.in.Peek(conn.in.Buffered())
	last, unread := &conn.success, conn.limit.N
	if bytes.Equal(arrived, last.answer) {
		_, _ = conn.in.Discard(len(arrived))
		return last.outcome, true
	}
	last.answer = append(last.answer[:0], arrived...)
	last.outcome, reusable = c.parseAnswer(conn)
	if whole := conn.limit.N == unread; !whole || !last.outcome.Done() {
		last.answer = last.answer[:0]
	}
	return last.outcome, reusable
}

func (c *Client) parseAnswer(conn *connection) (o message.Outcome, reusable bool) {
	resp, err := http.ReadResponse(conn.in, nil) //nolint:bodyclose // Close would read on without limit; the connection is what is closed
	for err == nil && c.dialect.interim(resp.StatusCode) {
		resp, err = http.ReadResponse(conn.in, nil) //nolint:bodyclose // an interim answer has no body
	}
	if err != nil {
		return c.unanswered(err, conn.limit.N), false
	}
	o = classify(c.route, resp)
	if !o.Done() {
		// The status is the outcome, even if the body then breaks off.
		answer, _ := io.ReadAll(io.LimitReader(resp.Body, maxAnswer))
		o.Answer += string(answer)
	} else if c.dialect.readsSuccess {
		answer, err := io.ReadAll(resp.Body)
		if err != nil && conn.limit.N > 0 {
			return c.unanswered(err, conn.limit.N), false
		}
		o.Answer = string(answer)
	}
	if resp.Body != http.NoBody {
		_, err = io.Copy(io.Discard, resp.Body)
	}
	return o, err == nil && !resp.Close && resp.StatusCode >= http.StatusOK && conn.in.Buffered() == 0 && conn.limit.N > 0
}

func (c *Client) unanswered(err error, unread int64) message.Outcome {
	o := message.Outcome{Class: message.Transient}
	_, broken := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		o.Ending, o.Answer = message.TimedOut, "no answer within the timeout ("+c.route.Timeout.String()+")"
	case unread == 0:
		o.Ending, o.Answer = message.Answered, "the answer's headers are larger than 1 MiB"
	case broken || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF):
		o.Ending, o.Answer = message.Dropped, "the connection closed before an answer"
	default:
		o.Ending, o.Answer = message.Answered, "the answer is not HTTP; check the port and scheme in the route's to"
	}
	return o
}

func refused(err error) message.Outcome {
	return message.Outcome{Ending: message.Refused, Class: message.Transient, Answer: "cannot connect: " + reason(err)}
}

// reason drops the addresses from a dial error, which would split one cause into many.
func reason(err error) string {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		err = call.Err
	}
	return err.Error()
}
