package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/sidecar/client"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter"
	"github.com/outrigger-sidecar/outrigger/sidecar/printable"
)

// followReport makes a call that does long work, shows its progress and its problems, and returns its reports as one.
func followReport(cmd *cobra.Command, request client.Request) (all deadletter.Report, _ error) {
	meter := newProgress(cmd)
	defer meter.clear()
	for r, err := range askEach[deadletter.Report](cmd, request) {
		if err != nil {
			return all, err
		}
		all.Add(r)
		meter.report(&r)
	}
	if !all.Finished {
		return all, errors.New("the sidecar stopped before it had finished; see what is left with dlq list")
	}
	return all, nil
}

func (p *progress) report(r *deadletter.Report) {
	p.update("%s done, %s skipped, %s failed, of %s", commas(r.Done), commas(r.Skipped), commas(r.Failed), commas(r.Total))
}

// runReport is followReport, and then prints the outcome. It fails if any letter or row did.
func runReport(cmd *cobra.Command, request client.Request, forPeople func(io.Writer, deadletter.Report)) error {
	r, err := followReport(cmd, request)
	return printReport(cmd, r, err, forPeople)
}

// printReport prints the outcome of work that ended with err.
func printReport(cmd *cobra.Command, r deadletter.Report, err error, forPeople func(io.Writer, deadletter.Report)) error {
	if err == nil && wantsJSON(cmd) {
		err = printJSON(cmd.OutOrStdout(), r)
	} else if err == nil {
		forPeople(cmd.OutOrStdout(), r)
		for _, warning := range r.Warnings {
			fmt.Fprintln(cmd.ErrOrStderr(), "Note:", printable.Line(warning)+".")
		}
	}
	return errors.Join(problemsOf(&r), err)
}

func problemsOf(r *deadletter.Report) error {
	const shown = 50
	slices.SortStableFunc(r.Problems, func(a, b deadletter.Problem) int { return a.Line - b.Line })
	var errs []error
	for _, p := range r.Problems[:min(len(r.Problems), shown)] {
		var where string
		if p.Line > 0 {
			where = "line " + number(p.Line) + ": "
		} else if p.Letter != "" {
			where = "letter " + p.Letter + ": "
		}
		errs = append(errs, errors.New(where+printable.Line(p.Error)))
	}
	if len(r.Problems) > shown {
		errs = append(errs, fmt.Errorf("and %s more, which --json lists", commas(len(r.Problems)-shown)))
	}
	return errors.Join(errs...)
}

// printOutcome sums up a report. did and would are its verb, and skipped says why letters were.
func printOutcome(w io.Writer, r deadletter.Report, did, would, skipped string) {
	if r.DryRun {
		did = "Dry run: would " + would
	}
	parts := []string{did + " " + lettersText(r.Done)}
	for _, part := range []struct {
		n    int
		what string
	}{{r.Skipped, "skipped (" + skipped + ")"}, {r.Busy, "in flight"}, {r.Failed, "failed"}} {
		if part.n > 0 {
			parts = append(parts, commas(part.n)+" "+part.what)
		}
	}
	fmt.Fprintln(w, strings.Join(parts, "; ")+".")
}

// countText says what a count found, as in "3 letters on orders: 1 dead, 2 waiting".
func countText(c *deadletter.Count) string {
	var states []string
	for _, state := range slices.Sorted(maps.Keys(c.States)) {
		states = append(states, commas(c.States[state])+" "+string(state))
	}
	return fmt.Sprintf("%s on %s: %s", lettersText(c.Count), strings.Join(slices.Sorted(maps.Keys(c.Routes)), ", "), strings.Join(states, ", "))
}
