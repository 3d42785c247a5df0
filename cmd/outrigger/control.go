package main

import (
	"fmt"
	"io"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/sidecar/api"
	"github.com/outrigger-sidecar/outrigger/sidecar/client"
	"github.com/outrigger-sidecar/outrigger/sidecar/control"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter"
)

func pauseCommand() *cobra.Command {
	var request api.ControlRequest
	cmd := &cobra.Command{
		Use:               "pause ROUTE",
		Short:             "Stop a route's delivery until it is resumed",
		Long:              "Stop a route's delivery until it is resumed, across restarts. Calls in flight finish, and new messages stay with the broker.",
		Args:              takes(1),
		ValidArgsFunction: completeRoutes,
		RunE: func(cmd *cobra.Command, args []string) error {
			return show(cmd, client.Post("/v1/routes/"+url.PathEscape(args[0])+"/pause", request), printHealth)
		},
	}
	addReasonFlag(cmd, &request.Reason)
	return cmd
}

func resumeCommand() *cobra.Command {
	var request api.ResumeRequest
	cmd := &cobra.Command{
		Use:               "resume ROUTE",
		Short:             "Undo a pause or a drain",
		Args:              takes(1),
		ValidArgsFunction: completeRoutes,
		RunE: func(cmd *cobra.Command, args []string) error {
			return show(cmd, client.Post("/v1/routes/"+url.PathEscape(args[0])+"/resume", request), printHealth)
		},
	}
	addReasonFlag(cmd, &request.Reason)
	cmd.Flags().BoolVar(&request.Force, "force", false, "override the breaker for the messages now held, so that bad ones use up their attempts")
	return cmd
}

func drainCommand() *cobra.Command {
	var request api.ControlRequest
	var handBack deadletter.HandBackRequest
	cmd := &cobra.Command{
		Use:   "drain",
		Short: "Stop every route, and wait for the calls in flight",
		Long: `Stop every route, and wait until the calls in flight are recorded. Messages that were fetched
and not yet sent go back to the broker. A resume or a restart undoes it.

With --to, one route is drained, and all that waits on it goes to a broker, in order within each key.
Its dead letters stay. That needs an admin.`,
		Args: takes(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if handBack != (deadletter.HandBackRequest{}) {
				return drainTo(cmd, handBack, request.Reason)
			}
			return show(cmd, client.Post("/v1/drain", request), func(w io.Writer, status control.Status) {
				for _, r := range status.Routes {
					fmt.Fprintf(w, "%s: drained; the store keeps %d waiting and %d dead\n", r.Name, r.Waiting, r.Dead)
				}
			})
		},
	}
	addReasonFlag(cmd, &request.Reason)
	addHandBackFlags(cmd, &handBack)
	return cmd
}
