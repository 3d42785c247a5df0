package backlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// world is a queue of equal messages with no identity, and a sidecar. Its nth step fails, as if the command were killed.
type world struct {
	queue    []uint64
	unread   []uint64
	receipts map[string]bool
	stored   int
	steps    int
	// killedInRemoval says that the kill came between forgetting receipts and removing their messages.
	killedInRemoval bool
}

var errKilled = errors.New("killed")

func (w *world) step() error {
	if w.steps--; w.steps == 0 {
		return errKilled
	}
	return nil
}

func (w *world) Next(context.Context) (rows []Row, err error) {
	for _, ref := range w.unread[:min(2, len(w.unread))] {
		rows, w.unread = append(rows, Row{Message: message.Message{Body: []byte("tick")}, Ref: ref}), w.unread[1:]
	}
	return rows, nil
}

func (w *world) Remove(_ context.Context, refs []uint64) error {
	if w.killedInRemoval = w.step() != nil; w.killedInRemoval {
		return errKilled
	}
	w.queue = slices.DeleteFunc(w.queue, func(ref uint64) bool { return slices.Contains(refs, ref) })
	return nil
}

func (*world) Holds() int     { return 4 }
func (*world) String() string { return "queue" }
func (*world) Close() error   { return nil }

func (w *world) store(_ context.Context, batch *deadletter.ForeignBatch) (v deadletter.Verdicts, err error) {
	for _, l := range batch.Letters {
		if v.Letters = append(v.Letters, deadletter.Verdict{Stored: !w.receipts[l.Receipt], ReceiptKept: true}); !w.receipts[l.Receipt] {
			w.stored++
		}
		w.receipts[l.Receipt] = true
	}
	for _, receipt := range batch.Forget {
		delete(w.receipts, receipt)
	}
	err = w.step()
	w.killedInRemoval = err != nil && len(batch.Forget) > 0
	return v, err
}

func TestAKillAtAnyStepLosesNoneOfManyEqualMessages(t *testing.T) {
	const n = 11
	for kill := 1; ; kill++ {
		w := &world{receipts: map[string]bool{}, steps: kill}
		for ref := range uint64(n) {
			w.queue = append(w.queue, ref)
		}
		run := func() error {
			w.unread = slices.Clone(w.queue)
			_, err := Import(t.Context(), w, w.store, Options{}, func(*deadletter.Report) {})
			return err
		}
		killed, most := run() != nil, n
		if w.killedInRemoval {
			most += w.Holds()
		}
		if w.steps = 0; run() != nil || len(w.queue)+len(w.receipts) != 0 || w.stored < n || w.stored > most {
			t.Errorf("killed at step %d: %+v", kill, w)
		}
		if !killed {
			return
		}
	}
}

func TestReadDone(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeffa\r\n\r\n \"b\" ;;\r\nc":                     "[a b c] []",
		"Paid in May\n\nid,Event ID\n1,'007\n2,1.23457E+15": "[007] [5]",
		"event_id\ra\rb": "[a b] []",
		" event_id \n----------\n a\n b\n(2 rows)\n": "[a b] []",
		"a\nb,12.50\n": "[a] [2]",
	} {
		ids, problems, err := ReadDone(strings.NewReader(text))
		var lines []int
		for _, p := range problems {
			lines = append(lines, p.Line)
		}
		if got := fmt.Sprint(ids, lines); err != nil || got != want {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestADoneListWithTwoLikelyColumnsIsRefused(t *testing.T) {
	if ids, _, err := ReadDone(strings.NewReader("id,Order ID,amount\n1,1042,5\n")); err == nil || !strings.Contains(err.Error(), "order_id") {
		t.Errorf("got %q, %v", ids, err)
	}
}

func TestEachPartOfADoneListFitsARequest(t *testing.T) {
	ids := append(make([]string, deadletter.MaxDoneIDs+1), slices.Repeat([]string{strings.Repeat("x", 1<<20)}, 4)...)
	var lengths []int
	for part := range DoneParts(ids) {
		lengths = append(lengths, len(part))
	}
	if !slices.Equal(lengths, []int{deadletter.MaxDoneIDs, 4, 1}) {
		t.Errorf("the parts have %v IDs", lengths)
	}
}
