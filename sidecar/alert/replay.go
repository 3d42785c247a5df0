package alert

import (
	"context"
	"fmt"
	"slices"

	"github.com/outrigger-sidecar/outrigger/sidecar/replay"
)

// ReplayStopped returns the rule that tells the owners of a replay's routes when it has stopped itself.
func ReplayStopped(stopped func() []replay.Stopped) Rule {
	return Rule{
		Name: "replay_stopped", Stored: true, Over: "the replay was resumed or cancelled, or has expired",
		Check: func(_ context.Context, r *Route) (findings []Finding, _ error) {
			for _, batch := range stopped() {
				if slices.Contains(batch.Routes, r.Config.Name) {
					findings = append(findings, Finding{
						Subject: batch.ID, Summary: fmt.Sprintf("replay %s stopped itself: %s", batch.ID, batch.Reason), Command: "outrigger replay show " + batch.ID,
					})
				}
			}
			return findings, nil
		},
	}
}
