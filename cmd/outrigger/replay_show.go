package main

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/sidecar/client"
	"github.com/outrigger-sidecar/outrigger/sidecar/printable"
	"github.com/outrigger-sidecar/outrigger/sidecar/replay"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
)

func replayShowCommand() *cobra.Command {
	var watch, letters bool
	cmd := &cobra.Command{
		Use:               "show ID",
		Short:             "Show a replay: its plan, its progress and why it stopped",
		Args:              takes(1),
		ValidArgsFunction: completeBatches(),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case watch:
				return watchBatch(cmd, args[0])
			case letters:
				return listBatchLetters(cmd, args[0])
			}
			return show(cmd, client.Request{Path: replayPath(args[0])}, printBatch)
		},
	}
	cmd.Flags().BoolVar(&watch, "watch", false, "follow it until it ends or pauses; fails unless it completes")
	cmd.Flags().BoolVar(&letters, "letters", false, "list its letters, and what came of each")
	cmd.MarkFlagsMutuallyExclusive("watch", "letters")
	return cmd
}

func watchBatch(cmd *cobra.Command, id string) error {
	c, err := connect(cmd)
	if err != nil {
		return err
	}
	progress := newProgress(cmd)
	defer progress.clear()
	for {
		b, err := c.One[replay.Batch](cmd.Context(), client.Request{Path: replayPath(id)})
		switch {
		case cmd.Context().Err() != nil:
			return errors.New("stopped watching; the replay itself is not affected")
		case err != nil:
			return err
		case b.State == replay.Paused || b.State.Final():
			progress.clear()
			return reportEnd(cmd, b)
		}
		progress.update("%s: %s", b.State, progressLine(&b))
		time.Sleep(250 * time.Millisecond)
	}
}

func reportEnd(cmd *cobra.Command, b replay.Batch) error {
	if err := printAnswer(cmd, b, printBatch); err != nil || b.State == replay.Completed {
		return err
	}
	return fmt.Errorf("replay %s did not complete: it is %s", b.ID, b.State)
}

func listBatchLetters(cmd *cobra.Command, id string) error {
	request := client.Request{Path: replayPath(id) + "/letters"}
	if wantsJSON(cmd) {
		return printLines(cmd, request)
	}
	// The columns have fixed widths, so that a million rows need not be held.
	const layout = "%-36s  %-8s  %-11s  %s"
	heading := fmt.Sprintf(layout+"\n", "LETTER", "REVISION", "RESULT", "DETAIL")
	for l, err := range askEach[replay.BatchLetter](cmd, request) {
		if err == nil {
			row := strings.TrimSpace(fmt.Sprintf(layout, l.ID, number(l.Revision), l.Result, l.Detail))
			_, err = fmt.Fprintln(cmd.OutOrStdout(), heading+printable.Line(row))
		}
		if heading = ""; err != nil {
			return err
		}
	}
	return nil
}

func listBatches[S ~string](states []S) client.Request {
	return client.Request{Path: replaysPath, Query: url.Values{"state": selection.Strings(states)}}
}

func replayListCommand() *cobra.Command {
	var states []string
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the replays, oldest first",
		Args:  takes(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if wantsJSON(cmd) {
				return printLines(cmd, listBatches(states))
			}
			batches, err := askAll[replay.Batch](cmd, listBatches(states))
			if err != nil {
				return err
			}
			printBatches(cmd.OutOrStdout(), batches)
			return nil
		},
	}
	cmd.Flags().StringSliceVar(&states, "state", nil, "only those in this `state`: pending, sampling, running, paused, completed, cancelled or expired")
	_ = cmd.RegisterFlagCompletionFunc("state", completeFrom(replay.States))
	return cmd
}
