package deadletter

import (
	"context"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Ages says how long a route's oldest waiting and oldest dead letter have been stored. Like the status, it covers every tenant.
func (s *Service) Ages(ctx context.Context, c access.Caller, route string) (waiting, dead time.Duration, err error) {
	if err := c.NeedRoute(route); err != nil {
		return 0, 0, err
	}
	books := s.store.BooksOf(route)
	for class, n := range books.Classes {
		if n > 0 {
			age, err := store.Age(ctx, s.store, route, class)
			if err != nil {
				return 0, 0, err
			}
			dead = max(dead, age)
		}
	}
	if books.Waiting() > 0 {
		waiting, err = store.Age(ctx, s.store, route, "")
	}
	return waiting, dead, err
}
