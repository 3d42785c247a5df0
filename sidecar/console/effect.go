package console

import (
	"cmp"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/sidecar/effects"
)

// effect shows one. Posted, it reveals it.
func (v *visit) effect() (_ page, err error) {
	var e effects.Effect
	if id := v.query.Get("id"); v.posted() {
		e, err = v.Effects.Reveal(v.ctx, v.Caller, id, v.form("reason"))
	} else {
		e, err = v.Effects.Show(v.ctx, v.Caller, id)
	}
	if err != nil {
		return page{}, err
	}
	return page{title: "Effect " + e.ID, section: "effects", body: g.Group{
		heading(strings.TrimSpace(e.Name+" "+e.Call), div("chips", effectBadges(&e)), v.effectActions(&e)),
		effectAdvice(&e),
		div("columns even",
			card("Details", facts(
				fact("Effect", code(e.ID)), fact("Why", user(cmp.Or(e.Difference(), e.Why))), fact("Provider's key", code(e.ProviderKey)),
				fact("Sent", exactly(e.SentAt)), fact("Sends", text(number(e.Sends))), fact("Call number", g.If(e.Number > 0, text(number(e.Number)))),
				fact("Answer", g.If(e.Status != 0, failure(e.Status, ""))), fact("Lease ends", when(e.LeaseEnd)),
				fact("Event", effectEvent(&e)), fact("Tenant", user(e.Tenant)), fact("May repeat", idLink(effectURL, e.Like)),
				fact("Resolved", g.If(e.ResolvedBy != "", g.Group{user(e.ResolvedBy), text(", "), when(e.ResolvedAt), text(": "), h.Q(user(e.Reason))})))),
			v.recordingCard(&e)),
	}}, nil
}

func effectAdvice(e *effects.Effect) g.Node {
	switch {
	case e.Held && e.Like != "":
		return notice(bad, h.Strong(text("This call was not sent, since it may repeat another")),
			para("", "If it is the same call, say that it happened, and it gets that recording. If it is another, say that it did not, and it is sent."))
	case e.Held:
		return notice(bad, h.Strong(text("Nobody knows whether the provider acted")),
			para("", "Look for the call in the provider's own records, by its key or its time, and then say which it was. Its event is held until you do."))
	case e.State == dedupe.Unknown:
		return notice(warn, text("The event's next retry or replay will try to settle this. You can also settle it yourself."))
	case len(e.Differs) > 0:
		return notice(warn, text("If the difference means nothing, add those fields to effects."+e.Name+".ignore. To take this off the list, say that it happened."))
	}
	return nil
}

func (v *visit) effectActions(e *effects.Effect) g.Node {
	if e.State == dedupe.Started {
		return nil
	}
	to, recorded := address("effect-resolve", nil, "id", e.ID), e.State == dedupe.Done
	evidence := func() g.Node {
		return g.Group{
			hidden("seen", e.Version),
			v.input("reason", "How do you know?", "It goes in the audit log, under your name.", h.Required(), h.MaxLength("1000")),
		}
	}
	deny := action{"It did not happen", "danger", config.RoleOperator, "record that it did not happen"}
	if recorded {
		deny.label, deny.role, deny.what = "Overrule", config.RoleApprover, "overrule this recording"
	}
	return g.Group{
		g.If(e.State != dedupe.Failed, v.ask(deny, to, submit("danger solid", "Let 1 call be sent again"),
			para("", "The next repeat goes to the provider. If it did act the first time, it may act twice."), g.If(recorded, hidden("force", "on")), evidence())),
		g.If(!recorded || len(e.Differs) > 0, v.ask(action{"It happened", "primary", config.RoleOperator, "record that it happened"}, to, submit("primary", "Record it"),
			para("", "It is never sent again. Each repeat gets a recorded answer."), hidden("happened", "on"), evidence(),
			g.If(!recorded, fold("Give the answer that repeats will get",
				div("row", v.input("status", "Status", "", h.Placeholder("200")), v.input("content_type", "Content type", "", h.Placeholder("application/json"))),
				v.area("body", "Body", "", "", 4, h.Placeholder("{}")))))),
	}
}

func (v *visit) recordingCard(e *effects.Effect) g.Node {
	p := e.Private
	if p == nil {
		return card("Key and recording", empty("Masked", "The call's key, its path and the recorded answer may hold private values.",
			v.ask(action{"Reveal", "", config.RoleApprover, "reveal the recording"}, v.here(), submit("primary", "Reveal"), v.reason())))
	}
	return card("Key and recording, revealed",
		facts(fact("Path", code(p.Path)), fact("Key", code(p.Key)), g.Map(p.Headers, func(header string) g.Node { return fact("Header", code(header)) })),
		g.If(e.State == dedupe.Done, bodyView(string(p.Body))))
}

func (v *visit) resolveEffect() (page, error) {
	status, err := v.formNumber("status")
	if err != nil {
		return page{}, err
	}
	id := v.query.Get("id")
	_, err = v.Effects.Resolve(v.ctx, v.Caller, id, effects.Resolution{
		Happened: v.form("happened") != "", Force: v.form("force") != "", Reason: v.form("reason"), Seen: v.form("seen"),
		Status: *cmp.Or(status, new(0)), ContentType: strings.TrimSpace(v.form("content_type")), Body: []byte(v.form("body")),
	})
	return page{redirect: effectURL(id)}, err
}
