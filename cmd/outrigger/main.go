// Command outrigger runs the sidecar, and operates one that is running.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/sidecar"
	"github.com/outrigger-sidecar/outrigger/sidecar/printable"
)

func main() {
	limitGarbage()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := rootCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		printError(os.Stderr, err)
		os.Exit(1)
	}
}

func printError(w io.Writer, err error) {
	// Libraries indent a list of causes with tabs, which would be spelled out.
	for line := range strings.Lines(strings.ReplaceAll(err.Error(), "\n\t", "\n  ")) {
		fmt.Fprintln(w, "outrigger:", printable.Line(strings.TrimSuffix(line, "\n")))
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "outrigger",
		Short: "Deliver a queue to an HTTP consumer, with retries, dead letters and safe replay",
		Long: `Outrigger delivers a queue to an HTTP consumer, with retries, dead letters and safe replay.

Commands that operate a sidecar find it by OUTRIGGER_ADDR and OUTRIGGER_TOKEN.
With neither, they use the one that you are running on this machine, as its owner.`,
		Version:       sidecar.Version(),
		Args:          cobra.ArbitraryArgs,
		RunE:          helpOrSuggest,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(explainFlag)
	root.SetUsageFunc(withBareSwitches(root.UsageFunc()))
	root.AddGroup(&cobra.Group{ID: "run", Title: "Run a sidecar:"}, &cobra.Group{ID: "operate", Title: "Operate one that is running:"})
	for _, cmd := range []*cobra.Command{demoCommand(), runCommand(), checkCommand(), storeCommand(), injectorCommand()} {
		cmd.GroupID = "run"
		root.AddCommand(cmd)
	}
	for _, cmd := range []*cobra.Command{
		statusCommand(), pauseCommand(), resumeCommand(), drainCommand(),
		dlqCommand(), replayCommand(), effectsCommand(), auditCommand(), consoleCommand(),
	} {
		cmd.GroupID = "operate"
		addClientFlags(cmd)
		root.AddCommand(cmd)
	}
	root.AddCommand(versionCommand(), envoyCommand())
	return root
}
