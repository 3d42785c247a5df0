package main

import (
	"context"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime/pprof"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar"
)

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run (--config FILE | --from URL --to URL)",
		Short: "Run the sidecar",
		Long: `Run the sidecar, from a config file or with one route named "default".

It reloads the config when its files change, or on SIGHUP. A bad one is refused, and the old one keeps running.

SIGTERM or Ctrl-C stops intake, lets the calls in flight finish, records them, and exits.
A second signal exits without waiting, and those calls are repeated after the next start.`,
		Example: "  outrigger run --from 'redis://127.0.0.1:6379?stream=orders&group=billing' --to http://127.0.0.1:8080/events",
		Args:    takes(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			r := &runner{cmd: cmd}
			cfg, err := r.load()
			if err != nil {
				return err
			}
			stopProfile, err := profile(os.Getenv("OUTRIGGER_CPU_PROFILE"))
			if err != nil {
				return err
			}
			defer stopProfile()
			return r.run(cmd.Context(), cfg)
		},
	}
	addSettingFlags(cmd)
	return cmd
}

// stop waits as long as a call can take, or until another signal.
func stop(ctx context.Context, s *sidecar.Sidecar, log *slog.Logger) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.Patience())
	defer cancel()
	ctx, cancel = signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer cancel()

	log.Info("stopping: waiting for the calls in flight")
	if err := s.Stop(ctx); err != nil {
		return err
	}
	log.Info("stopped")
	return nil
}

func newLogger(w io.Writer, cfg config.Log) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(cfg.Level))
	options := &slog.HandlerOptions{Level: level}
	if cfg.Format == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

// profile writes a CPU profile to path, if there is one.
func profile(path string) (stop func(), err error) {
	if path == "" {
		return func() {}, nil
	}
	f, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	return func() {
		pprof.StopCPUProfile()
		_ = f.Close()
	}, pprof.StartCPUProfile(f)
}
