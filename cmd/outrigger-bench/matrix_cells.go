package main

import (
	"time"

	"github.com/outrigger-sidecar/outrigger/config"
)

// matrixCell is the standard cell with one thing changed.
type matrixCell struct {
	name string
	// count takes the slowest contestant two or three seconds on two cores.
	count int
	variant
}

const (
	standardCell  = "standard"
	postgresCell  = "store-postgres"
	outageCell    = "storm-all"
	standardCount = 20_000
)

func matrixCells() []matrixCell {
	return []matrixCell{
		{standardCell, standardCount, variant{}},
		{"body-100b", 25_000, variant{size: 100, variedBodies: true}},
		{"body-1k", 15_000, variant{size: 1 << 10, variedBodies: true}},
		{"body-16k", 4000, variant{size: 16 << 10, variedBodies: true, primed: true}},
		{"body-256k", 500, variant{size: 256 << 10, variedBodies: true, primed: true}},
		{"body-1m", 150, variant{size: 1 << 20, variedBodies: true, primed: true}},
		{"concurrency-1", 6000, variant{concurrency: 1}},
		{"concurrency-8", 15_000, variant{concurrency: 8}},
		{"concurrency-512", standardCount, variant{concurrency: 512}},
		{"handler-1ms", standardCount, variant{delay: time.Millisecond}},
		{"handler-10ms", 16_000, variant{delay: 10 * time.Millisecond}},
		{"handler-100ms", 3200, variant{delay: 100 * time.Millisecond}},
		{"answers-varied", standardCount, variant{variedAnswers: true}},
		{"keys-one", 6000, variant{order: oneKey}},
		{"keys-distinct", standardCount, variant{order: keyEach}},
		{"routes-50", 15_000, variant{routes: 50, primed: true}},
		{"dialect-cloudevents", standardCount, variant{dialect: config.CloudEvents}},
		{"dialect-sqsd", standardCount, variant{dialect: config.Sqsd}},
		{"dialect-pubsub-push", 15_000, variant{dialect: config.PubSubPush}},
		{"dialect-dapr", 15_000, variant{dialect: config.Dapr}},
		{postgresCell, standardCount, variant{postgres: true}},
		{"inbox", 15_000, variant{inbox: true}},
		{"storm-half", 12_000, variant{failsOnce: 2}},
		{outageCell, 8000, variant{failsOnce: 1}},
	}
}

func (c matrixCell) scenario() scenario {
	s := scenario{name: c.name, bad: make([]bool, c.count), variant: c.variant}
	if c.failsOnce > 0 {
		// A peer waits out the delay in one of its calls in flight, so a long one would be all that is measured.
		s.retry = retry{attempts: 4, delay: 10 * time.Millisecond}
	}
	return s
}
