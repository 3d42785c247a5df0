package api

import (
	"context"
	"iter"

	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/replay"
)

// ReplayRateRequest is the body of a change of rate, and the optional body of a replay's resume.
type ReplayRateRequest struct {
	ControlRequest
	Rate string `json:"rate,omitempty" doc:"Calls, as in 50/s; a share of live traffic, as in 10%; or unlimited."`
}

// ApproveRequest is the optional body of an approval.
type ApproveRequest struct {
	ControlRequest
	AcknowledgeImported bool `json:"acknowledge_imported,omitempty" doc:"Accept that imported letters' side effects were never seen, and may be repeated."`
}

// AddReplay adds the operations on replay batches.
func (s *Server) AddReplay(service *replay.Service) {
	type batch struct {
		ID string `path:"id"`
	}

	s.one(operation("replay-plan", "POST /v1/replays", "Freeze a selection into a replay that waits for approval"),
		func(ctx context.Context, c access.Caller, in *struct{ Body replay.PlanRequest }) (replay.Batch, error) {
			return service.Plan(ctx, c, in.Body)
		})

	s.many(operation("replay-list", "GET /v1/replays", "List the replays, oldest first"),
		func(ctx context.Context, c access.Caller, in *struct {
			States []string `query:"state,explode"`
		}) iter.Seq2[replay.Batch, error] {
			return service.List(ctx, c, in.States)
		})

	s.one(operation("replay-show", "GET /v1/replays/{id}", "Show a replay and its progress"),
		func(ctx context.Context, c access.Caller, in *batch) (replay.Batch, error) {
			return service.Show(ctx, c, in.ID)
		})

	s.many(operation("replay-letters", "GET /v1/replays/{id}/letters", "List a replay's letters, and what came of each"),
		func(ctx context.Context, c access.Caller, in *batch) iter.Seq2[replay.BatchLetter, error] {
			return service.Letters(ctx, c, in.ID)
		})

	act := func(verb, summary string, do func(ctx context.Context, c access.Caller, id, reason string) (replay.Batch, error)) {
		s.one(operation("replay-"+verb, "POST /v1/replays/{id}/"+verb, summary),
			func(ctx context.Context, c access.Caller, in *struct {
				ID   string `path:"id"`
				Body *ControlRequest
			}) (replay.Batch, error) {
				return do(ctx, c, in.ID, orZero(in.Body).Reason)
			})
	}
	s.one(operation("replay-approve", "POST /v1/replays/{id}/approve", "Approve a replay, which starts it"),
		func(ctx context.Context, c access.Caller, in *struct {
			ID   string `path:"id"`
			Body *ApproveRequest
		}) (replay.Batch, error) {
			body := orZero(in.Body)
			return service.Approve(ctx, c, in.ID, body.Reason, body.AcknowledgeImported)
		})
	act("pause", "Pause a replay", service.Pause)
	act("cancel", "End a replay for good", service.Cancel)

	actAtRate := func(verb, summary string, do func(ctx context.Context, c access.Caller, id, reason, rate string) (replay.Batch, error)) {
		s.one(operation("replay-"+verb, "POST /v1/replays/{id}/"+verb, summary),
			func(ctx context.Context, c access.Caller, in *struct {
				ID   string `path:"id"`
				Body *ReplayRateRequest
			}) (replay.Batch, error) {
				body := orZero(in.Body)
				return do(ctx, c, in.ID, body.Reason, body.Rate)
			})
	}
	actAtRate("resume", "Let a paused replay go on", service.Resume)
	actAtRate("rate", "Change a replay's rate", service.SetRate)
}
