package main

import (
	"strings"
	"testing"

	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter"
)

func TestCausesSuggestOnlyCommandsThatWouldWork(t *testing.T) {
	for tenant, suggested := range map[string]bool{"acme": true, "ann@example.com": false} {
		var out strings.Builder
		printCauses(&out, []deadletter.Cause{{ID: "3f2a9c1d0b7e", Count: 1}}, 10, &letterSearch{Tenants: []string{tenant}})
		if strings.Contains(out.String(), "outrigger dlq list") != suggested {
			t.Errorf("for tenant %s it printed:\n%s", tenant, &out)
		}
	}
}
