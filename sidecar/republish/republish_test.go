package republish_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/republish"
)

func TestATargetThatLeadsBackToTheRouteIsRefused(t *testing.T) {
	const kafka, pulsar, bus = "kafka://127.0.0.1?topic=", "pulsar://127.0.0.1?admin=http://127.0.0.1:1&topic=", "servicebus://127.0.0.1?topic="
	for _, c := range []struct {
		from, to string
		refused  bool
	}{
		{kafka + "orders&group=g", kafka + "orders", true},
		{kafka + "orders&group=g", kafka + "order", false},
		{pulsar + "orders&subscription=s", pulsar + "orders", true},
		{pulsar + "orders&subscription=s", pulsar + "order", false},
		{bus + "orders&subscription=s", bus + "orders", true},
		{bus + "orders&subscription=s&subqueue=deadletter", bus + "orders", false},
	} {
		route := config.Route{Name: "orders", From: config.Secret(c.from)}
		route.Replay.RepublishTo = []config.Secret{config.Secret(c.to)}
		err := republish.Check(&config.Config{Routes: []config.Route{route}})
		if (err != nil) != c.refused || strings.Contains(fmt.Sprint(err), "own queue") != c.refused {
			t.Errorf("from %s to %s: %v", c.from, c.to, err)
		}
	}
}
