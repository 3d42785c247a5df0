package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar"
	"github.com/outrigger-sidecar/outrigger/sidecar/migrate"
	"github.com/outrigger-sidecar/outrigger/sidecar/printable"
)

func migrateCommand() *cobra.Command {
	var opts migrate.Options
	var file string
	cmd := &cobra.Command{
		Use:   "migrate --from DIRECTORY --to URL",
		Short: "Move a store from its directory to PostgreSQL, or merge it into one there",
		Long: `Move a store from its directory to PostgreSQL: letters, ledger, effects, replays, audit log and books.

Stop the sidecar that has the directory first. Replicas may be running on the database, and then the
directory is merged in. If the move is cut short, the same command goes on with it.`,
		Example: "  PGPASSWORD=… outrigger store migrate --from ./outrigger-data --to postgres://outrigger@db:5432/shop",
		Args:    takes(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := fillFromConfig(file, &opts); err != nil {
				return err
			}
			opts.Log = newLogger(cmd.ErrOrStderr(), config.Log{Level: "warn"})
			report, err := migrate.Run(cmd.Context(), opts)
			if err != nil {
				return err
			}
			return printAnswer(cmd, report, printMove)
		},
	}
	cmd.Flags().StringVar(&opts.From, "from", "", "the store's `directory`")
	cmd.Flags().StringVar(&opts.To, "to", "", "the database's postgres:// `URL`")
	cmd.Flags().StringVarP(&file, "config", "c", "", "a config `file`, for its encryption_key and for its store in place of --from or --to")
	cmd.Flags().Bool("json", false, "print JSON")
	return cmd
}

// fillFromConfig fills in what the flags leave out from a config file, if there is one.
func fillFromConfig(file string, opts *migrate.Options) error {
	if file != "" {
		cfg, err := config.Load(file, sidecar.CheckSource)
		if err != nil {
			return err
		}
		opts.From, opts.To, opts.EncryptionKey = cmp.Or(opts.From, cfg.Store), cmp.Or(opts.To, cfg.Database.Reveal()), cfg.EncryptionKey
	}
	switch {
	case config.IsDatabase(opts.From):
		return errors.New("--from must be a store's directory; to move a database, use pg_dump")
	case opts.From == "" || !config.IsDatabase(opts.To):
		return errors.New("give --from, the store's directory, and --to, a URL that starts with postgres://")
	}
	return nil
}

func printMove(w io.Writer, r migrate.Report) {
	verb := "Moved"
	switch {
	case r.Already:
		verb = "Nothing to do: an earlier run moved"
	case r.Merged:
		verb = "Merged"
	}
	fmt.Fprintf(w, "%s %s into %s\n", verb, printable.Line(r.From), r.To)
	fmt.Fprintf(w, "letters: %d, finished events: %d, effects: %d, audit entries: %d\n", r.Letters, r.Finished, r.Effects, r.Audit)
	if r.Duplicates > 0 {
		fmt.Fprintf(w, "discarded as duplicates of an event that the other store had: %d; see: outrigger dlq list --state discarded\n", r.Duplicates)
	}
	if r.Conflicts > 0 {
		fmt.Fprintf(w, "dead because the database knew their ID with another body: %d; see: outrigger dlq list --class conflict\n", r.Conflicts)
	}
	if r.BrokenAt > 0 {
		fmt.Fprintf(w, "warning: the directory's audit chain was broken at entry %d; the new log records that\n", r.BrokenAt)
	}
	fmt.Fprintln(w, "The directory can no longer be run. Delete it once the replicas show its letters.")
}
