package redact

import (
	"encoding/base64"
	"runtime"
	"strings"
	"testing"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

func allocated(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestALongValueIsMaskedWithoutCopies(t *testing.T) {
	const size = 4 << 20
	long := strings.Repeat("padding ", size/8) + "Zebedee"
	nested := `{"doc":"` + long + `","state":"pending"}`
	policy := New(&config.Route{SafeFields: []config.Field{{In: config.InBody, Path: "doc"}}})
	for name, c := range map[string]struct {
		body string
		// Each encoding that wraps other values takes one copy.
		copies int
	}{
		"JSON":           {nested, 0},
		"text":           {"pending," + long, 0},
		"a form":         {"state=pending&doc=" + strings.ReplaceAll(long, " ", "+"), 0},
		"a key":          {`{"` + long + `":"pending"}`, 0},
		"JSON in JSON":   {`{"doc":` + asJSON(nested) + `}`, 1},
		"base64 in JSON": {`{"doc":"` + base64.StdEncoding.EncodeToString([]byte(nested)) + `"}`, 1},
	} {
		m := &message.Message{Body: []byte(c.body), ContentType: "application/x-www-form-urlencoded"}
		var got string
		n := allocated(func() {
			got = Answer(&message.Outcome{Status: 422, Answer: "unknown customer Zebedee is pending"}, m)
			policy.Message(m)
		})
		if got != "unknown customer *** is ***" || n > c.copies*size+size/2 {
			t.Errorf("%s: %q took %.1f times the value", name, got, float64(n)/size)
		}
	}
}

func TestAnEchoIsFoundWhereALongValueIsCut(t *testing.T) {
	const escaped = `Z\u0065b%65d&eacute;e`
	for _, end := range []int{pieceSize - overlap, pieceSize} {
		for at := end - len(escaped); at <= end; at++ {
			m := &message.Message{Body: []byte(`["` + strings.Repeat(" ", at) + escaped + strings.Repeat(" ", pieceSize) + `"]`)}
			if got := Answer(&message.Outcome{Status: 422, Answer: "no customer Zebedée"}, m); got != "no customer ***" {
				t.Fatalf("at byte %d it reads %q", at, got)
			}
			eachValue(m, func(value string) {
				if len(value) > pieceSize {
					t.Fatalf("%d bytes were unescaped at once", len(value))
				}
			})
		}
	}
}
