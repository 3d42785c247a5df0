package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter"
)

// endless is a body of unknown length that never ends.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

// endlessLines is the same in lines, with no quotes.
type endlessLines struct{}

func (endlessLines) Read(p []byte) (int, error) {
	n, err := endless('x').Read(p)
	for i := 0; i < n; i += 1000 {
		p[i] = '\n'
	}
	return n, err
}

// The figures are those of docs/limits.md.
func TestInputPastALimitIsRefusedAndTheSidecarGoesOn(t *testing.T) {
	t.Parallel()
	s := newShop(t, false, keyedByOrder, "schema: {type: object}")
	s.capMemory()
	token, err := s.Token()
	mustDo(t, err)
	app, admin := "http://"+s.App, "http://"+s.Admin
	sized := func(n int) io.Reader { return strings.NewReader(strings.Repeat("x", n)) }
	deep := strings.Repeat("[", 400_000) + strings.Repeat("]", 400_000)
	header := s.run("dlq", "export", "--format", "csv", "--reason", "for its header")
	for _, c := range []struct {
		name, url string
		header    http.Header
		body      io.Reader
		status    int
		says      string
	}{
		{"a message", app + "/v1/routes/orders/messages", nil, sized(16<<20 + 1), 413, "max_size"},
		{"an endless message", app + "/v1/routes/orders/messages", nil, endless('x'), 413, "max_size"},
		{"headers", app + "/v1/routes/orders/messages", http.Header{"X": {strings.Repeat("x", 80<<10)}}, nil, 431, "Too Large"},
		{"an endless call to a provider", app + "/effects/payments/v1/charges", nil, endless('x'), 413, "max_size"},
		{"an endless API request", admin + "/v1/replays", bearer(token), endless(' '), 413, "too large"},
		{"a deep API request", admin + "/v1/replays", bearer(token), strings.NewReader(deep), 400, "depth"},
		{"an endless line to import", admin + "/v1/letters/import?reason=test", bearer(token), endless('{'), 413, "longer than 16 MiB"},
		{"a quote that never closes", admin + "/v1/letters/import?reason=test", bearer(token), io.MultiReader(strings.NewReader(header+`"`), endlessLines{}), 413, "close its quote"},
		{"an endless repair", admin + "/v1/letters/repair", bearer(token), endless(' '), 413, "96 MiB"},
		{"an endless resolution", admin + "/v1/effects/1/resolve", bearer(token), endless(' '), 413, "24 MiB"},
		{"an endless batch", admin + "/v1/letters/import/foreign", bearer(token), endless(' '), 413, "96 MiB"},
		{"a huge patch", admin + "/v1/letters/repair", bearer(token), io.MultiReader(strings.NewReader(`{"patch":"`), sized(25<<20), strings.NewReader(`"}`)), 413, "apart from"},
		{"millions of IDs", admin + "/v1/letters/import/done", bearer(token), strings.NewReader(`{"ids":[` + strings.Repeat(`"",`, 5e6) + `""]}`), 413, "JSON values"},
		{"too many IDs", admin + "/v1/letters/import/done", bearer(token), strings.NewReader(`{"ids":[` + strings.Repeat(`"\",",`, 100_000) + `""]}`), 422, "100000"},
	} {
		if status, answer := send(t, http.MethodPost, c.url, c.header, c.body); status != c.status || !strings.Contains(answer, c.says) || len(answer) > 1<<10 {
			t.Errorf("%s: %d %.300s", c.name, status, answer)
		}
	}

	if u, err := s.Usage(); err == nil {
		t.Logf("the most memory: %d MiB", u.PeakRSS>>20)
	}
	s.app.become(func(_ *call, r *reply) int {
		r.Body = strings.Repeat("a long answer ", 1<<20)
		return http.StatusUnprocessableEntity
	})
	s.post(deep, order(1))
	s.awaitBooks(0, 2)
	for _, l := range s.list[deadletter.Letter]("dlq", "list") {
		if shown := s.run("dlq", "show", l.ID); len(shown) > 16<<10 || l.EventID != "1" && !strings.Contains(l.Error, "nested too deeply") {
			t.Errorf("%+v is shown in %d bytes", l, len(shown))
		}
	}
}
