// Package backlog moves the dead letters that a team already has into a sidecar.
//
// It runs in the operator's command and not in the sidecar, which so never holds an origin's
// credentials, and connects nowhere on a caller's word.
package backlog

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter/archive"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// Origin is a queue, table or file of dead letters.
type Origin interface {
	// Next returns the next rows, and none at the end.
	Next(ctx context.Context) ([]Row, error)
	// String names it for people, without secrets.
	String() string
	// Close waits for any removals to take effect.
	Close() error
}

// Remover is an Origin that letters can be taken out of.
type Remover interface {
	Remove(ctx context.Context, refs []uint64) error
	// Holds is how many rows it can hand over before some must be removed.
	// It is zero if the origin tells equal rows apart, so that none need wait for the others.
	Holds() int
}

// Row is one letter of an origin, or in Err why it cannot be used.
type Row struct {
	// Message is as it was before it failed.
	Message message.Message
	// Type is what sort of message the origin takes it for.
	Type string
	// Reason may quote the payload.
	Reason   string
	Class    message.Class
	Attempts int
	Failed   time.Time

	// Line is its place in a file, and Ref names it to Remove.
	Line int
	Ref  uint64
	Err  error
}

// Options say how to import.
type Options struct {
	Route, Reason string
	DryRun        bool
	// Keep leaves the letters in their origin.
	Keep bool
}

// Store is a sidecar's deadletter.Service.ImportForeign.
type Store func(context.Context, *deadletter.ForeignBatch) (deadletter.Verdicts, error)

// Import moves all of an origin's letters, and tells progress how it stands.
// A letter leaves its origin only after the sidecar has synced it.
func Import(ctx context.Context, from Origin, to Store, o Options, progress func(*deadletter.Report)) (deadletter.Report, error) {
	im := importer{Options: o, from: from, to: to, copies: map[[16]byte]int{}, counted: map[string]bool{}}
	im.report.DryRun = o.DryRun
	remover, removable := from.(Remover)
	if im.Keep = o.Keep || !removable; !im.Keep && !o.DryRun {
		im.remover = remover
	}
	// An empty batch finds a wrong route or role before anything is read.
	_, err := to(ctx, im.batch())
	for err == nil {
		var rows []Row
		if rows, err = from.Next(ctx); len(rows) == 0 {
			break
		}
		if takeErr := im.take(ctx, rows); takeErr != nil {
			return im.report, takeErr
		}
		progress(&im.report)
	}
	if err == nil {
		err = im.release(ctx)
	}
	im.report.Finished = err == nil
	return im.report, err
}

type importer struct {
	Options
	from   Origin
	to     Store
	report deadletter.Report
	// remover is nil if nothing is to be removed.
	remover Remover

	// copies numbers the rows that are alike, so that each has a receipt of its own.
	copies map[[16]byte]int
	// held are the stored rows that only their receipts tell from new ones. Removing one would change the
	// numbers of the equal ones behind it, so they go together, and their receipts go first.
	held     []uint64
	receipts []string
	// counted holds the events that a dry run would have stored.
	counted map[string]bool
}

func (im *importer) batch() *deadletter.ForeignBatch {
	return &deadletter.ForeignBatch{Route: im.Route, Origin: im.from.String(), Reason: im.Reason, DryRun: im.DryRun, Keep: im.Keep}
}

func (im *importer) take(ctx context.Context, rows []Row) error {
	batch, refs, size := im.batch(), []uint64(nil), int64(0)
	for i := range rows {
		row := &rows[i]
		if im.report.Total++; row.Err != nil {
			im.report.Failed++
			im.report.Problems = append(im.report.Problems, deadletter.Problem{Line: row.Line, Error: row.Err.Error()})
		} else {
			batch.Letters, refs, size = append(batch.Letters, im.foreign(row)), append(refs, row.Ref), size+row.Message.Size()
		}
		if len(refs) == deadletter.MaxBatch || size >= deadletter.MaxBatchBytes || i == len(rows)-1 && len(refs) > 0 {
			if err := im.send(ctx, batch, refs); err != nil {
				return err
			}
			batch, refs, size = im.batch(), nil, 0
		}
	}
	if im.remover != nil && (len(im.held) == 0 || len(im.held) >= im.remover.Holds()) {
		return im.release(ctx)
	}
	return nil
}

func (im *importer) foreign(row *Row) deadletter.Foreign {
	m := &row.Message
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %d ", m.ID, m.Position, row.Failed.Unix())
	sum.Write(m.Body)
	likeness := [16]byte(sum.Sum(nil))
	im.copies[likeness]++
	payload := archive.PayloadOf(m, 0)
	return deadletter.Foreign{
		Envelope: payload.Envelope, Body: payload.Body, Position: archive.Text(m.Position), Type: archive.Text(row.Type),
		Class: row.Class, Reason: archive.Text(row.Reason[:min(len(row.Reason), deadletter.MaxReason)]), Attempts: max(row.Attempts, 0),
		EnqueuedAt: message.Plausible(m.Enqueued), FailedAt: message.Plausible(row.Failed),
		Receipt: fmt.Sprintf("%x-%d", likeness, im.copies[likeness]),
	}
}

func (im *importer) send(ctx context.Context, batch *deadletter.ForeignBatch, refs []uint64) error {
	verdicts, err := im.to(ctx, batch)
	if err != nil {
		return err
	}
	if len(verdicts.Letters) != len(refs) {
		return fmt.Errorf("the sidecar answered for %d of %d letters; check that it is of this version", len(verdicts.Letters), len(refs))
	}
	var safe []uint64
	for i, v := range verdicts.Letters {
		if v.Stored && !im.counted[v.Event] {
			im.report.Done++
		} else {
			im.report.Skipped++
		}
		switch {
		case im.DryRun:
			im.counted[v.Event] = true
		case im.remover == nil:
		case v.ReceiptKept:
			im.held, im.receipts = append(im.held, refs[i]), append(im.receipts, batch.Letters[i].Receipt)
		default:
			safe = append(safe, refs[i])
		}
	}
	if len(safe) == 0 {
		return nil
	}
	return im.remover.Remove(ctx, safe)
}

// release removes the held rows. A kill between its two steps stores them twice, and the other order could lose some.
func (im *importer) release(ctx context.Context) error {
	clear(im.copies)
	if len(im.held) == 0 {
		return nil
	}
	for receipts := range slices.Chunk(im.receipts, deadletter.MaxForget) {
		batch := im.batch()
		batch.Forget = receipts
		if _, err := im.to(ctx, batch); err != nil {
			return err
		}
	}
	held := im.held
	im.held, im.receipts = nil, nil
	return im.remover.Remove(ctx, held)
}
