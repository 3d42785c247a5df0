package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/sidecar/client"
	"github.com/outrigger-sidecar/outrigger/sidecar/control"
	"github.com/outrigger-sidecar/outrigger/sidecar/selection"
)

// filled refuses an empty value, so that an unset shell variable cannot widen a selection.
func filled(set func(string)) func(string) error {
	return func(value string) error {
		if value == "" {
			return errors.New("give it a value, or leave the flag out")
		}
		set(value)
		return nil
	}
}

func completeFrom[S ~string](choices []S) cobra.CompletionFunc {
	return cobra.FixedCompletions(selection.Strings(choices), cobra.ShellCompDirectiveNoFileComp)
}

// addOnceFlag refuses an empty value or a second one, either of which would quietly change what is checked.
func addOnceFlag(cmd *cobra.Command, value *string, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) error {
		if *value != "" {
			return errors.New("give this flag only once")
		}
		return filled(func(text string) { *value = text })(text)
	})
}

func addReasonFlag(cmd *cobra.Command, reason *string) {
	cmd.Flags().StringVar(reason, "reason", "", "the `text` that says why, for the audit log")
}

// completeRoutes offers the running sidecar's routes to the shell.
func completeRoutes(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	status, _ := ask[control.Status](cmd, client.Request{Path: "/v1/status"})
	var names []cobra.Completion
	for _, r := range status.Routes {
		names = append(names, r.Name)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
