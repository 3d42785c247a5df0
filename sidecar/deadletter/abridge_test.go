package deadletter

import (
	"strings"
	"testing"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/redact"
)

func TestWhatIsLeftOutOfAHugeBodyIsStillMasked(t *testing.T) {
	long := strings.Repeat("padding ", hugeBody/8) + "Zebedee"
	asJSON := &message.Message{Body: []byte(`{"doc":"` + long + `","status":"pending"}`)}
	if shape := redact.New(&config.Route{}).Message(abridged(asJSON)).Body; string(shape) != `{"doc":"<string>","status":"<string>"}` {
		t.Errorf("its shape is %s", shape)
	}
	for _, m := range []*message.Message{asJSON, {Body: []byte("pending," + long)}} {
		short := echoable(m)
		got := redact.Answer(&message.Outcome{Status: 422, Answer: "unknown customer Zebedee is pending"}, short)
		if got != "unknown customer *** is ***" || len(short.Body) > longValue+1 {
			t.Errorf("%d bytes gave %q", len(short.Body), got)
		}
	}
}
