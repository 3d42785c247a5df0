package control

import (
	"fmt"
	"strings"
	"testing"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/access"
)

// The console reaches the service without the API's own bound.
func TestALongReasonIsKeptOutOfTheAuditLog(t *testing.T) {
	_, err := new(Service).Pause(t.Context(), access.Caller{Role: config.RoleOperator}, "orders", strings.Repeat("é", 1001))
	if !strings.Contains(fmt.Sprint(err), "longer than 1000") {
		t.Errorf("got %v", err)
	}
}
