package api

import (
	"context"
	"iter"
	"regexp"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter"
)

// CountRequest is the body of a count.
type CountRequest struct {
	deadletter.Target
	Action deadletter.Action `json:"action" enum:"discard,repair,retry"`
}

func (s *Server) addLetterChanges(service *deadletter.Service) {
	s.one(operation("count-letters", "POST /v1/letters/count", "Count the letters that an action would touch, and get a ticket for exactly those"),
		func(ctx context.Context, c access.Caller, in *struct{ Body CountRequest }) (deadletter.Count, error) {
			return service.Count(ctx, c, in.Body.Action, in.Body.Target)
		})

	s.many(operation("retry-letters", "POST /v1/letters/retry", "Send waiting messages now"),
		func(ctx context.Context, c access.Caller, in *struct{ Body deadletter.Target }) iter.Seq2[deadletter.Report, error] {
			return service.Retry(ctx, c, in.Body)
		})

	s.many(operation("discard-letters", "POST /v1/letters/discard", "Give up on letters for good"),
		func(ctx context.Context, c access.Caller, in *struct{ Body deadletter.Target }) iter.Seq2[deadletter.Report, error] {
			return service.Discard(ctx, c, in.Body)
		})

	repair := operation("repair-letters", "POST /v1/letters/repair", "Store a new revision of letters' bodies")
	allowLarge(&repair, time.Minute, regexp.MustCompile(`^/body$`))
	s.many(repair, func(ctx context.Context, c access.Caller, in *struct{ Body deadletter.RepairRequest }) iter.Seq2[deadletter.Report, error] {
		in.Body.Body = bodyAt(ctx, "/body", in.Body.Body)
		return service.Repair(ctx, c, in.Body)
	})
}
