package simulation

import (
	"context"
	"fmt"
	"iter"
	"time"
	"uuid"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/await"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter"
	"github.com/outrigger-sidecar/outrigger/sidecar/effects"
	"github.com/outrigger-sidecar/outrigger/sidecar/history"
	"github.com/outrigger-sidecar/outrigger/sidecar/replay"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
)

var (
	oncall = access.Caller{Name: "oncall", Role: config.RoleOperator}
	lead   = access.Caller{Name: "lead", Role: config.RoleAdmin}
)

// operate is a person who tries everything, and is often refused. Only the chief pauses, so that a pause has a clear end.
func (p *process) operate(ctx context.Context, chief bool) {
	w := p.w
	for await.Sleep(ctx, time.Millisecond+w.upTo(w.pace+20*time.Millisecond)) {
		switch w.below(10) {
		case 0, 1, 2:
			p.replay(ctx)
		case 3:
			p.steer(ctx)
		case 4:
			target := p.someLetter(ctx)
			p.announce(ctx, history.Condemned, target.Selection.IDs[0])
			all(w, p.letters.Discard(ctx, lead, target))
		case 5:
			all(w, p.letters.Retry(ctx, lead, p.someLetter(ctx)))
		case 6, 7:
			p.settleEffects(ctx)
		case 8:
			if chief && p.route.Pause(ctx, nil) == nil {
				w.AddIn(p.life, history.Entry{Kind: history.Paused})
				await.Sleep(ctx, w.upTo(w.pace))
			}
			fallthrough
		default:
			if chief && ctx.Err() == nil {
				p.resume(ctx, false)
			}
		}
	}
}

// all reads an answer to its end or its error, and has it checked for private values.
func all[T any](w *world, answer iter.Seq2[T, error]) (list []T) {
	for v, err := range answer {
		if w.Shown(fmt.Sprint(v, err)); err != nil {
			break
		}
		list = append(list, v)
	}
	return list
}

// announce records what the operator is about to ask for a letter.
func (p *process) announce(ctx context.Context, kind history.Kind, id string) {
	if letter, err := p.Letter(ctx, uuid.MustParse(id)); err == nil {
		p.w.AddIn(p.life, history.Entry{Kind: kind, Event: number(letter.Event.ID)})
	}
}

func (p *process) resume(ctx context.Context, force bool) {
	p.w.AddIn(p.life, history.Entry{Kind: history.Resumed})
	_ = p.route.Resume(ctx, force, nil)
}

func (p *process) someLetter(ctx context.Context) deadletter.Target {
	id := uuid.NewV7().String()
	if letters := all(p.w, p.letters.List(ctx, oncall, selection.Query{States: []string{"waiting", "dead", "replay_failed"}}, "")); len(letters) > 0 {
		id = letters[p.w.below(len(letters))].ID
	}
	return deadletter.Target{Selection: selection.Query{IDs: []string{id}}, Reason: "why not"}
}

const pacedRate, pacedSpacing = "50/s", time.Second / 50

func (p *process) replay(ctx context.Context) {
	w := p.w
	if p.BooksOf(routeName).Dead() == 0 {
		return
	}
	rate := []string{"unlimited", pacedRate}[w.below(2)]
	b, err := p.replays.Plan(ctx, oncall, replay.PlanRequest{
		Selection: selection.Query{Routes: []string{routeName}, Limit: w.below(8)}, Reason: "fixed",
		Rate: rate, Sample: new(w.below(3)), BatchSize: new(1 + w.below(8)), IncludeOvertaken: w.below(2) == 0,
	})
	if err != nil || !await.Sleep(ctx, w.upTo(w.pace)) || w.below(8) == 0 {
		return
	}
	if rate == pacedRate {
		w.paced.Store(b.ID, true)
	}
	for _, l := range all(w, p.replays.Letters(ctx, lead, b.ID)) {
		p.announce(ctx, history.Approved, l.ID)
	}
	if ctx.Err() == nil {
		_, _ = p.replays.Approve(ctx, lead, b.ID, "", false)
	}
}

func (p *process) steer(ctx context.Context) {
	for _, b := range all(p.w, p.replays.List(ctx, lead, []string{"pending", "sampling", "running", "paused"})) {
		switch p.w.below(3) {
		case 0:
			_, _ = p.replays.Pause(ctx, lead, b.ID, "")
		case 1:
			_, _ = p.replays.Resume(ctx, lead, b.ID, "", "")
		default:
			_, _ = p.replays.Cancel(ctx, lead, b.ID, "")
		}
	}
}

func (p *process) settleEffects(ctx context.Context) {
	for _, e := range all(p.w, p.effects.List(ctx, lead, effects.Query{})) {
		if e.Held {
			_, _ = p.effects.Resolve(ctx, lead, e.ID, effects.Resolution{Happened: p.w.Happened(e.ProviderKey), Reason: "asked the provider"})
		}
	}
}
