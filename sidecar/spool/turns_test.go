package spool

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
)

func TestOneRequestAtATimeHasEachTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns := NewTurns()
		take := func(ctx context.Context, w Way) <-chan error {
			ctx, _ = turns.Join(ctx)
			taken := make(chan error, 1)
			go func() { taken <- w.Take(ctx) }()
			synctest.Wait()
			return taken
		}
		first, leave := turns.Join(t.Context())
		if err := errors.Join(In.Take(first), In.Take(first), <-take(t.Context(), Out)); err != nil {
			t.Fatal(err)
		}
		impatient, cancel := context.WithCancel(t.Context())
		gone, second := take(impatient, In), take(t.Context(), In)
		Out.Give(first)
		if cancel(); !errors.Is(<-gone, context.Canceled) || len(second) > 0 || len(turns[Out]) == 0 {
			t.Error("a turn was taken from the request that had it")
		}
		if leave(); <-second != nil {
			t.Error("the turn was not passed on")
		}
	})
}
