package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	js "github.com/nats-io/nats.go/jetstream"

	"github.com/outrigger-sidecar/outrigger/sidecar/sidecartest"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/brokertest"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/sourcetest"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/pgtest"
)

// checkConnect runs check --connect, which must pass or fail as said, and print each phrase.
func checkConnect(t *testing.T, from, to string, passes bool, phrases ...string) string {
	t.Helper()
	return checkWith(t, []string{"--from", from, "--to", to}, passes, phrases...)
}

func checkWith(t *testing.T, flags []string, passes bool, phrases ...string) string {
	t.Helper()
	binary, err := sidecartest.Binary()
	sourcetest.Must(t, err)
	args := append([]string{"check", "--connect"}, flags...)
	out, err := sidecartest.Command{Path: binary, Args: args, Dir: t.TempDir()}.Run(t.Context())
	if (err == nil) != passes {
		t.Errorf("check ended with %v:\n%s", err, out.Stdout)
	}
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(out.Stdout), " "), phrase) {
			t.Errorf("check did not say %q:\n%s", phrase, out.Stdout)
		}
	}
	return out.Stdout
}

func TestCheckTriesBothEndsAndTouchesNothing(t *testing.T) {
	onEachBroker(t, func(t *testing.T, q *brokertest.Queue) {
		publish(t, q, 0, 3, order)
		c := newConsumer(t, always(http.StatusOK))
		checkConnect(t, q.URL(), c.URL, true, "source ok", "consumer ok")
		if calls, left := len(c.history()), unacked(t, q); calls != 0 || left != 3 {
			t.Errorf("check made %d calls, and left %d of 3 messages", calls, left)
		}
		if strings.Contains(q.URL(), "start=") {
			// This also shows that the first check made no group.
			checkConnect(t, sourcetest.With(q.URL(), "start", ""), c.URL, false, "start=oldest")
		}
		nobody, err := sidecartest.FreeAddress(t.Context())
		sourcetest.Must(t, err)
		checkConnect(t, q.Server.MissingQueue().URL(), "http://"+nobody, false, "does not exist", "consumer FAILED: cannot connect")
	})
}

func TestCheckWarnsOfSettingsThatLoseMessages(t *testing.T) {
	t.Parallel()
	c := newConsumer(t, always(http.StatusOK))

	redis, err := brokertest.Own(t, brokertest.Redis, brokertest.Options{Config: "maxmemory 1gb\nmaxmemory-policy allkeys-lru"}).NewQueue(t.Context())
	sourcetest.Must(t, err)
	if out := checkConnect(t, redis.URL(), c.URL, true, "noeviction"); strings.Contains(out, "appendonly") {
		t.Errorf("a durable server got a warning:\n%s", out)
	}
	checkConnect(t, brokertest.TestQueue(t, brokertest.Redis).URL(), c.URL, true, "appendonly yes")

	q := brokertest.Shared(t, brokertest.NATS).MissingQueue()
	api, err := q.Server.JetStream()
	sourcetest.Must(t, err)
	defer api.Conn().Close()
	stream, err := api.CreateStream(t.Context(), js.StreamConfig{
		Name: q.Name, Storage: js.MemoryStorage, MaxAge: time.Hour, MaxMsgs: 10, MaxMsgsPerSubject: 5,
	})
	sourcetest.Must(t, err)
	_, err = stream.CreateConsumer(t.Context(), js.ConsumerConfig{Durable: q.Group, MaxDeliver: 3, InactiveThreshold: time.Hour})
	sourcetest.Must(t, err)
	checkConnect(t, q.URL(), c.URL, true, "in memory", "older than 1h", "oldest messages when full", "last 5", "MaxDeliver 3", "InactiveThreshold")
}

func TestCheckLogsInToPostgreSQL(t *testing.T) {
	t.Parallel()
	c := newConsumer(t, always(http.StatusOK))
	url, _ := pgtest.Shared(t).NewStore()
	flags := func(url string) []string { return []string{"--from", "inbox", "--to", c.URL, "--store", url} }
	checkWith(t, flags(url), true, "store database ok")
	checkWith(t, flags(strings.Replace(url, "/postgres?", "/shop?", 1)), false, "store database FAILED", "createdb shop")
}
