package replay

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
)

func (s *Service) approve(ctx context.Context, c access.Caller, id, reason string, acknowledged bool) (Batch, error) {
	return s.operate(ctx, c, id, "approve", reason, config.RoleApprover, func(b *batch, act audit.Act) error {
		if b.State != Pending {
			return b.wrongState("approved")
		}
		if err := b.needSecondPerson(c, "approve it"); err != nil {
			return err
		}
		acknowledgement, err := b.needAcknowledgement(acknowledged)
		if err != nil {
			return err
		}
		// What is approved is the rate in force, even if the plan began with a higher one.
		b.ApprovedBy, b.ApprovedAt, b.ApprovedRate = c.Name, time.Now().UTC(), b.Rate
		act.Result = "approved " + describeTerms(&b.Batch) + acknowledgement + b.ownPlan(c)
		b.start(act)
		return nil
	})
}

func (s *Service) pause(ctx context.Context, c access.Caller, id, reason string) (Batch, error) {
	return s.operate(ctx, c, id, "pause", reason, config.RoleOperator, func(b *batch, act audit.Act) error {
		switch {
		case b.State == Paused:
		case b.State.Active():
			b.PausedBy, act.Result = c.Name, "paused with "+b.tally()
			b.submit(b.enter(Paused, act))
		default:
			return b.wrongState("paused")
		}
		return nil
	})
}

func (s *Service) resume(ctx context.Context, c access.Caller, id, reason, rate string) (Batch, error) {
	return s.operate(ctx, c, id, "resume", reason, config.RoleOperator, func(b *batch, act audit.Act) error {
		if b.State != Paused {
			return b.wrongState("resumed")
		}
		act.Result = "resumed"
		if !time.Now().Before(b.ExpiresAt) {
			if err := b.needSecondPerson(c, "resume it after the plan's expiry"); err != nil {
				return err
			}
			act.Result += " and approved again after its expiry" + b.ownPlan(c)
		}
		if rate != "" {
			changed, err := b.setRate(c, rate)
			if err != nil {
				return err
			}
			act.Result += "; " + changed
		}
		if b.StopReason != "" {
			act.Result += "; it had stopped itself: " + b.StopReason
			b.Sample.Passed, b.progress.Sample = false, sample{}
			clear(b.health)
		}
		b.StopReason, b.PausedBy = "", ""
		b.start(act)
		return nil
	})
}

func (s *Service) cancel(ctx context.Context, c access.Caller, id, reason string) (Batch, error) {
	return s.operate(ctx, c, id, "cancel", reason, config.RoleOperator, func(b *batch, act audit.Act) error {
		switch {
		case b.State == Cancelled:
		case b.State.Final():
			return b.wrongState("cancelled")
		default:
			b.PausedBy, act.Result = "", "cancelled with "+b.tally()
			b.submit(b.enter(Cancelled, act))
		}
		return nil
	})
}

func (s *Service) changeRate(ctx context.Context, c access.Caller, id, reason, rate string) (Batch, error) {
	return s.operate(ctx, c, id, "rate", reason, config.RoleOperator, func(b *batch, act audit.Act) (err error) {
		if b.State.Final() {
			return b.wrongState("given another rate")
		}
		if act.Result, err = b.setRate(c, rate); err == nil {
			b.submit(b.save(act))
		}
		return err
	})
}

// operate makes a change under the batch's lock, and returns the batch once that is stored.
func (s *Service) operate(ctx context.Context, c access.Caller, id, verb, reason string, role config.Role, change func(*batch, audit.Act) error) (Batch, error) {
	what := verb + " a replay"
	if verb == "rate" {
		what = "change a replay's rate"
	}
	if err := cmp.Or(c.Need(role, what), selection.CheckReason(reason)); err != nil {
		return Batch{}, err
	}
	b, err := s.find(ctx, c, id)
	if err != nil {
		return Batch{}, err
	}
	b.mu.Lock()
	if b.isCopy && !b.State.Final() {
		b.mu.Unlock()
		return Batch{}, problem.Unavailable.Errorf("replay %s has only just come from another store; try again in a few seconds", b.ID)
	}
	b.expireIfDue()
	err = change(b, audit.Act{Who: c.Name, Action: "replay." + verb, Reason: reason})
	b.mu.Unlock()
	if err == nil {
		err = s.sync(ctx)
	}
	if err != nil {
		return Batch{}, err
	}
	return b.settledView(ctx), nil
}

func (b *batch) start(act audit.Act) {
	for _, route := range b.Routes {
		b.mayProbe[route] = true
	}
	state := Running
	if b.Sample.Size > 0 && !b.Sample.Passed {
		state = Sampling
	}
	b.submit(b.enter(state, act))
}

// setRate returns what it did, for the audit log.
func (b *batch) setRate(c access.Caller, text string) (string, error) {
	rate, err := parseRate(text)
	if err != nil {
		return "", err
	}
	approved, err := parseRate(b.ApprovedRate)
	if err != nil {
		return "", err
	}
	changed := fmt.Sprintf("rate changed from %s to %s", b.Rate, text)
	if !rate.within(approved) {
		if err := b.needSecondPerson(c, fmt.Sprintf("set a rate that can be faster than the plan's %s", b.ApprovedRate)); err != nil {
			return "", err
		}
		changed += ", approved beyond " + b.ApprovedRate + b.ownPlan(c)
		b.ApprovedRate = text
	}
	b.Rate, b.pace.rate = text, rate
	return changed, nil
}

// needSecondPerson is the rule of approval.
func (b *batch) needSecondPerson(c access.Caller, what string) error {
	if err := c.Need(config.RoleApprover, what); err != nil {
		return err
	}
	if c.Name == b.PlannedBy && !c.Sole {
		return problem.Forbidden.Errorf("%s planned this replay, and so cannot %s; ask another approver", c.Name, what)
	}
	return nil
}

func (b *batch) ownPlan(c access.Caller) string {
	if c.Name != b.PlannedBy {
		return ""
	}
	return "; self-approved by the owner, as no operators are configured"
}

func (b *batch) wrongState(done string) error {
	cure := "to replay what is left, make a new plan"
	switch b.State {
	case Pending:
		cure = "it starts with: outrigger replay approve " + b.ID
	case Sampling, Running:
		cure = "follow it with: outrigger replay show --watch " + b.ID
	case Paused:
		cure = "it goes on with: outrigger replay resume " + b.ID
	}
	return problem.Conflict.Errorf("replay %s is %s, so it cannot be %s; %s", b.ID, b.State, done, cure)
}
