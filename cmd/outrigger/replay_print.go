package main

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/printable"
	"github.com/outrigger-sidecar/outrigger/sidecar/replay"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
)

func printBatches(w io.Writer, batches []replay.Batch) {
	if len(batches) == 0 {
		fmt.Fprintln(w, "No replays. To see what one would take: outrigger replay plan --dry-run")
		return
	}
	t := newTable(w, "ID", "STATE", "ROUTES", "LETTERS", "RECOVERED", "FAILED", "SKIPPED", "RATE", "PLANNED BY", "REASON")
	for _, b := range batches {
		t.row(b.ID, string(b.State), strings.Join(b.Routes, ","), number(b.Count), number(b.Recovered), number(b.Failed), number(b.Skipped),
			b.Rate, b.PlannedBy, b.Reason)
	}
	t.flush()
	for _, b := range batches {
		if b.State == replay.Paused && b.StopReason != "" {
			fmt.Fprintf(w, "\n%s stopped itself: %s\n", b.ID, printable.Line(b.StopReason))
		}
	}
}

func printBatchBriefly(w io.Writer, b replay.Batch) {
	printBatchState(w, &b)
	if !b.State.Final() {
		fmt.Fprintf(w, "Rate: %s\n", describeRate(&b))
	}
	printNextStep(w, &b)
}

func printBatch(w io.Writer, b replay.Batch) {
	printBatchState(w, &b)
	if b.Count > 0 {
		fmt.Fprintln(w)
		printTerms(w, &b)
		fmt.Fprintln(w)
		t := newTable(w, "LETTERS", "CAUSE", "ROUTE", "CLASS", "STATUS", "ERROR")
		for _, c := range b.Causes {
			status := ""
			if c.Status != 0 {
				status = number(c.Status)
			}
			t.row(number(c.Count), cmp.Or(c.Cause, "others"), c.Route, string(c.Class), status, c.Error)
		}
		t.flush()
	}
	printExclusions(w, "LEFT OUT", b.LeftOut)
	printExclusions(w, "SKIPPED", b.Skips)
	printNextStep(w, &b)
}

func printBatchState(w io.Writer, b *replay.Batch) {
	switch {
	case b.DryRun:
		fmt.Fprintf(w, "Dry run: this plan would take %s. Nothing was stored.\n", lettersText(b.Count))
	case b.State == replay.Pending:
		fmt.Fprintf(w, "Replay %s is pending: it has %s, and none goes before approval.\n", b.ID, lettersText(b.Count))
	case b.State == replay.Expired:
		fmt.Fprintf(w, "Replay %s has expired: none of its %s went.\n", b.ID, lettersText(b.Count))
	default:
		fmt.Fprintf(w, "Replay %s is %s: %s.\n", b.ID, b.State, printable.Line(progressLine(b)))
	}
	switch {
	case b.StopReason != "":
		fmt.Fprintf(w, "It stopped itself: %s\n", printable.Line(b.StopReason))
	case b.PausedBy != "":
		fmt.Fprintf(w, "It was paused by %s.\n", printable.Line(b.PausedBy))
	}
}

func progressLine(b *replay.Batch) string {
	if b.State == replay.Pending {
		return "waiting for approval"
	}
	line := fmt.Sprintf("%d of %d recovered, %d failed, %d skipped", b.Recovered, b.Count, b.Failed, b.Skipped)
	switch {
	case b.Remaining == 0:
	case b.State.Final():
		line += fmt.Sprintf(", %d not reached", b.Remaining)
	default:
		line += fmt.Sprintf(", %d to go", b.Remaining)
	}
	switch {
	case b.WaitingFor != "":
		line += "; on hold while " + b.WaitingFor
	case !b.State.Active() && b.InFlight > 0:
		line += fmt.Sprintf(", %d of them still in flight", b.InFlight)
	case b.State.Active() && b.EstimatedSeconds > 0:
		line += " in about " + estimate(b)
	}
	return line
}

func printTerms(w io.Writer, b *replay.Batch) {
	t := newTable(w)
	t.fact("Selection:", cmp.Or(b.Selection, "every dead letter"))
	t.fact("Reason:", b.Reason)
	t.fact("Rate:", describeRate(b))
	if b.EstimatedSeconds > 0 && !b.State.Active() {
		t.fact("Estimate:", estimate(b)+", if the consumer keeps up")
	}
	t.fact("Sample:", describeSample(b))
	t.fact("Batch size:", number(b.BatchSize))
	t.fact("Republishes to:", b.To)
	if b.Imported > 0 {
		t.fact("Imported:", lettersText(b.Imported)+": "+replay.Unseen)
	}
	t.fact("Consumer version:", b.ConsumerVersion)
	if b.Repaired > 0 {
		t.fact("Includes:", lettersText(b.Repaired)+" with a repaired body; to see by whom and why: outrigger audit list --action repair")
	}
	if b.IncludeExpired {
		t.fact("Includes:", "expired letters")
	}
	if b.IncludeOvertaken {
		t.fact("Includes:", "letters that a newer event of their key has passed")
	}
	if !b.DryRun {
		t.fact("Planned:", "by "+b.PlannedBy+", "+whenAndAgo(b.PlannedAt))
	}
	if b.ApprovedBy != "" {
		t.fact("Approved:", "by "+b.ApprovedBy+", "+whenAndAgo(b.ApprovedAt))
	}
	switch {
	case b.State.Final():
		t.fact("Ended:", whenAndAgo(b.ChangedAt))
	case !b.DryRun && !b.State.Active():
		t.fact("Expiry:", whenAndAgo(b.ExpiresAt))
	}
	t.flush()
}

func describeRate(b *replay.Batch) string {
	text := b.Rate
	if strings.HasSuffix(text, "%") {
		text += " of live traffic"
		if b.CallsPerSecond > 0 {
			text += ", now " + strconv.FormatFloat(b.CallsPerSecond, 'f', 0, 64) + "/s"
		}
	}
	if b.ApprovedRate != b.Rate {
		text += "; planned or approved up to " + b.ApprovedRate
	}
	return text
}

func describeSample(b *replay.Batch) string {
	s := b.Sample
	if s.Size == 0 {
		return "none"
	}
	text := "up to " + lettersText(min(int64(s.Size), b.Count)) + " first"
	if s.To != "" {
		text += ", to " + s.To
	}
	if s.Calls > 0 {
		text += fmt.Sprintf("; %d sent, %d failed", s.Calls, s.Failed)
	}
	if s.Passed {
		text += "; passed"
	}
	return text
}

func printExclusions(w io.Writer, heading string, list []replay.Exclusion) {
	if len(list) == 0 {
		return
	}
	fmt.Fprintln(w)
	t := newTable(w, heading, "WHY")
	for _, e := range list {
		t.row(number(e.Count), e.Detail)
	}
	t.flush()
}

func printNextStep(w io.Writer, b *replay.Batch) {
	var steps []string
	if b.Failed > 0 {
		failed := selection.Query{Routes: b.Routes, States: []string{string(message.ReplayFailed)}, Since: b.ApprovedAt.Format(time.RFC3339)}.Flags()
		steps = append(steps, "To see why letters failed: outrigger dlq causes "+failed,
			"They go again only by a new plan: outrigger replay plan "+failed+" --reason '...'")
	}
	switch {
	case b.DryRun && b.Count == 0 && len(b.LeftOut) == 0:
		steps = append(steps, "No letter matches. To see what there is: outrigger dlq causes")
	case b.DryRun:
	case b.State == replay.Pending && b.Imported > 0:
		steps = append(steps, "To start it, an approver runs: outrigger replay approve --acknowledge-imported "+b.ID)
	case b.State == replay.Pending:
		steps = append(steps, "To start it, an approver runs: outrigger replay approve "+b.ID)
	case b.State.Active():
		steps = append(steps, "To follow it: outrigger replay show --watch "+b.ID)
	case b.State == replay.Paused && b.Remaining == 0:
		steps = append(steps, "Nothing is left to send. To close it: outrigger replay cancel "+b.ID)
	case b.State == replay.Paused:
		steps = append(steps, "To go on with the rest: outrigger replay resume "+b.ID, "To give up: outrigger replay cancel "+b.ID)
	}
	if len(steps) > 0 {
		fmt.Fprintf(w, "\n%s\n", strings.Join(steps, "\n"))
	}
}

func estimate(b *replay.Batch) string {
	return (time.Duration(min(b.EstimatedSeconds, 1e9)) * time.Second).String()
}
