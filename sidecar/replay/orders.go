package replay

import (
	"context"

	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
)

// order is what a person asks of a batch, in a form that can be stored.
type order struct {
	Name                string
	Caller              access.Caller
	Verb                string
	Batch, Reason, Rate string
	Acknowledged        bool
	Plan                PlanRequest
}

// Plan freezes the letters that a selection matches now into a batch, which waits for approval.
func (s *Service) Plan(ctx context.Context, c access.Caller, req PlanRequest) (Batch, error) {
	return s.order(ctx, order{Caller: c, Verb: "plan", Plan: req})
}

// Approve starts a pending batch. One with imported letters needs what Unseen says to be acknowledged.
func (s *Service) Approve(ctx context.Context, c access.Caller, id, reason string, acknowledged bool) (Batch, error) {
	return s.order(ctx, order{Caller: c, Verb: "approve", Batch: id, Reason: reason, Acknowledged: acknowledged})
}

// Pause stops a batch until it is resumed. Calls in flight finish.
func (s *Service) Pause(ctx context.Context, c access.Caller, id, reason string) (Batch, error) {
	return s.order(ctx, order{Caller: c, Verb: "pause", Batch: id, Reason: reason})
}

// Resume lets a paused batch go on, at a new rate if one is given. After an automatic stop a new sample
// goes first. Once the plan's expiry has passed, the approval is stale, and resuming takes another.
func (s *Service) Resume(ctx context.Context, c access.Caller, id, reason, rate string) (Batch, error) {
	return s.order(ctx, order{Caller: c, Verb: "resume", Batch: id, Reason: reason, Rate: rate})
}

// Cancel ends a batch for good. The letters that it has not reached stay as they were.
func (s *Service) Cancel(ctx context.Context, c access.Caller, id, reason string) (Batch, error) {
	return s.order(ctx, order{Caller: c, Verb: "cancel", Batch: id, Reason: reason})
}

// SetRate changes a batch's rate. One that could be faster than what was approved takes an approver.
func (s *Service) SetRate(ctx context.Context, c access.Caller, id, reason, rate string) (Batch, error) {
	return s.order(ctx, order{Caller: c, Verb: "rate", Batch: id, Reason: reason, Rate: rate})
}

func (s *Service) carryOut(ctx context.Context, o *order) (Batch, error) {
	switch o.Verb {
	case "plan":
		return s.plan(ctx, o.Caller, o.Plan)
	case "approve":
		return s.approve(ctx, o.Caller, o.Batch, o.Reason, o.Acknowledged)
	case "pause":
		return s.pause(ctx, o.Caller, o.Batch, o.Reason)
	case "resume":
		return s.resume(ctx, o.Caller, o.Batch, o.Reason, o.Rate)
	case "cancel":
		return s.cancel(ctx, o.Caller, o.Batch, o.Reason)
	case "rate":
		return s.changeRate(ctx, o.Caller, o.Batch, o.Reason, o.Rate)
	}
	return Batch{}, problem.Unavailable.Errorf("the replica that runs replays is of an older version; try again when the rollout is over")
}

func (s *Service) order(ctx context.Context, o order) (Batch, error) {
	if s.fleet == nil && o.Plan.DryRun {
		return s.carryOut(ctx, &o)
	}
	var b Batch
	err := s.committer.Attempt(ctx, func(ctx context.Context) (err error) {
		if s.fleet == nil {
			b, err = s.carryOut(ctx, &o)
		} else {
			b, err = s.place(ctx, o)
		}
		return err
	})
	if err != nil {
		return Batch{}, err
	}
	return b, nil
}
