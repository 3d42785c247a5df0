package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/spf13/cobra"
)

func newChaos() *cobra.Command {
	var s chaosSettings
	var count, strikes int
	known := slices.Sorted(maps.Keys(chaosFaults))
	cmd := &cobra.Command{
		Use:   "chaos",
		Short: "Break things around the sidecar, and check every promise",
		Long: `Break things around the sidecar, and check every promise.

  kill       kill -9 the sidecar, and start it again
  freeze     SIGSTOP it for up to twice its lease
  broker     kill -9 the broker, and start it again
  database   crash PostgreSQL, and start it again
  cut        close its connections to those two, and refuse new ones for a while
  stall      hold up all that those connections carry
  half-open  silence them for good, and tell neither end
  outage     have the consumer answer 500 to all for a while

Most events have an order key. Some come twice, some charge a card or send mail
through the effects proxy, and some fail. An operator settles unknown effects
and replays dead letters meanwhile. The run fails if a promise is broken, or if
delivery stands still for --limit.`,
		Example: "  outrigger-bench chaos --fault kill --strikes 1000 --count 1000000 --store postgres",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := s.validate(known); err != nil {
				return err
			}
			if count < minCount || strikes < 0 || strikes > count/10 {
				return fmt.Errorf("--count must be at least %d, and --strikes from 0 to a tenth of it", minCount)
			}
			return runChaos(cmd.Context(), &s, cmd.OutOrStdout(), func(ctx context.Context, r *chaosRig) error {
				return r.drainUnderFire(ctx, count, strikes, cmd.ErrOrStderr())
			})
		},
	}
	s.register(cmd.Flags(), 24*time.Hour, known)
	cmd.Flags().IntVar(&count, "count", 50_000, "events to deliver")
	cmd.Flags().IntVar(&strikes, "strikes", 24, "faults, spread over the events")
	return cmd
}

// drainUnderFire keeps a backlog in the broker, and strikes once in each equal part of it.
func (r *chaosRig) drainUnderFire(ctx context.Context, count, strikes int, progress io.Writer) error {
	random, part := rand.New(rand.NewPCG(r.seed, 2)), count/(strikes+1)
	for i := range strikes {
		if err := r.publishUpTo(ctx, min(count, (i+2)*part)); err != nil {
			return err
		}
		at := i*part + 1 + random.IntN(part)
		if err := r.await(ctx, func(succeeded int) bool { return succeeded >= at }); err != nil {
			return err
		}
		if err := r.strike(ctx, random); err != nil {
			return err
		}
		if (i+1)%max(1, strikes/10) == 0 {
			fmt.Fprintf(progress, "%d of %d strikes\n", i+1, strikes)
		}
	}
	return r.publishUpTo(ctx, count)
}
