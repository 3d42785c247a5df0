package deadletter

import (
	"context"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/spool"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// payloadInTurn reads a payload, and takes the request's turn if that is large. Only the original's size is known
// beforehand, so a large repair of a small one is read twice, rather than held through the wait.
func payloadInTurn(ctx context.Context, way spool.Way, from store.Contents, l *message.Letter, revision int) (message.Message, error) {
	if l.Size < spool.Large {
		if m, err := from.Payload(ctx, l.ID, revision); err != nil || m.Size() < spool.Large {
			return m, err
		}
	}
	if err := way.Take(ctx); err != nil {
		return message.Message{}, err
	}
	return from.Payload(ctx, l.ID, revision)
}
