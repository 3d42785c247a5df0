package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/outrigger-sidecar/outrigger/sidecar/history"
	"github.com/outrigger-sidecar/outrigger/sidecar/history/shop"
)

// chaosSettings are what chaos and soak have in common.
type chaosSettings struct {
	broker, store, binary string
	faults                []string
	concurrency           int
	seed                  uint64
	limit                 time.Duration
	// window is how long the sidecar remembers what is finished.
	window time.Duration
	mix    shop.Mix
}

const (
	badger   = "badger"
	postgres = "postgres"
)

func (s *chaosSettings) register(flags *pflag.FlagSet, window time.Duration, known []string) {
	flags.StringVar(&s.broker, "broker", "redis", "one of "+strings.Join(restartable, ", "))
	flags.StringVar(&s.store, "store", badger, "badger or postgres")
	flags.StringVar(&s.binary, "outrigger", "", "`path` of the outrigger binary (default: build it from this checkout)")
	flags.StringSliceVar(&s.faults, "fault", nil, "faults to take in turn (default: all that apply): "+strings.Join(known, ", "))
	flags.IntVar(&s.concurrency, "concurrency", 16, "calls in flight")
	flags.Uint64Var(&s.seed, "seed", 1, "decides the events, and where the faults fall")
	flags.DurationVar(&s.limit, "limit", 2*time.Minute, "how long delivery may stand still")
	flags.DurationVar(&s.window, "window", window, "the dedupe window, and how long finished letters and effects are kept")
	s.mix = shop.Mix{
		Keys: 1000, Keyless: 0.2, Charging: 0.05, Poison: 0.0005, Broken: 0.0005,
		Once: 0.005, Stumbles: []history.Answer{history.Failed, history.Dropped},
	}
}

// restartable has the brokers that run as processes, and keep their messages through a kill.
var restartable = []string{"redis", "nats", "rabbitmq", "rabbitmq-quorum"}

func (s *chaosSettings) validate(known []string) error {
	if s.faults == nil {
		s.faults = slices.DeleteFunc(slices.Clone(known), func(name string) bool { return name == databaseFault && s.store != postgres })
	}
	switch {
	case s.concurrency < 1 || s.limit <= 0 || s.window <= 0:
		return errors.New("--concurrency, --limit and --window must be positive")
	case s.store == badger && slices.Contains(s.faults, databaseFault):
		return errors.New("--fault database needs --store postgres")
	}
	return errors.Join(
		checkChoices("broker", []string{s.broker}, restartable),
		checkChoices("store", []string{s.store}, []string{badger, postgres}),
		checkChoices("fault", s.faults, known))
}

// runChaos sets the stage, runs a plot on it, lets the sidecar catch up and reports the verdict.
func runChaos(ctx context.Context, s *chaosSettings, out io.Writer, plot func(context.Context, *chaosRig) error) error {
	r := &chaosRig{chaosSettings: s, shop: shop.New(s.seed, s.mix), struck: map[string]int{}}
	defer r.stop()
	if err := r.start(ctx); err != nil {
		return err
	}
	began := time.Now()
	trouble := plot(ctx, r)
	if trouble == nil {
		trouble = r.catchUp(ctx)
	}
	end, err := r.ending(ctx)
	if err != nil {
		return r.sidecar.Explain(errors.Join(trouble, err))
	}
	rules := history.Rules{Concurrency: s.concurrency, Attempts: chaosAttempts, Timeout: chaosTimeout, Window: s.window}
	verdict := history.Check(r.shop.Entries(), rules, end)

	var struck []string
	for _, name := range s.faults {
		struck = append(struck, fmt.Sprintf("%s %d", name, r.struck[name]))
	}
	published, succeeded := r.shop.Progress()
	fmt.Fprintf(out, "%s and %s, seed %d, %s\nfaults:   %s\n", s.broker, s.store, s.seed, time.Since(began).Round(time.Second), strings.Join(struck, ", "))
	fmt.Fprintf(out, "events:   %d of %d done, in %d calls, with %d effects\n", succeeded, published, verdict.Calls, verdict.Charges)
	fmt.Fprintf(out, "repeats:  %d, and at most %d from one crash; the bound is %d\n", verdict.Repeats, verdict.WorstCrash, 4*s.concurrency)
	fmt.Fprintf(out, "breaches: %d\n", len(verdict.Breaches))
	if err := errors.Join(trouble, verdict.Err()); err != nil {
		return r.sidecar.Explain(err)
	}
	return nil
}
