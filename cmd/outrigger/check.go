package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar"
)

func checkCommand() *cobra.Command {
	var connect bool
	cmd := &cobra.Command{
		Use:   "check --config FILE [--connect]",
		Short: "Check settings, and with --connect try each broker, consumer and database",
		Args:  takes(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := readSettings(cmd, nil)
			if err == nil {
				err = sidecar.CheckStore(cfg)
			}
			if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			t := newTable(out, "ROUTE", "FROM", "TO", "CONCURRENCY", "ATTEMPTS", "ORDER KEY")
			for i := range cfg.Routes {
				r := &cfg.Routes[i]
				src, err := sidecar.SourceOf(r)
				if err != nil {
					return err
				}
				t.row(r.Name, src.String(), r.To.String(), number(r.Concurrency), number(r.Retry.Attempts), r.Fields.OrderKey.String())
			}
			t.flush()
			fmt.Fprintln(out, "\nThe settings are valid.")
			if !connect {
				return nil
			}
			return tryConnections(cmd.Context(), out, cfg)
		},
	}
	cmd.Flags().BoolVar(&connect, "connect", false, "also try each source and consumer and a PostgreSQL store, changing nothing, and warn of risky broker settings")
	addSettingFlags(cmd)
	return cmd
}

func tryConnections(ctx context.Context, out io.Writer, cfg *config.Config) error {
	fmt.Fprintln(out)
	t, checks, failures := newTable(out), 0, 0
	verdict := func(err error) string {
		if checks++; err == nil {
			return "ok"
		}
		failures++
		return "FAILED: " + err.Error()
	}
	for i, found := range sidecar.TryRoutes(ctx, cfg.Routes) {
		name := cfg.Routes[i].Name
		t.row(name, "source", verdict(found.Source))
		for _, warning := range found.Warnings {
			t.row(name, "source", "warning: "+warning)
		}
		t.row(name, "consumer", verdict(found.Consumer))
		if cfg.Routes[i].HasHealth() {
			t.row(name, "health", verdict(found.Health))
		}
	}
	if cfg.Database != "" {
		t.row("store", "database", verdict(sidecar.TryDatabase(ctx, cfg)))
	}
	t.flush()
	if failures > 0 {
		return fmt.Errorf("%d of %d checks failed; each is listed above with its cure", failures, checks)
	}
	return nil
}
