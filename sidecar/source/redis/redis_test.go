package redis_test

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/source"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/brokertest"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/redis"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/sourcetest"
)

func do(t *testing.T, server *brokertest.Server, words ...string) {
	t.Helper()
	c, err := server.RedisClient()
	sourcetest.Must(t, err)
	defer c.Close()
	sourcetest.Must(t, c.Do(t.Context(), c.B().Arbitrary(words...).Build()).Error())
}

func read(t *testing.T, from string, opts source.Options) *sourcetest.Reader {
	t.Helper()
	src, err := redis.New(from)
	sourcetest.Must(t, err)
	return sourcetest.Read(t, src, opts)
}

func TestAllFieldsAsJSON(t *testing.T) {
	t.Parallel()
	q := brokertest.TestQueue(t, brokertest.Redis)
	cases := []struct {
		fields []string
		want   string
	}{
		{[]string{"b", "2", "a", "<é\"\n"}, `{"a":"<é\"\n","b":"2"}`},
		{[]string{"tag", "y", "n", "", "tag", "x", "tag", "z"}, `{"n":"","tag":["y","x","z"]}`},
		{[]string{"blob", "\xff\x00", "\xfe", "v", "", "nameless"}, `{"":"nameless","base64:/g==":"v","blob":{"base64":"/wA="}}`},
	}
	for _, c := range cases {
		do(t, q.Server, append([]string{"XADD", q.Name, "*"}, c.fields...)...)
	}
	for i, d := range read(t, sourcetest.With(q.URL(), "field", ""), source.Options{}).Take(len(cases)) {
		if m := d.Message; string(m.Body) != cases[i].want || m.ContentType != "application/json" || m.Headers != nil || m.Subject != q.Name {
			t.Errorf("got %s in %+v; want %s", m.Body, m, cases[i].want)
		}
	}
}

func TestFieldIsTheBody(t *testing.T) {
	t.Parallel()
	q := brokertest.TestQueue(t, brokertest.Redis)
	do(t, q.Server, "XADD", q.Name, "*", "z", "1", "data", "body", "a", "2", "data", "again")
	do(t, q.Server, "XADD", q.Name, "*", "payload", "elsewhere")
	r := read(t, q.URL(), source.Options{})
	got := r.Take(2)
	headers := []message.Header{{Name: "z", Value: "1"}, {Name: "a", Value: "2"}, {Name: "data", Value: "again"}}
	if m := got[0].Message; string(m.Body) != "body" || !slices.Equal(m.Headers, headers) {
		t.Errorf("got %+v", m)
	}
	if body, warning := string(got[1].Message.Body), r.Status().Warning; body != `{"payload":"elsewhere"}` || !strings.Contains(warning, `no field "data"`) {
		t.Errorf("an entry without the field came as %q, with warning %q", body, warning)
	}
}

func TestTrimmedEntriesAreReported(t *testing.T) {
	t.Parallel()
	for name, next := range map[string]string{"our own": "one", "a dead replica's": "two"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			q := brokertest.TestQueue(t, brokertest.Redis)
			sourcetest.Must(t, q.Publish(t.Context(), sourcetest.Numbered(0, 5)))
			do(t, q.Server, "XGROUP", "CREATE", q.Name, q.Group, "0")
			do(t, q.Server, "XREADGROUP", "GROUP", q.Group, "outrigger-one", "STREAMS", q.Name, ">")
			do(t, q.Server, "XTRIM", q.Name, "MAXLEN", "2")

			r := read(t, sourcetest.With(q.URL(), "claim_after", "1s"), source.Options{Reader: next})
			sourcetest.ExpectNumbers(t, r.Consume(2), 3, 5)
			r.Finish()
			if s := r.Status(); s.Lost != 3 || !strings.Contains(s.Warning, "trimmed") {
				t.Errorf("status is %+v; want 3 lost", s)
			}
			if n, err := q.Unacked(t.Context()); n != 0 || err != nil {
				t.Errorf("Unacked = %d, %v", n, err)
			}
		})
	}
}

func TestDepartedReplicasLeaveTheGroup(t *testing.T) {
	t.Parallel()
	q := brokertest.TestQueue(t, brokertest.Redis)
	sourcetest.Must(t, q.Publish(t.Context(), sourcetest.Numbered(0, 2)))
	do(t, q.Server, "XGROUP", "CREATE", q.Name, q.Group, "0")
	for _, name := range []string{"outrigger-gone", "outrigger-epoch-1", "theirs"} {
		do(t, q.Server, "XGROUP", "CREATECONSUMER", q.Name, q.Group, name)
	}
	c, err := q.Server.RedisClient()
	sourcetest.Must(t, err)
	defer c.Close()
	// A window of one takes over only one of its entries, so it still has the other.
	do(t, q.Server, "XREADGROUP", "GROUP", q.Group, "outrigger-busy", "STREAMS", q.Name, ">")
	r := read(t, sourcetest.With(q.URL(), "claim_after", "1s"), source.Options{Reader: "live", Window: 1})
	var names []string
	r.Await("the departed consumer to go", func(source.Status) bool {
		consumers, err := c.Do(t.Context(), c.B().XinfoConsumers().Key(q.Name).Group(q.Group).Build()).ToArray()
		sourcetest.Must(t, err)
		names = nil
		for _, consumer := range consumers {
			info, _ := consumer.AsMap()
			cell := info["name"]
			name, _ := cell.ToString()
			names = append(names, name)
		}
		return !slices.Contains(names, "outrigger-gone")
	})
	for _, name := range []string{"outrigger-busy", "outrigger-epoch-1", "theirs"} {
		if !slices.Contains(names, name) {
			t.Errorf("%s was deleted", name)
		}
	}
	sourcetest.ExpectNumbers(t, r.Consume(2), 0, 2)
}

func TestPositionsOfChosenIDs(t *testing.T) {
	t.Parallel()
	q := brokertest.TestQueue(t, brokertest.Redis)
	position := func() string {
		r := read(t, q.URL(), source.Options{})
		defer r.Finish()
		return r.Take(1)[0].Message.Position
	}
	do(t, q.Server, "XADD", q.Name, "1-0", "data", "same")
	first := position()
	if again := position(); again != first {
		t.Errorf("a redelivery moved from %q to %q", first, again)
	}
	sourcetest.Must(t, q.Delete(t.Context()))
	do(t, q.Server, "XADD", q.Name, "1-0", "data", "same")
	if position() == first {
		t.Errorf("a new stream gave %q again", first)
	}
}

func TestWrongKindOfKey(t *testing.T) {
	t.Parallel()
	q := brokertest.Shared(t, brokertest.Redis).MissingQueue()
	do(t, q.Server, "LPUSH", q.Name, "job")
	read(t, q.URL(), source.Options{}).AwaitProblem("not a stream")
}

func TestLoginsAndDatabases(t *testing.T) {
	t.Parallel()
	server := brokertest.Own(t, brokertest.Redis, brokertest.Options{})
	q := server.MissingQueue()
	do(t, server, "XADD", q.Name, "*", "data", "0")
	do(t, server, "MOVE", q.Name, "2")
	do(t, server, "ACL", "SETUSER", "least", "on", ">pw", "~"+q.Name, "+@stream", "+@connection", "+exists")
	do(t, server, "ACL", "SETUSER", "less", "on", ">pw", "~*", "+@connection")
	do(t, server, "CONFIG", "SET", "requirepass", "lone")
	as := func(login string) *sourcetest.Reader {
		return read(t, strings.NewReplacer("://", "://"+login, "/?", "/2?").Replace(q.URL()), source.Options{})
	}
	as("").AwaitProblem("password")
	as("less:pw@").AwaitProblem("+@stream")
	for _, login := range []string{"least:pw@", ":lone@", "lone@"} {
		r := as(login)
		sourcetest.ExpectNumbers(t, r.Take(1), 0, 1)
		r.Finish()
	}
}

func TestCluster(t *testing.T) {
	t.Parallel()
	bus, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	sourcetest.Must(t, err)
	_, port, _ := net.SplitHostPort(bus.Addr().String())
	sourcetest.Must(t, bus.Close())
	server := brokertest.Own(t, brokertest.Redis, brokertest.Options{Config: fmt.Sprintf("cluster-enabled yes\ncluster-port %s", port)})
	do(t, server, "CLUSTER", "ADDSLOTSRANGE", "0", "16383")

	q := server.MissingQueue()
	r := read(t, q.URL(), source.Options{})
	r.AwaitProblem("does not exist") // by when the cluster is up
	sourcetest.Must(t, q.Publish(t.Context(), sourcetest.Numbered(0, 100)))
	sourcetest.ExpectNumbers(t, r.Consume(100), 0, 100)
	r.Finish()
}

func TestInspectWarnsWhereARestartForgetsPendingEntries(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		rules []string
		says  string
	}{
		"with its permissions": {[]string{"default", "~*"}, ""},
		"with no commands":     {[]string{"default", "-@all"}, "has no permission"},
		"with no keys":         {[]string{"default", "resetkeys"}, "has no permission"},
		"out of sight":         {[]string{"", "-acl"}, "+acl|dryrun"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := brokertest.Own(t, brokertest.Redis, brokertest.Options{Durable: true, Secure: true})
			client, err := server.RedisClient()
			sourcetest.Must(t, err)
			info, err := client.Do(t.Context(), client.B().Info().Build()).ToString()
			sourcetest.Must(t, err)
			if client.Close(); !strings.Contains(info, "redis_version:7.0.") {
				c.says = ""
			}
			q, err := server.NewQueue(t.Context())
			sourcetest.Must(t, err)
			do(t, server, "ACL", "SETUSER", cmp.Or(c.rules[0], server.User), c.rules[1])
			src, err := redis.New(q.URL())
			sourcetest.Must(t, err)
			warnings, err := src.(source.Inspector).Inspect(t.Context())
			if said := strings.Join(warnings, "\n"); err != nil || !strings.Contains(said, c.says) || c.says == "" && said != "" {
				t.Errorf("got %q, %v", warnings, err)
			}
		})
	}
}
