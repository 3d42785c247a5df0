package servicebus

import (
	"context"
	"errors"
	"time"

	sb "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"

	"github.com/outrigger-sidecar/outrigger/sidecar/source"
)

// plainReader reads an entity that has no sessions.
type plainReader struct {
	*reader
	link receiver
}

func (*plainReader) Lease() time.Duration { return shortestLock }

func (r *plainReader) Receive(ctx context.Context, limit int) ([]source.Delivery, error) {
	reading, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.stopped, cancel)()
	for r.stopped.Err() == nil {
		// When its link breaks, the SDK returns nothing and no error, and connects again on the next call.
		msgs, err := r.link.ReceiveMessages(reading, min(limit, maxCredit), nil)
		if len(msgs) > 0 {
			batch := make([]source.Delivery, len(msgs))
			for i, msg := range msgs {
				batch[i] = r.hold(&lock{msg: msg, link: r.link, renewAt: nextRenewal(msg)})
			}
			return batch, nil
		}
		if err != nil && r.stopped.Err() == nil {
			return nil, r.explain(err)
		}
	}
	return nil, source.ErrStopped
}

func nextRenewal(msg *sb.ReceivedMessage) time.Time {
	return time.Now().Add(renewIn(valueOf(msg.LockedUntil)))
}

// Renew leaves out the locks that are still fresh, since each renewal is a billed call.
func (r *plainReader) Renew(ctx context.Context, tags []source.Tag) error {
	return r.each(r.locks.Get(tags), func(l *lock) error {
		if time.Now().Before(l.renewAt) {
			return nil
		}
		err := r.link.RenewMessageLock(ctx, l.msg, nil)
		if l.renewAt = nextRenewal(l.msg); hasCode(err, sb.CodeLockLost) {
			l.renewAt = time.Now().AddDate(1, 0, 0) // it cannot be won back
		}
		return err
	})
}

func (r *plainReader) Close(ctx context.Context, unacked []source.Tag) error {
	r.stop()
	err := r.each(r.locks.Take(unacked), func(l *lock) error { return r.link.AbandonMessage(ctx, l.msg, nil) })
	return errors.Join(err, r.explain(r.client.Close(ctx)))
}
