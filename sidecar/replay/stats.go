package replay

import (
	"maps"
	"slices"
	"strings"
)

// Stats is a snapshot for metrics.
type Stats struct {
	// Routes counts each route's replayed letters since the process started.
	Routes map[string]Counts
	// Batches counts the batches in each of OpenStates.
	Batches map[State]int64
}

// Stopped is a batch that has paused itself.
type Stopped struct {
	ID     string
	Routes []string
	// Reason is its stop_reason, which holds no payload values.
	Reason string
}

// note counts a batch's change of state. was is empty for a batch that is new to this process.
func (s *Service) note(b *Batch, was State) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if was != "" {
		s.stats.Batches[was]--
	}
	if !b.State.Final() {
		s.stats.Batches[b.State]++
	}
	delete(s.stopped, b.ID)
	if b.State == Paused && b.StopReason != "" {
		s.stopped[b.ID] = Stopped{ID: b.ID, Routes: b.Routes, Reason: b.StopReason}
	}
}

func (s *Service) count(route string, r Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	counts := s.stats.Routes[route]
	counts.add(r)
	s.stats.Routes[route] = counts
}

// Stats returns a snapshot, without reading the store.
func (s *Service) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Stats{Routes: maps.Clone(s.stats.Routes), Batches: maps.Clone(s.stats.Batches)}
}

// Stopped lists the batches that have paused themselves and are not yet resumed or cancelled, without reading the store.
func (s *Service) Stopped() []Stopped {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.stopped), func(a, b Stopped) int { return strings.Compare(a.ID, b.ID) })
}
