package api

import (
	"context"
	"iter"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/effects"
)

// AddEffects adds the operations on side effects.
func (s *Server) AddEffects(service *effects.Service) {
	s.many(operation("list-effects", "GET /v1/effects", "List side effects; by default those that need attention"),
		func(ctx context.Context, c access.Caller, in *effects.Query) iter.Seq2[effects.Effect, error] {
			return service.List(ctx, c, *in)
		})

	s.one(operation("show-effect", "GET /v1/effects/{id}", "Show a side effect, masked"),
		func(ctx context.Context, c access.Caller, in *struct {
			ID string `path:"id"`
		}) (effects.Effect, error) {
			return service.Show(ctx, c, in.ID)
		})

	s.one(operation("reveal-effect", "POST /v1/effects/{id}/reveal", "Show a side effect's key and recording, and audit that"),
		func(ctx context.Context, c access.Caller, in *struct {
			ID   string `path:"id"`
			Body ControlRequest
		}) (effects.Effect, error) {
			return service.Reveal(ctx, c, in.ID, in.Body.Reason)
		})

	resolve := operation("resolve-effect", "POST /v1/effects/{id}/resolve", "Say whether a side effect happened")
	allowLarge(&resolve, time.Minute, nil)
	s.one(resolve, func(ctx context.Context, c access.Caller, in *struct {
		ID   string `path:"id"`
		Body effects.Resolution
	}) (effects.Effect, error) {
		return service.Resolve(ctx, c, in.ID, in.Body)
	})
}
