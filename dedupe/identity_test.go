package dedupe_test

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/dedupe"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

func inBody(path string) config.Field { return config.Field{In: config.InBody, Path: path} }

func withHeaders(body string, pairs ...string) message.Message {
	m := message.Message{Body: []byte(body), ID: "message-id", Position: "position"}
	for i := 0; i < len(pairs); i += 2 {
		m.Headers = append(m.Headers, message.Header{Name: pairs[i], Value: pairs[i+1]})
	}
	return m
}

func TestIdentityTakesTheFirstRuleThatApplies(t *testing.T) {
	const cloudEvent = `"specversion":"1.0","source":"/shop","id":"ce"`
	identifier := dedupe.NewIdentifier(config.Fields{IdempotencyKey: inBody(`meta.a\.b*`), EventID: inBody("events.0")})
	for name, c := range map[string]struct {
		message message.Message
		key, id string
	}{
		"the configured key":      {withHeaders(`{"meta":{"a.b*":"k"},"events":["e"]}`), "k", "e"},
		"the configured event ID": {withHeaders(`{"events":["e"],`+cloudEvent+`}`, "Idempotency-Key", "h"), "e", "e"},
		"a long number":           {withHeaders(`{"events":[9007199254740993]}`), "9007199254740993", "9007199254740993"},
		"a BOM":                   {withHeaders("\xef\xbb\xbf\r\n" + `{"events":["e"]}`), "e", "e"},
		"a structured CloudEvent": {withHeaders(`{"data":{"id":"no"},`+cloudEvent+`}`, "Idempotency-Key", "h"), "ce@/shop", "ce"},
		"a binary CloudEvent":     {withHeaders("\x00", "cloudEvents:id", "ce", "CE_SOURCE", "/shop"), "ce@/shop", "ce"},
		"the header":              {withHeaders(`{"events":[null]}`, "idempotency-key", "h"), "h", "message-id"},
		"an entity's id":          {withHeaders(`{"id":"7","source":"web","events":[""]}`), "message-id", "message-id"},
		"a nested CloudEvent":     {withHeaders(`{"inner":{` + cloudEvent + `}}`), "message-id", "message-id"},
		"JSON inside text":        {withHeaders(`log: {"events":["e"]}`), "message-id", "message-id"},
		"the position":            {message.Message{Position: "position"}, "position", "position"},
	} {
		if e := identifier.Identify(&c.message); e.IdempotencyKey != c.key || e.ID != c.id || e.Minted {
			t.Errorf("%s: got key %q and ID %q, want %q and %q", name, e.IdempotencyKey, e.ID, c.key, c.id)
		}
	}
}

func TestAMessageWithNoIdentityIsNeverADuplicate(t *testing.T) {
	identifier := dedupe.NewIdentifier(config.Fields{EventID: inBody("id")})
	m := message.Message{Body: []byte("same")}
	first, second := identifier.Identify(&m), identifier.Identify(&m)
	gaps := identifier.Gaps()
	if first.Key == second.Key || !first.Minted || gaps.Minted != 2 || gaps.NotJSON != 2 || gaps.Missing[0].Count != 2 {
		t.Errorf("events %+v and %+v, gaps %+v", first, second, gaps)
	}
}

func TestDifferentNamesAreDifferentEvents(t *testing.T) {
	identifier := dedupe.NewIdentifier(config.Fields{})
	name := rapid.Custom(func(t *rapid.T) string {
		return strings.Repeat("x", rapid.SampledFrom([]int{0, 300}).Draw(t, "padding")) + rapid.StringMatching(`[a@%40]{1,4}`).Draw(t, "name")
	})
	rapid.Check(t, func(t *rapid.T) {
		a, b := [2]string{name.Draw(t, "id"), name.Draw(t, "source")}, [2]string{name.Draw(t, "id"), name.Draw(t, "source")}
		first := identifier.Identify(new(withHeaders("", "ce-id", a[0], "ce-source", a[1])))
		second := identifier.Identify(new(withHeaders("", "ce-id", b[0], "ce-source", b[1])))
		if same := a == b; (first.Key == second.Key) != same || (first.IdempotencyKey == second.IdempotencyKey) != same || len(first.IdempotencyKey) > 255 {
			t.Fatalf("%+v and %+v", first, second)
		}
	})
}

func TestCreatedAtIsReadOrLeftAlone(t *testing.T) {
	identifier := dedupe.NewIdentifier(config.Fields{CreatedAt: inBody("at")})
	at := time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC)
	for text, want := range map[string]time.Time{
		`"2026-03-04T06:06:07+01:00"`: at, `"2026-03-04 05:06:07"`: at, `"2026-03-04 05:06:07.000+00"`: at,
		`"Wed, 04 Mar 2026 05:06:07 GMT"`: at, `1772600767`: at, `"1772600767000"`: at, `1772600767000000000`: at,
		`"03/04/2026"`: {}, `20260304`: {}, `0`: {}, `"0001-01-01T00:00:00Z"`: {}, `"NaN"`: {},
	} {
		if got := identifier.Identify(new(withHeaders(`{"at":` + text + `}`))).Created; !got.Equal(want) {
			t.Errorf("%s reads as %s, want %s", text, got, want)
		}
	}
}

func TestOnlyAConfiguredOrderKeyCanBeMissing(t *testing.T) {
	var byDefault config.Fields
	byDefault.OrderByBroker()
	for fields, gaps := range map[config.Fields]int{byDefault: 0, {OrderKey: byDefault.OrderKey}: 1} {
		id := dedupe.NewIdentifier(fields)
		keyed, bare := id.Identify(&message.Message{Key: "k"}), id.Identify(&message.Message{})
		if keyed.OrderKey != "k" || bare.OrderKey != "" || len(id.Gaps().Missing) != gaps {
			t.Errorf("%+v: order keys %q and %q, gaps %+v", fields, keyed.OrderKey, bare.OrderKey, id.Gaps())
		}
	}
}

func TestACloudEventIsTheSameWhereverItsAttributesStand(t *testing.T) {
	identifier := dedupe.NewIdentifier(config.Fields{})
	rapid.Check(t, func(t *rapid.T) {
		padding := rapid.Custom(func(t *rapid.T) string {
			return strings.Repeat("x", rapid.OneOf(rapid.IntRange(0, 600), rapid.Just(20_000)).Draw(t, "size"))
		})
		inner := rapid.SampledFrom([]string{"", `"id":"no","type":"no","time":"2020-01-01T00:00:00Z",`}).Draw(t, "inner")
		members := rapid.Permutation([]string{
			`"specversion":"1.0"`, `"source":"/shop"`, `"id":12345678`, `"type":"paid"`, `"time":"2026-03-04T05:06:07Z"`,
			`"subject":"{` + padding.Draw(t, "subject") + `"`, `"data":{` + inner + `"note":"` + padding.Draw(t, "note") + `"}`,
		}).Draw(t, "members")
		// The specification has no such extension, but producers write them.
		members = append(members, rapid.SampledFrom([]string{`"retries":0`, `"meta":{"a":1}`, `"tags":["a"]`}).Draw(t, "last"))
		members = members[:len(members)-rapid.IntRange(0, 1).Draw(t, "without")]
		e := identifier.Identify(new(withHeaders("{" + strings.Join(members, ", ") + "}")))
		if e.IdempotencyKey != "12345678@/shop" || e.Type != "paid" || e.Created.Year() != 2026 {
			t.Fatalf("%+v", e)
		}
	})
}

func TestALargeCloudEventMayEndWithAnObjectThatIsNotItsData(t *testing.T) {
	body := `{"specversion":"1.0","source":"/shop","id":"1","data":{"note":"` + strings.Repeat("x", 20_000) +
		`"},"type":"paid","time":"2026-03-04T05:06:07Z","meta":{"a":1}}`
	if e := dedupe.NewIdentifier(config.Fields{}).Identify(new(withHeaders(body))); e.Type != "paid" || e.Created.Year() != 2026 {
		t.Errorf("%+v", e)
	}
}
