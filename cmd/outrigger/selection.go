package main

import (
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
)

// addSelectionFlags adds the flags that pick letters. A command that takes letter IDs sets q.IDs from its arguments.
func addSelectionFlags(cmd *cobra.Command, q *selection.Query) {
	flags := cmd.Flags()
	flags.SortFlags = false
	list := func(values *[]string, name, usage string, complete cobra.CompletionFunc) {
		flags.Func(name, usage, filled(func(value string) { *values = append(*values, value) }))
		_ = cmd.RegisterFlagCompletionFunc(name, complete)
	}
	one := func(value *string, name, usage string) {
		flags.Func(name, usage, filled(func(text string) { *value = text }))
		_ = cmd.RegisterFlagCompletionFunc(name, cobra.NoFileCompletions)
	}
	list(&q.Routes, "route", "letters of this `route`; repeat a flag to take any of several values", completeRoutes)
	list(&q.States, "state", "in this `state`: waiting, dead, replaying, replay_failed, resolved or discarded", completeFrom(message.States))
	list(&q.Classes, "class", "of this `class`: transient, poison, unauthorized, rejected, expired or conflict", completeFrom(message.Classes))
	list(&q.Causes, "cause", "with this cause's `ID`, from dlq causes", cobra.NoFileCompletions)
	list(&q.Tenants, "tenant", "of this `tenant`", cobra.NoFileCompletions)
	list(&q.Types, "type", "of this event `type`", cobra.NoFileCompletions)
	list(&q.SchemaVersions, "schema-version", "of this schema `version`", cobra.NoFileCompletions)
	list(&q.EventIDs, "event-id", "with this event `ID`", cobra.NoFileCompletions)
	list(&q.OrderKeys, "order-key", "with this order `key`", cobra.NoFileCompletions)
	one(&q.Since, "since", "that entered their state at or after this `time`: 2h, 2026-03-01 (UTC) or RFC 3339")
	one(&q.Until, "until", "that entered their state before this `time`")
	list(&q.Where, "where", "whose payload passes this `test`, such as 'body.amount>100'; needs an approver and --reason", cobra.NoFileCompletions)
	flags.Func("limit", "at most this `number` of letters, oldest first", func(text string) (err error) {
		if q.Limit, err = strconv.Atoi(text); err != nil || q.Limit < 1 {
			return errors.New("write a whole number from 1 up")
		}
		return nil
	})
	one(&q.After, "after", "that come after the letter with this `ID`, for the next page")
}
