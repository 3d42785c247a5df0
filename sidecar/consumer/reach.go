package consumer

import (
	"context"
	"errors"
)

// Reach opens a connection, with any TLS handshake, and closes it without a request.
func (c *Client) Reach(ctx context.Context) error {
	conn, err := c.pool.dial(ctx, dialTimeout)
	if err != nil {
		return errors.New("cannot connect: " + reason(err) + "; check the route's to, and that the consumer is running")
	}
	_ = conn.Close() // it was reached all the same
	return nil
}
