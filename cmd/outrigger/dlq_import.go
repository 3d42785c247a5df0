package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // for --timezone, in an image that has no zone files

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/sidecar/backlog"
	"github.com/outrigger-sidecar/outrigger/sidecar/backlog/broker"
	"github.com/outrigger-sidecar/outrigger/sidecar/backlog/laravel"
	"github.com/outrigger-sidecar/outrigger/sidecar/client"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter"
)

// importFlags are those of dlq import. Each kind of origin takes only some.
type importFlags struct {
	backlog.Options
	laravel laravel.Options
	idle    time.Duration
	done    bool
}

func dlqImportCommand() *cobra.Command {
	var f importFlags
	cmd := &cobra.Command{
		Use:   "import URL | FILE",
		Short: "Take in a dead-letter queue, Laravel's failed_jobs, or an export",
		Long: `Take in dead letters from a broker's dead-letter queue, from Laravel's failed_jobs (a MySQL or PostgreSQL URL,
a SQLite file, or an export as CSV or JSON), or from a file that dlq export wrote. - is standard input.

A letter is removed from its queue or table once the sidecar has synced it. What the sidecar knows already
is skipped, so it is safe to run twice or to kill. A bad row is reported, and stops nothing else. It needs an admin.`,
		Example: `  outrigger dlq import --route orders --dry-run 'amqp://user:password@host/?queue=orders.dlq'
  outrigger dlq import --route jobs --queue default mysql://user@host/app
  outrigger dlq import --route orders --done paid.txt`,
		Args: takes(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	addReasonFlag(cmd, &f.Reason)
	flags := cmd.Flags()
	flags.StringVar(&f.Route, "route", "", "the `route` that gets the letters, if there are several")
	flags.BoolVar(&f.DryRun, "dry-run", false, "check and count, but store and remove nothing")
	flags.BoolVar(&f.Keep, "keep", false, "leave the letters in their queue or table")
	flags.BoolVar(&f.done, "done", false, "the file lists the IDs of events that are known to be done, so that they are never sent")
	flags.DurationVar(&f.idle, "idle", 5*time.Second, "take a queue for empty after a silence of this `duration`")
	flags.StringVar(&f.laravel.Table, "table", "failed_jobs", "Laravel: the table's `name`")
	flags.StringVar(&f.laravel.Queue, "queue", "", "Laravel: only the jobs of the queue with this `name`")
	flags.Func("timezone", "Laravel: the app's `zone`, as in Europe/Paris (default UTC)", func(name string) (err error) {
		f.laravel.Zone, err = time.LoadLocation(name)
		return err
	})
	flags.Func("date-order", "Laravel: the `order` of a date such as 01/02/2027, dmy or mdy", func(order string) error {
		if f.laravel.DateOrder = laravel.DateOrder(strings.ToLower(order)); f.laravel.DateOrder != laravel.DayFirst && f.laravel.DateOrder != laravel.MonthFirst {
			return errors.New("use dmy or mdy")
		}
		return nil
	})
	return cmd
}

func (f *importFlags) run(cmd *cobra.Command, name string) error {
	const aTable = "route keep table queue timezone"
	switch {
	case laravel.IsServer(name):
		table, err := laravel.NewServer(name, f.laravel)
		return f.importFrom(cmd, table, errors.Join(err, only(cmd, "a database", aTable)))
	case strings.Contains(name, "://"):
		if f.idle <= 0 {
			return errors.New("--idle must be more than zero")
		}
		queue, err := broker.New(name, broker.Options{Idle: f.idle, Peek: f.Keep || f.DryRun, DryRun: f.DryRun})
		return f.importFrom(cmd, queue, errors.Join(err, only(cmd, "a broker", "route keep idle")))
	}
	file, err := openInput(cmd, name)
	if err != nil {
		return err
	}
	defer file.Close()
	in := bufio.NewReaderSize(file, laravel.HeadSize)
	head, _ := in.Peek(laravel.HeadSize) // an error comes again with the next read
	switch {
	case f.done:
		return f.importDone(cmd, in)
	case laravel.IsSQLite(head):
		table, err := laravel.NewSQLite(name, f.laravel)
		return f.importFrom(cmd, table, errors.Join(err, only(cmd, "a database", aTable)))
	case laravel.IsExport(head):
		export := laravel.NewFile(filepath.Base(name), in, f.laravel)
		return f.importFrom(cmd, export, only(cmd, "an export of failed_jobs", "route keep queue timezone date-order"))
	}
	if err := only(cmd, "this file: one of dlq export names its own routes, and one of Laravel's failed_jobs has a column named payload", ""); err != nil {
		return err
	}
	return runReport(cmd, client.Request{
		Method: http.MethodPost, Path: "/v1/letters/import", Body: in,
		Query: url.Values{"reason": {f.Reason}, "dry_run": {strconv.FormatBool(f.DryRun)}},
	}, printImported)
}

// only refuses the flags that an origin would ignore.
func only(cmd *cobra.Command, origin, allowed string) error {
	for _, name := range []string{"route", "keep", "done", "idle", "table", "queue", "timezone", "date-order"} {
		if cmd.Flag(name).Changed && !slices.Contains(strings.Fields(allowed), name) {
			return fmt.Errorf("--%s does not apply to %s", name, origin)
		}
	}
	return nil
}

// importFrom imports from an origin, unless there was an error in making it.
func (f *importFlags) importFrom(cmd *cobra.Command, origin backlog.Origin, err error) error {
	if err != nil {
		return err
	}
	c, err := connect(cmd)
	if err != nil {
		return err
	}
	meter := newProgress(cmd)
	r, err := backlog.Import(cmd.Context(), origin, func(ctx context.Context, batch *deadletter.ForeignBatch) (deadletter.Verdicts, error) {
		return c.One[deadletter.Verdicts](ctx, client.PostBodies("/v1/letters/import/foreign", batch))
	}, f.Options, meter.report)
	meter.clear()
	if f.DryRun && errors.Is(err, broker.ErrPeekLimit) {
		r.Warnings, err = append(r.Warnings, err.Error()), nil
	}
	if closeErr := origin.Close(); err == nil {
		err = closeErr
	}
	if err != nil && r.Total > 0 {
		err = fmt.Errorf("stopped after %s, and it is safe to run it again: %w", lettersText(r.Done+r.Skipped), err)
	}
	return printReport(cmd, r, err, printImported)
}

func printImported(w io.Writer, r deadletter.Report) {
	printOutcome(w, r, "Imported", "import", "already here, or done")
}

func (f *importFlags) importDone(cmd *cobra.Command, in io.Reader) error {
	ids, problems, err := backlog.ReadDone(in)
	if err = errors.Join(err, only(cmd, "a list of IDs", "route done")); err != nil {
		return err
	}
	if len(ids)+len(problems) == 0 {
		return errors.New("the file has no IDs; list one a line, or in a column named event_id")
	}
	all := deadletter.Report{DryRun: f.DryRun, Failed: len(problems), Problems: problems, Finished: true}
	for part := range backlog.DoneParts(ids) {
		r, err := followReport(cmd, client.Post("/v1/letters/import/done", deadletter.DoneList{Route: f.Route, IDs: part, Reason: f.Reason, DryRun: f.DryRun}))
		if err != nil {
			return err
		}
		all.Total, all.Done, all.Busy, all.Problems = all.Total+len(part), all.Done+r.Done, all.Busy+r.Busy, append(all.Problems, r.Problems...)
	}
	return printReport(cmd, all, nil, func(w io.Writer, r deadletter.Report) {
		listed := commas(r.Total) + " " + english.PluralWord(r.Total, "ID", "IDs") + " as done, and"
		printOutcome(w, r, "Entered "+listed+" resolved", "enter "+listed+" resolve", "")
	})
}

// openInput opens a file, or with "-" standard input.
func openInput(cmd *cobra.Command, name string) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(cmd.InOrStdin()), nil
	}
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a directory; name a file", name)
	}
	return os.Open(name)
}
