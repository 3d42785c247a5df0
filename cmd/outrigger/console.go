package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/sidecar/client"
	"github.com/outrigger-sidecar/outrigger/sidecar/console/session"
	"github.com/outrigger-sidecar/outrigger/sidecar/printable"
)

func consoleCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "console",
		Short: "Print a link that signs your browser in to the web console",
		Args:  takes(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := connect(cmd)
			if err != nil {
				return err
			}
			link, err := c.One[session.Link](cmd.Context(), client.Post("/v1/console/links", struct{}{}))
			if err != nil {
				return err
			}
			if link.URL = c.URL() + "/" + link.URL; wantsJSON(cmd) {
				return printJSON(cmd.OutOrStdout(), link)
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "This link signs one browser in as %s, until %s:\n", printable.Line(link.Name), timeText(link.ExpiresAt))
			fmt.Fprintln(cmd.OutOrStdout(), printable.Line(link.URL))
			return nil
		},
	}
}
