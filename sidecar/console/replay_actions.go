package console

import (
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/replay"
)

func (v *visit) replayActions(b *replay.Batch) g.Node {
	if b.State.Final() {
		return nil
	}
	ask := func(verb string, a action, confirm g.Node, fields ...g.Node) g.Node {
		return v.ask(a, replayURL(b.ID), confirm, hidden("do", verb), g.Group(fields))
	}
	rate := func(more ...g.Node) g.Node {
		return v.input("rate", "Rate", "Now "+b.Rate+". To go faster than "+b.ApprovedRate+" takes an approver.", h.Placeholder(b.Rate), g.Group(more))
	}
	remaining := count(b.Remaining, "letter")
	buttons := g.Group{
		ask("cancel", action{"Cancel", "danger", config.RoleOperator, "cancel this replay"}, submit("danger solid", "Cancel the replay"),
			para("", "It ends for good, and leaves "+remaining+" unsent and still dead."), v.reason()),
		ask("rate", action{"Change rate", "", config.RoleOperator, "change this replay's rate"}, submit("primary", "Set the rate"), rate(h.Required()), v.optionalReason()),
	}
	switch {
	case b.State.Active():
		// To stop is safe and may be urgent, so it asks nothing.
		pause := v.locked(action{"Pause", "", config.RoleOperator, "pause this replay"})
		if pause == nil {
			pause = v.post(replayURL(b.ID), hidden("do", "pause"), submit("primary", "Pause"))
		}
		return append(buttons, pause)
	case b.State == replay.Paused:
		return append(buttons, ask("resume", action{"Resume", "primary", config.RoleOperator, "resume this replay"}, submit("primary", "Send "+remaining), rate(), v.optionalReason()))
	case v.ownPlan(b):
		return buttons
	}
	return append(buttons, ask("approve", action{"Approve", "primary", config.RoleApprover, "approve this replay"}, submit("primary", "Approve and send "+remaining),
		para("", "It starts at once, at "+rateWords(b.Rate)+", and stops itself if too many fail."),
		g.If(b.Imported > 0, v.check("acknowledge", "I accept, of "+count(b.Imported, "imported letter")+", that "+replay.Unseen+".", h.Required())),
		v.optionalReason()))
}

func (v *visit) operateReplay() (_ page, err error) {
	id, reason, rate := v.query.Get("id"), v.form("reason"), strings.TrimSpace(v.form("rate"))
	switch verb := v.form("do"); verb {
	case "approve":
		_, err = v.Replays.Approve(v.ctx, v.Caller, id, reason, v.form("acknowledge") != "")
	case "pause":
		_, err = v.Replays.Pause(v.ctx, v.Caller, id, reason)
	case "resume":
		_, err = v.Replays.Resume(v.ctx, v.Caller, id, reason, rate)
	case "rate":
		_, err = v.Replays.SetRate(v.ctx, v.Caller, id, reason, rate)
	case "cancel":
		_, err = v.Replays.Cancel(v.ctx, v.Caller, id, reason)
	default:
		err = problem.Invalid.Unknown("action", verb, []string{"approve", "pause", "resume", "rate", "cancel"})
	}
	return page{redirect: replayURL(id)}, err
}
