package effects

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/outrigger-sidecar/outrigger/dedupe"
)

// result is what became of a call. The states that a sent call ends in are results too.
type result string

const (
	recorded          result = "recorded"
	recordedDiffering result = "recorded_differing"
	refused           result = "refused"
	passed            result = "passed"
)

var results = []result{result(dedupe.Done), result(dedupe.Failed), result(dedupe.Unknown), recorded, recordedDiffering, refused, passed}

// measures are one provider's.
type measures struct {
	calls    map[result]prometheus.Counter
	duration prometheus.Histogram
	recent   *recent
}

func newMeasures(name string) measures {
	m := measures{calls: map[result]prometheus.Counter{}, recent: new(recent), duration: prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "outrigger_effect_duration_seconds", Help: "How long a provider took.", ConstLabels: prometheus.Labels{"effect": name},
		Buckets: []float64{.005, .025, .1, .25, .5, 1, 2.5, 5, 10, 30, 60},
	})}
	for _, r := range results {
		m.calls[r] = prometheus.NewCounter(prometheus.CounterOpts{
			Name: "outrigger_effect_calls_total", Help: "Calls for an effect, by what became of them.",
			ConstLabels: prometheus.Labels{"effect": name, "result": string(r)},
		})
	}
	return m
}

func (m *measures) count(r result) { m.calls[r].Inc() }

func (m *measures) observe(now time.Time, took time.Duration) {
	m.duration.Observe(took.Seconds())
	m.recent.add(now, took)
}

// Register adds the effects' metrics.
func (s *Service) Register(registry prometheus.Registerer) {
	for _, p := range s.providers {
		gauge := func(name, help string, value func() float64) {
			registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: prometheus.Labels{"effect": p.Name}}, value))
		}
		for _, counter := range p.calls {
			registry.MustRegister(counter)
		}
		gauge("outrigger_effects_unknown", "Effects whose outcome is unknown.", func() float64 {
			unknown, _ := s.countUnknown(p)
			return float64(unknown)
		})
		gauge("outrigger_effects_held", "Unknown effects that only a person can settle.", func() float64 {
			_, held := s.countUnknown(p)
			return float64(held)
		})
		if p.Proxied() {
			registry.MustRegister(p.duration)
			gauge("outrigger_effect_breaker_open", "1 while a provider's breaker is open.", func() float64 {
				if opened, _ := p.breaker.state(time.Now()); opened.IsZero() {
					return 0
				}
				return 1
			})
		}
	}
}
