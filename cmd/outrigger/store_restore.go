package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar"
	"github.com/outrigger-sidecar/outrigger/sidecar/backup"
	"github.com/outrigger-sidecar/outrigger/sidecar/printable"
)

func restoreCommand() *cobra.Command {
	var opts backup.RestoreOptions
	var file string
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a store from a backup",
		Long: `Make a store from a backup, in a directory that holds none. FILE may be - for standard input.

Its routes start paused: a message that was waiting at the backup may have been delivered since.`,
		Example: "  outrigger store restore orders.backup --config outrigger.yaml",
		Args:    takes(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := fillRestore(file, &opts); err != nil {
				return err
			}
			in := cmd.InOrStdin()
			if args[0] != "-" {
				f, err := os.Open(args[0])
				if err != nil {
					return fmt.Errorf("cannot read the backup: %w", err)
				}
				defer f.Close()
				in = f
			}
			done, err := backup.Restore(cmd.Context(), in, opts)
			if err != nil {
				return err
			}
			return printAnswer(cmd, done, printRestored)
		},
	}
	cmd.Flags().StringVar(&opts.Dir, "to", "", "the new store's `directory` (default the config's store)")
	cmd.Flags().StringVarP(&file, "config", "c", "", "a config `file`, for its store and its encryption_key")
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "read and check every record, and write nothing")
	cmd.Flags().Bool("json", false, "print JSON")
	return cmd
}

func fillRestore(file string, opts *backup.RestoreOptions) error {
	if file != "" {
		cfg, err := config.Load(file, sidecar.CheckSource)
		if err != nil {
			return err
		}
		opts.Dir, opts.EncryptionKey = cmp.Or(opts.Dir, cfg.Database.Reveal(), cfg.Store), cfg.EncryptionKey
	}
	switch {
	case opts.DryRun:
	case config.IsDatabase(opts.Dir):
		return errors.New("a backup is restored into a directory; name one with --to, then move it to PostgreSQL with outrigger store migrate")
	case opts.Dir == "":
		return errors.New("say where the store goes, with --config or --to")
	}
	return nil
}

func printRestored(w io.Writer, r backup.Restored) {
	if r.Store == "" {
		printBackup(w, "Checked", r.Summary)
		return
	}
	printBackup(w, "Restored", r.Summary)
	fmt.Fprintf(w, "The store is in %s. It knows nothing of what was delivered or charged after the backup.\n", printable.Line(r.Store))
	for _, name := range r.Paused {
		fmt.Fprintf(w, "%s starts paused; look at its waiting messages and replays, then: outrigger resume %[1]s\n", printable.Line(name))
	}
}
