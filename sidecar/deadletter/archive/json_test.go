package archive

import (
	"bytes"
	"encoding/json/v2"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestOnlyLongBodiesAreLifted(t *testing.T) {
	long := strings.Repeat("AAAA", 2<<10)
	spell := strings.NewReplacer("LONG", long).Replace
	places := regexp.MustCompile(`^/letters/\d+/body$`)
	for _, c := range []struct {
		request, rest string
		bodies        Lifted
	}{
		{
			`{"letters": [{"body": "short"}, {"body" : "\"LONG" , "key": "LONG"}, {"b\u006fdy":"base64:LONG"}], "body": "LONG"}`,
			`{"letters": [{"body": "short"}, {"body" : "" , "key": "LONG"}, {"b\u006fdy":""}], "body": "LONG"}`,
			Lifted{"/letters/1/body": Text(`"` + long), "/letters/2/body": TextOf(make([]byte, 6<<10))},
		},
		{`{"letters": [{"LONG": {"body": "LONG"}}]}`, `{"letters": [{"LONG": {"body": "LONG"}}]}`, nil},
		{`{"letters": [{"body": "LONG`, `{"letters": [{"body": "LONG`, nil},
		{"", "", nil},
	} {
		if rest, bodies, err := Lift([]byte(spell(c.request)), places); err != nil || string(slices.Concat(rest...)) != spell(c.rest) || !maps.Equal(bodies, c.bodies) {
			t.Errorf("%s left %s, and %d bodies: %v", c.request, strings.ReplaceAll(string(slices.Concat(rest...)), long, "LONG"), len(bodies), err)
		}
	}
	if _, _, err := Lift([]byte(spell(`{"letters":[{"body":"base64:?LONG"}]}`)), places); err == nil || !strings.Contains(err.Error(), "/letters/0/body") {
		t.Errorf("got %v", err)
	}
}

func TestLongTextsAreWrittenAndReadAsShortOnesAre(t *testing.T) {
	texts := []Text{"short"}
	for _, unit := range []string{"plain", "an \"€\"\n of text", "\xff", "\x00", encoded} {
		texts = append(texts, TextOf(repeated(unit, pieceSize+99)))
	}
	var got bytes.Buffer
	if want, _ := json.Marshal(texts); WriteJSON(&got, texts) != nil || !bytes.Equal(got.Bytes(), want) {
		t.Errorf("WriteJSON wrote %d bytes, and Marshal %d", got.Len(), len(want))
	}
	for _, want := range texts {
		quoted, _ := json.Marshal(want)
		if got, err := unquote(quoted); err != nil || got != want {
			t.Errorf("%.20q came back as %.20q: %v", want, got, err)
		}
	}
	for _, quoted := range []string{"\"\xff\"", `"base64:?"`} {
		if _, err := unquote([]byte(quoted)); err == nil {
			t.Errorf("%q was taken", quoted)
		}
	}
}
