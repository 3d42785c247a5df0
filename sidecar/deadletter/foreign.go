package deadletter

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"time"

	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter/archive"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/redact"
	"github.com/outrigger-sidecar/outrigger/sidecar/route"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/brokers"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

const (
	// MaxBatch is the most letters in a ForeignBatch, and a batch should end once it has MaxBatchBytes.
	MaxBatch      = 500
	MaxBatchBytes = 4 << 20
	// MaxForget is the most receipts in one, which is as many as fit in a transaction.
	MaxForget = 5000
	// MaxReason is as much of a reason as is kept, which is as much as of a consumer's answer.
	MaxReason = 2 << 10
)

// Foreign is a message that some other system gave up on, as it first was.
type Foreign struct {
	archive.Envelope
	Body     archive.Text `json:"body"`
	Position archive.Text `json:"position,omitempty" doc:"Names a message that has no ID."`
	Type     archive.Text `json:"type,omitempty" doc:"Used if the route's fields give none."`

	Class      message.Class `json:"class"`
	Reason     archive.Text  `json:"reason,omitempty"`
	Attempts   int           `json:"attempts,omitzero" required:"false" minimum:"0"`
	EnqueuedAt time.Time     `json:"enqueued_at,omitzero" required:"false"`
	FailedAt   time.Time     `json:"failed_at,omitzero" required:"false"`

	Receipt string `json:"receipt" minLength:"1" maxLength:"100" doc:"The same whenever this copy is read from its origin, and different for every other."`
}

// ForeignBatch is one step of an import.
type ForeignBatch struct {
	Route   string    `json:"route,omitempty" doc:"Needed if there are several."`
	Origin  string    `json:"origin" minLength:"1" maxLength:"1000" doc:"Names the queue, table or file, without secrets."`
	Reason  string    `json:"reason,omitempty" doc:"Why, for the audit log."`
	DryRun  bool      `json:"dry_run,omitempty"`
	Keep    bool      `json:"keep,omitempty" doc:"The letters stay in their origin, so their receipts are kept for good."`
	Letters []Foreign `json:"letters,omitempty" maxItems:"500"`
	Forget  []string  `json:"forget,omitempty" maxItems:"5000" doc:"The kept receipts of letters that are about to leave their origin."`
}

// Verdicts answers a ForeignBatch, once all of it is synced.
type Verdicts struct {
	Letters []Verdict `json:"letters" doc:"In the batch's order."`
}

// Verdict is what became of one letter.
type Verdict struct {
	Stored bool   `json:"stored" doc:"False if it is here already, or is done."`
	Event  string `json:"event" doc:"The same for copies, which a dry run cannot see in another batch."`
	// An equal message that fails later has the same receipt, and must not pass for this one.
	ReceiptKept bool `json:"receipt_kept" doc:"Its receipt must be forgotten before it is removed from its origin."`
}

// receipts remembers the copies that are stored and still in their origin, where the ledger cannot:
// those with no identity, and those that stay there for longer than the dedupe window.
const receipts store.Table[struct{}] = "import_receipts"

// ImportForeign stores another system's dead letters, and skips those that are known.
func (s *Service) ImportForeign(ctx context.Context, c access.Caller, batch *ForeignBatch) (Verdicts, error) {
	r, err := s.wholeRoute(c, batch.Route, batch.Reason, "import letters")
	if err != nil {
		return Verdicts{}, err
	}
	for _, live := range s.routes {
		if src, err := brokers.New(live.Config().From.Reveal()); err == nil && brokers.SameQueue(src.String(), batch.Origin) {
			return Verdicts{}, problem.Conflict.Errorf("%s is a route's live queue; name its dead-letter queue", batch.Origin)
		}
	}
	in := intake{Service: s, ForeignBatch: batch, route: r, name: r.Config().Name, who: c.Name, taken: map[message.EventKey]uint64{}}
	var group store.Group
	identifier := dedupe.NewIdentifier(r.Config().Fields)
	for i := range batch.Letters {
		if class := batch.Letters[i].Class; !slices.Contains(message.Classes, class) {
			return Verdicts{}, problem.Invalid.Unknown("class", string(class), selection.Strings(message.Classes))
		}
	}
	unlock, err := s.lockImports(ctx)
	if err != nil {
		return Verdicts{}, err
	}
	defer unlock()
	for i := range batch.Letters {
		if group.Add(in.insertion(identifier, &batch.Letters[i])); group.Full() || i == len(batch.Letters)-1 {
			if err := in.write(ctx, group.Changes); err != nil {
				return Verdicts{}, err
			}
			group = store.Group{}
		}
	}
	return Verdicts{Letters: in.verdicts}, in.forget(ctx)
}

type intake struct {
	*Service
	*ForeignBatch
	route     *route.Route
	name, who string
	verdicts  []Verdict
	// taken holds the body hash of each event that this batch has stored.
	taken map[message.EventKey]uint64
}

// insertion makes a letter that does not hold its key, since live traffic has been passing it all along.
func (in *intake) insertion(identifier *dedupe.Identifier, f *Foreign) store.Change {
	now, m := time.Now(), f.With(f.Body)
	failed := cmp.Or(message.Plausible(f.FailedAt), now)
	m.Position, m.Enqueued = string(f.Position), cmp.Or(message.Plausible(f.EnqueuedAt), message.Plausible(f.FailedAt))
	outcome := message.Outcome{Ending: message.Elsewhere, Class: f.Class, Answer: string(f.Reason[:min(len(f.Reason), MaxReason)])}
	l := &message.Letter{
		ID: in.store.NewID(), Route: in.name, State: message.Dead, Event: identifier.Identify(&m), Origin: in.Origin,
		Position: m.Position, Enqueued: m.Enqueued, Received: now, Changed: failed, Size: m.Size(), Attempts: f.Attempts,
		Failure: in.policy(in.name).Failure(in.name, &outcome, &m),
	}
	l.Event.Type = cmp.Or(l.Event.Type, dedupe.Bounded(string(f.Type)))
	l.Story.Record(message.Attempt{At: failed, Outcome: outcome, Spent: f.Attempts > 0})
	addNote(l, message.Note{At: now, Act: "imported", By: in.who, Reason: in.Reason})
	return store.Change{Route: in.name, Received: 1, Op: store.Insert, Letter: l, Payload: &m}
}

// write stores those of the batch's next letters that are new.
func (in *intake) write(ctx context.Context, changes []store.Change) error {
	letters := in.Letters[len(in.verdicts):][:len(changes)]
	verdicts, settled := make([]Verdict, len(changes)), make([]bool, len(changes))
	// Each is looked up under its own name, and then under the one that it would have as a conflict.
	var events []*message.Event
	for i, c := range changes {
		e := &c.Letter.Event
		kept, keptErr := has(ctx, in.store, receipts, in.receiptKey(letters[i].Receipt))
		done, doneErr := in.listedAsDone(ctx, in.name, e)
		if err := cmp.Or(keptErr, doneErr); err != nil {
			return err
		}
		verdicts[i].ReceiptKept, settled[i] = kept, kept || done
		events = append(events, e, new(dedupe.AsConflict(*e)))
	}
	err := in.adopt(ctx, in.route, events, func(known []store.Known) []store.Change {
		var fresh []store.Change
		var kept []store.Record
		for i, c := range changes {
			l, v := c.Letter, &verdicts[i]
			v.Event = hex.EncodeToString(events[2*i+1].Key[:])
			if settled[i] {
				continue
			}
			verdict := in.judge(&l.Event, known[2*i])
			if verdict == dedupe.Conflict {
				l.Event, l.Failure.Class = *events[2*i+1], message.Conflict
				l.Failure.Cause = redact.Cause(in.name, &l.Failure)
				verdict = in.judge(&l.Event, known[2*i+1])
			}
			if v.Stored = verdict == dedupe.New; v.Stored {
				fresh, in.taken[l.Event.Key] = append(fresh, c), l.Event.BodyHash
			}
			if v.ReceiptKept = in.Keep || l.Event.Minted; v.ReceiptKept {
				kept = append(kept, receipts.Put(in.receiptKey(letters[i].Receipt), &struct{}{}))
			}
		}
		if in.DryRun {
			return nil
		}
		var change store.Change
		if len(fresh) > 0 {
			change = audited(audit.Act{Who: in.who, Action: "dlq.import", Reason: in.Reason, Result: "from " + in.Origin + ", imported"}, audit.Scope{}, fresh)
		}
		change.Records = kept
		return []store.Change{change}
	})
	in.verdicts = append(in.verdicts, verdicts...)
	return err
}

func (in *intake) judge(e *message.Event, known store.Known) dedupe.Verdict {
	if hash, taken := in.taken[e.Key]; taken {
		known.Seen, known.BodyHash = true, hash
	}
	return dedupe.Judge(e, known)
}

func (in *intake) forget(ctx context.Context) error {
	if in.DryRun || len(in.Forget) == 0 {
		return nil
	}
	var change store.Change
	for _, receipt := range in.Forget {
		change.Records = append(change.Records, receipts.Delete(in.receiptKey(receipt)))
	}
	return in.committer.Try(ctx, change)
}

func (in *intake) receiptKey(receipt string) string { return hashedKey(in.name, receipt) }

func has(ctx context.Context, db store.Reader, table store.Table[struct{}], key string) (bool, error) {
	_, err := table.Get(ctx, db, key)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}
