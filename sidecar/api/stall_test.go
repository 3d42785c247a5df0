package api

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/spool"
)

// slowClient sends or takes something each minute, for an hour.
type slowClient struct {
	http.ResponseWriter
	deadline time.Time
	minutes  int
}

func (c *slowClient) SetReadDeadline(t time.Time) error  { c.deadline = t; return nil }
func (c *slowClient) SetWriteDeadline(t time.Time) error { c.deadline = t; return nil }
func (c *slowClient) Write(p []byte) (int, error)        { return c.Read(p) }

func (c *slowClient) Read(p []byte) (int, error) {
	if c.minutes == 60 {
		return 0, io.EOF
	}
	if time.Sleep(time.Minute); time.Now().After(c.deadline) {
		return 0, context.DeadlineExceeded
	}
	c.minutes++
	return len(p), nil
}

func TestATrickleDoesNotKeepATurn(t *testing.T) {
	for name, c := range map[string]struct {
		// takes says whether the request takes the turn in some minute.
		takes func(minute int) bool
		want  int
	}{
		"one large thing":   {func(minute int) bool { return minute == 10 }, 15},
		"many, in time":     {func(minute int) bool { return minute%4 == 0 }, 60},
		"only small things": {func(int) bool { return false }, 60},
	} {
		for _, way := range []spool.Way{spool.In, spool.Out} {
			synctest.Test(t, func(t *testing.T) {
				s, client := New(nil, "", slog.New(slog.DiscardHandler)), &slowClient{ResponseWriter: httptest.NewRecorder()}
				s.pages = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					move := w.Write
					if way == spool.In {
						move = watchedBody{client, w, r.Context()}.Read
					}
					for err := error(nil); err == nil; _, err = move(make([]byte, 1)) {
						if c.takes(client.minutes) {
							_ = way.Take(r.Context())
						}
						time.Sleep(time.Hour) // the sidecar's own work does not count
					}
				})
				if s.ServeHTTP(client, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)); client.minutes != c.want {
					t.Errorf("%s, way %d: the client had %d minutes, and not %d", name, way, client.minutes, c.want)
				}
			})
		}
	}
}

func TestAViewerGetsNoTurnToBringSomethingIn(t *testing.T) {
	ctx := context.WithValue(t.Context(), callerKey{}, access.Caller{Name: "vi", Role: config.RoleViewer})
	r := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", io.NopCloser(strings.NewReader("{}")))
	_, err := readWhole(humago.NewContext(&huma.Operation{}, r, httptest.NewRecorder()), maxParsed, time.Minute)
	if p, _ := errors.AsType[*problem.Error](err); p == nil || p.Kind != problem.Forbidden {
		t.Errorf("got %v", err)
	}
}
