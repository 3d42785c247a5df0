package telemetry

import "github.com/outrigger-sidecar/outrigger/sidecar/replay"

var (
	replayed      = Counter("replayed_letters_total", "Letters that a replay has dealt with, by result.", "route", "result")
	replayBatches = Gauge("replay_batches", "Replays that have not ended, in each state.", "state")
	replaysHalted = Gauge("replays_stopped", "Replays that have stopped themselves, and wait for a person.")
)

// CollectReplays reads the replays' totals.
func (s Scrape) CollectReplays(replays *replay.Service, routes []string) {
	stats := replays.Stats()
	for _, name := range routes {
		counts := stats.Routes[name]
		s.Put(replayed, counts.Recovered, name, "recovered")
		s.Put(replayed, counts.Failed, name, "failed")
		s.Put(replayed, counts.Skipped, name, "skipped")
	}
	for _, state := range replay.OpenStates {
		s.Put(replayBatches, stats.Batches[state], string(state))
	}
	s.Put(replaysHalted, len(replays.Stopped()))
}
