package replay

import (
	"sync"
	"time"
)

// traffic measures each route's live messages a second, over the last few seconds.
type traffic struct {
	mu       sync.Mutex
	readings map[string][]reading
}

type reading struct {
	at             time.Time
	received, done int64
}

func (s *Service) measureTraffic() {
	const kept = 6
	replayed := s.Stats().Routes
	t := &s.traffic
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.readings == nil {
		t.readings = map[string][]reading{}
	}
	for _, name := range s.routes.Names() {
		books := s.store.BooksOf(name)
		list := t.readings[name]
		list = append(list, reading{time.Now(), books.Received, books.Done - replayed[name].Recovered})
		t.readings[name] = list[max(0, len(list)-kept):]
	}
}

// live takes the lesser of what came in and what was done: an import swells the
// first, and the messages that a replay frees from behind their keys swell the second.
func (t *traffic) live(route string) float64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	list := t.readings[route]
	if len(list) < 2 {
		return 0
	}
	first, last := list[0], list[len(list)-1]
	return float64(min(last.received-first.received, last.done-first.done)) / last.at.Sub(first.at).Seconds()
}
