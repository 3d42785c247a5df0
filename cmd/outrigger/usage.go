package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/outrigger-sidecar/outrigger/config/spell"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
)

func explainFlag(cmd *cobra.Command, err error) error {
	// The flag may be right, and the command before it mistyped.
	if cmd.HasSubCommands() && cmd.Flags().NArg() > 0 {
		return helpOrSuggest(cmd, cmd.Flags().Args())
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		var names []string
		cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
		if near := spell.Nearest(unknown.GetSpecifiedName(), names); near != "" {
			return fmt.Errorf("%w; did you mean --%s?", err, near)
		}
	}
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}

// withBareSwitches has the help write --yes as the manual does, where pflag would write --yes[=true|false].
func withBareSwitches(usage func(*cobra.Command) error) func(*cobra.Command) error {
	// It hides the IsBoolFlag method, by which pflag chooses.
	type bare struct{ pflag.Value }
	return func(cmd *cobra.Command) error {
		for _, flags := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
			flags.VisitAll(func(f *pflag.Flag) {
				if f.Value.Type() == "bool" {
					f.Value = bare{f.Value}
				}
			})
		}
		return usage(cmd)
	}
}

// takes accepts exactly n arguments, and otherwise shows how the command is written.
func takes(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != n {
			return fmt.Errorf("wrong number of arguments; write it as: %s", cmd.UseLine())
		}
		if slices.Contains(args, "") {
			return fmt.Errorf("an argument is empty; write it as: %s", cmd.UseLine())
		}
		return nil
	}
}

// group returns a command that only holds others. Cobra's own would exit 0 on a mistyped one.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, RunE: helpOrSuggest}
	cmd.AddCommand(commands...)
	return cmd
}

func helpOrSuggest(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	return problem.Invalid.Unknown(cmd.Name()+" command", args[0], names)
}
