package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/sidecar/source/brokertest"
)

// maxBacklog bounds a cell's bytes, which the benchmark and the broker both hold in memory.
const maxBacklog = 4 << 30

type matrix struct {
	settings
	only     []string
	postgres bool
	// counted says that --count replaces each cell's own.
	counted bool
}

func newMatrix() *cobra.Command {
	m := matrix{Count: standardCount, Rounds: 1, brokers: []string{"redis"}, emulators: true}
	cmd := &cobra.Command{
		Use:   "matrix",
		Short: "Drain a backlog with one thing changed at a time, and rank the gaps to the peers",
		Long: `Drain a backlog as speed does, with one thing changed at a time, and rank the gaps to the peers.

  standard       what the flags say
  body-…         100b, 1k, 16k, 256k or 1m of nested JSON that differs in each event
  concurrency-…  1, 8 or 512
  handler-…      a consumer that takes 1ms, 10ms or 100ms
  answers-varied a header and a body that differ in each answer
  keys-…         one order key, for which a peer makes one call at a time, or distinct ones
  routes-50      50 queues, which share the concurrency
  dialect-…      cloudevents, sqsd, pubsub-push or dapr; Bento imitates each
  store-postgres Outrigger's store in PostgreSQL, whose own CPU is not counted
  inbox          events posted over HTTP, with no broker; Bento stores nothing
  storm-…        half or all of the events fail once, and are retried after 10 ms;
                 Outrigger takes all for an outage, and is not expected to finish

A peer may hold four times the concurrency unacked, and as many bytes as Outrigger.
Outrigger holds as many, or twice that while they pass within 100 ms. No peer is
built for SQS or Pub/Sub: there Outrigger runs the standard cell alone, with a
tenth of the events, and the emulator sets the pace.

A trial that fails is reported, and the rest go on. One that has not finished at
--limit counts as far as it got.`,
		Example: `  outrigger-bench matrix --broker nats --postgres --bento ~/bin/bento --dapr ~/bin/daprd
  outrigger-bench matrix --only body,storm --profile profiles
  outrigger-bench matrix --only keys-distinct --count 1000000 --limit 5m`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			m.counted = cmd.Flags().Changed("count")
			return m.run(cmd)
		},
	}
	flags := cmd.Flags()
	m.register(flags, 20*time.Second)
	count := flags.Lookup("count")
	count.Usage, count.DefValue = "events in every cell (default: what takes the slowest sidecar 2 or 3 s)", "0"
	flags.StringSliceVar(&m.only, "only", nil, "`cells` to run, each by its name or its first word (default: all)")
	flags.BoolVar(&m.postgres, "postgres", false, "also run "+postgresCell+", which needs PostgreSQL installed")
	return cmd
}

func (c matrixCell) axis() string {
	axis, _, _ := strings.Cut(c.name, "-")
	return axis
}

func (m *matrix) validate() error {
	if err := m.settings.validate(); err != nil || m.only == nil {
		return err
	}
	var names []string
	for _, c := range matrixCells() {
		for _, name := range []string{c.axis(), c.name} {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return checkChoices("only", m.only, names)
}

func (m *matrix) wants(broker string, c matrixCell) bool {
	switch {
	case c.inbox && broker != m.brokers[0]:
		return false // It is the same on all.
	case c.postgres && m.postgres:
		return true
	case m.only != nil:
		return slices.Contains(m.only, c.name) || slices.Contains(m.only, c.axis())
	case emulated(brokertest.Kind(broker)):
		return c.name == standardCell
	}
	return !c.postgres
}

// plan returns a contest for each broker that has a cell to run.
func (m *matrix) plan() (contests []contest, err error) {
	for _, broker := range m.brokers {
		on := contest{settings: new(m.settings)}
		on.brokers = []string{broker}
		for _, c := range matrixCells() {
			switch {
			case !m.wants(broker, c):
				continue
			case m.counted:
				c.count = m.Count
			case emulated(brokertest.Kind(broker)):
				c.count /= 10
			}
			if size := cmp.Or(c.size, m.Size); c.count > maxBacklog/size {
				return nil, fmt.Errorf("%d events of %d bytes in %s are over %d GiB: lower --count, or choose other cells with --only",
					c.count, size, c.name, maxBacklog>>30)
			}
			on.scenarios = append(on.scenarios, c.scenario())
		}
		if len(on.scenarios) > 0 {
			contests = append(contests, on)
		}
	}
	return contests, nil
}

func (m *matrix) run(cmd *cobra.Command) error {
	if err := m.validate(); err != nil {
		return err
	}
	contests, err := m.plan()
	if err != nil {
		return err
	}
	var rows []matrixRow
	var failures []error
	for _, c := range contests {
		c.progress = cmd.ErrOrStderr()
		c.failed = func(err error) { failures = append(failures, err) }
		r, err := c.run(cmd.Context())
		if err != nil {
			failures = append(failures, err)
			break
		}
		failures = append(failures, r.missing(func(c cell) bool { return c.contestant == ours && c.scenario != outageCell }))
		rows = append(rows, matrixRows(r, c.scenarios)...)
	}
	if len(rows) > 0 {
		failures = append(failures, m.print(cmd.OutOrStdout(), rows))
	}
	return errors.Join(failures...)
}

type matrixRow struct {
	Cell string `json:"cell"`
	speedRow
}

func (r matrixRow) cells() string {
	delivered := summarise(r.Rounds)
	count := fmt.Sprint(delivered.Healthy)
	if delivered.Delivered < delivered.Healthy {
		count = fmt.Sprintf("only %d of %s", delivered.Delivered, count)
	}
	return r.Cell + "\t" + count + "\t" + r.speedRow.cells()
}

func matrixRows(r results, scenarios []scenario) (rows []matrixRow) {
	for _, s := range scenarios {
		for _, row := range rowsOf(r, r.brokers[0], s.name) {
			if s.inbox {
				row.Broker = "none"
			}
			rows = append(rows, matrixRow{s.name, row})
		}
	}
	return rows
}

// gaps returns Outrigger's rows that have a peer, those furthest behind in pace first.
func gaps(rows []matrixRow) []matrixRow {
	ranked := slices.DeleteFunc(slices.Clone(rows), func(r matrixRow) bool { return r.Advantage == nil })
	slices.SortStableFunc(ranked, func(a, b matrixRow) int { return cmp.Compare(a.Advantage.Pace, b.Advantage.Pace) })
	return ranked
}

func (m *matrix) print(w io.Writer, rows []matrixRow) error {
	ranked := gaps(rows)
	if err := printReport(w, &m.settings, "CELL\tEVENTS\t"+speedHeading, rows); err != nil || m.json || len(ranked) == 0 {
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "\nAgainst the best peer, worst first. Below 1 is behind.\n\nCELL\tBROKER\tPACE\tCPU\tMEMORY\n")
	for _, r := range ranked {
		fmt.Fprintf(table, "%s\t%s\t%.2fx\t%.2fx\t%.2fx\n", r.Cell, r.Broker, r.Advantage.Pace, r.Advantage.CPU, r.Advantage.Memory)
	}
	return table.Flush()
}
