package deadletter

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/spool"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// largeRepairs answers every read with a large body, and watches the last.
type largeRepairs struct {
	store.Contents
	last weak.Pointer[byte]
}

func (r *largeRepairs) Payload(context.Context, message.ID, int) (message.Message, error) {
	body := make([]byte, spool.Large)
	r.last = weak.Make(&body[0])
	return message.Message{Body: body}, nil
}

func TestARequestWaitsItsTurnWithoutTheBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns, from := spool.NewTurns(), &largeRepairs{}
		first, leave := turns.Join(t.Context())
		must(0, spool.Out.Take(first))
		second, _ := turns.Join(t.Context())
		read := make(chan message.Message)
		go func() { read <- must(payloadInTurn(second, spool.Out, from, &message.Letter{Size: 1}, 1)) }()
		synctest.Wait()
		if runtime.GC(); from.last.Value() != nil {
			t.Error("it holds the body while it waits")
		}
		if leave(); len((<-read).Body) != spool.Large {
			t.Error("it did not get the body")
		}
	})
}

func TestAPatchOfManyLettersPassesItsTurnOn(t *testing.T) {
	f, turns := newFixture(t, 0), spool.NewTurns()
	id := f.bury(`{"poison":1}`)
	patching, _ := turns.Join(t.Context())
	must(0, spool.In.Take(patching)) // as for a large letter before this one
	must(outcome(f.Repair(patching, operator, RepairRequest{Target: named("why", id), Patch: `[{"op":"add","path":"/fixed","value":1}]`})))
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	if other, _ := turns.Join(ctx); spool.In.Take(other) != nil {
		t.Error("it kept the turn through a small letter")
	}
}
