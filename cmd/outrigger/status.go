package main

import (
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/sidecar/client"
	"github.com/outrigger-sidecar/outrigger/sidecar/control"
	"github.com/outrigger-sidecar/outrigger/sidecar/printable"
	"github.com/outrigger-sidecar/outrigger/sidecar/route"
)

func statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show how each route is doing, and that its books balance",
		Args:  takes(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return show(cmd, client.Request{Path: "/v1/status"}, printStatus)
		},
	}
}

func printStatus(w io.Writer, status control.Status) {
	t := newTable(w, "ROUTE", "CONDITION", "RECEIVED", "DONE", "DUPLICATES", "IN FLIGHT", "WAITING", "DEAD", "DISCARDED", "BOOKS")
	for _, r := range status.Routes {
		waiting, books := number(r.Waiting), "balance"
		if r.Held > 0 {
			waiting += fmt.Sprintf(" (%d held)", r.Held)
		}
		if !r.Balanced {
			books = "DO NOT BALANCE"
		}
		t.row(r.Name, string(r.Condition), number(r.Received), number(r.Done), number(r.Duplicates), number(r.InFlight),
			waiting, number(r.Dead), number(r.Discarded), books)
	}
	t.flush()

	fmt.Fprintln(w)
	for _, r := range status.Routes {
		if r.Health != string(route.Running) {
			printHealth(w, r)
		}
		for _, warning := range r.Warnings {
			fmt.Fprintf(w, "%s: warning: %s\n", r.Name, printable.Line(warning))
		}
		if r.Dead > 0 {
			fmt.Fprintf(w, "%s: to see why letters are dead: outrigger dlq causes --route %[1]s\n", r.Name)
		}
	}
	printConfig(w, status.Config)
	if n := status.Store.Damaged; n > 0 {
		fmt.Fprintf(w, "store: warning: damaged records are set aside (%d so far), and the log names them; check the disk\n", n)
	}
	if n := status.Store.Replicas; n > 0 {
		fmt.Fprintf(w, "store: PostgreSQL, %s used; replicas: %d; conditions and calls in flight are this replica's\n", humanize.IBytes(uint64(status.Store.UsedBytes)), n)
		return
	}
	fmt.Fprintf(w, "store: %s used, %s free\n", humanize.IBytes(uint64(status.Store.UsedBytes)), humanize.IBytes(uint64(status.Store.FreeBytes)))
}

func printHealth(w io.Writer, r control.RouteStatus) {
	fmt.Fprintf(w, "%s: %s\n", r.Name, printable.Line(r.Health))
}

func printConfig(w io.Writer, c control.ConfigStatus) {
	loaded := timeText(c.Loaded)
	switch {
	case c.Refused != "":
		fmt.Fprintf(w, "config: REFUSED, so the one loaded at %s keeps running:\n", loaded)
		printIndented(w, c.Refused)
	case c.Waiting != "":
		fmt.Fprintf(w, "config: %s\n", printable.Line(c.Waiting))
	case c.Reloads > 0:
		fmt.Fprintf(w, "config: reloaded at %s\n", loaded)
	}
}
