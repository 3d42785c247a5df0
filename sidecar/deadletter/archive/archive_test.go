package archive

import (
	"bytes"
	"encoding/csv"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

var anyText = rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }),
	rapid.SampledFrom([]string{"=1+1", "'", "'a", "-5", "007", " a ", "a\r\nb", "a\nb", "\n", "a;=b", `a;"=b`, "a\n@b", "base64:AA==", "TRUE", "Mar-1", `"`, "\ufeffa"}))

// fill sets every field that it finds, so that one added to a letter and not to a record fails the round trip.
func fill(t *rapid.T, v reflect.Value) {
	switch {
	case !v.CanSet():
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(1.7e9, rapid.Int64Range(0, 1e17).Draw(t, "time")).UTC()))
	case v.Kind() == reflect.String:
		v.SetString(anyText.Draw(t, "text"))
	case v.Kind() == reflect.Bool:
		v.SetBool(rapid.Bool().Draw(t, "bool"))
	case v.CanInt():
		v.SetInt(rapid.Int64Range(0, 1<<40).Draw(t, "int"))
	case v.CanUint():
		v.SetUint(uint64(rapid.ByteMin(1).Draw(t, "byte")))
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fill(t, field)
		}
	default:
		if v.Kind() == reflect.Slice {
			n := rapid.IntRange(1, 2).Draw(t, "length")
			v.Set(reflect.MakeSlice(v.Type(), n, n))
		}
		for i := range v.Len() {
			fill(t, v.Index(i))
		}
	}
}

var anyEntry = rapid.Custom(func(t *rapid.T) (e Entry) {
	fill(t, reflect.ValueOf(&e).Elem())
	l := &e.Letter
	for i := range e.Payloads {
		m := &e.Payloads[i]
		m.Body, m.Position, m.Enqueued = []byte(anyText.Draw(t, "body")), l.Position, l.Enqueued
	}
	for i := range l.Story.Calls {
		o := &l.Story.Calls[i].Outcome
		o.Reused, o.WaitsFor, o.Backoff = false, "", 0 // these are not stored
		o.Ending, o.Class = message.Answered, message.Poison
	}
	l.Route, l.State, l.Failure.Class, l.Failure.Cause = "orders", message.Dead, message.Poison, "123456e78901"
	l.Revision, l.Size, l.Event.BodyHash = len(e.Payloads)-1, e.Payloads[0].Size(), xxhash.Sum64(e.Payloads[0].Body)
	// These belong to the store that holds the letter.
	l.Shelf, l.HoldsKey, l.Held, l.Overtaken = 0, false, false, false
	return e
})

func write(entries []Entry) (lines, table string) {
	var asLines, asCSV bytes.Buffer
	out := NewCSVWriter(&asCSV)
	for i := range entries {
		for r, err := range Records(&entries[i].Letter, func(revision int) (message.Message, error) { return entries[i].Payloads[revision], nil }) {
			if err != nil {
				panic(err)
			}
			_ = json.MarshalWrite(&asLines, r)
			asLines.WriteByte('\n')
			_ = out.Write(&r)
		}
	}
	_ = out.Flush()
	return asLines.String(), asCSV.String()
}

func read(text string) (good []Entry, badLines []int, _ error) {
	for row, err := range Read(strings.NewReader(text)) {
		if row.Large != nil && row.Err == nil {
			for revision := range row.Letter.Revision + 1 {
				m, err := row.Large(revision)
				if row.Payloads, row.Err = append(row.Payloads, m), err; err != nil {
					break
				}
			}
		}
		switch {
		case err != nil:
			return good, badLines, err
		case row.Err != nil:
			badLines = append(badLines, row.Line)
		default:
			good = append(good, row.Entry)
		}
	}
	return good, badLines, nil
}

func sameEntries(a, b []Entry) bool {
	return slices.EqualFunc(a, b, func(a, b Entry) bool {
		return bytes.Equal(store.Encode(&a), store.Encode(&b)) && reflect.DeepEqual(a.Letter.Story, b.Letter.Story)
	})
}

func resave(table string, separator rune, change func(rows [][]string) [][]string) string {
	rows, _ := csv.NewReader(strings.NewReader(strings.TrimPrefix(table, "\ufeff"))).ReadAll()
	var b strings.Builder
	out := csv.NewWriter(&b)
	out.Comma = separator
	_ = out.WriteAll(change(rows))
	return b.String()
}

func TestAnyLetterSurvivesAnyWayOfSaving(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		entries := rapid.SliceOfN(anyEntry, 1, 2).Draw(t, "entries")
		lines, table := write(entries)
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(lines)
		for name, text := range map[string]string{
			"JSON Lines": lines, "UTF-16": utf16, "BOM and blank lines": "\ufeff\n" + strings.ReplaceAll(lines, "\n", "\r\n \r\n"),
			"CSV": table, "CRLF": strings.ReplaceAll(table, "\n", "\r\n"),
			"tabs": resave(table, '\t', slices.Clone),
			"title, semicolons, empty rows and other columns": "Dead letters\n\n" + resave(table, ';', func(rows [][]string) [][]string {
				for i := range rows {
					slices.Reverse(rows[i])
					rows[i] = append(rows[i], "remark")
				}
				rows[0][0] = " DETAILS"
				return slices.Insert(rows, 1, make([]string, 5))
			}),
		} {
			if got, bad, err := read(text); err != nil || bad != nil || !sameEntries(got, entries) {
				t.Fatalf("%s: error %v, bad lines %v\n got %+v\nwant %+v\n%s", name, err, bad, got, entries, text)
			}
		}
	})
}

func TestNoCellIsAFormula(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		_, table := write([]Entry{anyEntry.Draw(t, "entry")})
		// A spreadsheet set to another separator ignores the quotes in the middle of a line.
		cells := strings.FieldsFunc(table, func(r rune) bool { return r == ';' || r == '\t' || r == '\n' })
		resave(table, ',', func(rows [][]string) [][]string {
			cells = append(cells, rows[1]...)
			return nil
		})
		for _, cell := range cells {
			if cell = strings.TrimLeft(cell, `"`); cell != "" && strings.ContainsRune("=+-@\t\r", rune(cell[0])) {
				t.Fatalf("a spreadsheet would run %q", cell)
			}
		}
	})
}

func TestABadRowStopsNothingElse(t *testing.T) {
	e := Entry{Letter: message.Letter{ID: message.ID{1}, Changed: time.Unix(1.8e9, 0)}, Payloads: []message.Message{{Body: []byte("total=5")}}}
	e.Letter.Event.BodyHash = xxhash.Sum64(e.Payloads[0].Body)
	line, table := write([]Entry{e})
	header, row, _ := strings.Cut(table, "\n")
	for name, c := range map[string]struct {
		text string
		bad  []int
	}{
		"JSON Lines": {"junk\n" + line + "\n" + line[:40] + "\n" + `{"id":7}` + "\n" + strings.Replace(line, "total=5", "total=6", 1) + line, []int{1, 4, 5, 6}},
		"CSV":        {"title\n" + header + "\n" + row + "a,b\n" + strings.Replace(row, "2027-01-15T08:00:00Z", "01/02/2027", 1) + `a"b` + "\n" + table, []int{4, 5, 6}},
	} {
		if good, bad, err := read(c.text); err != nil || len(good) != 2 || !slices.Equal(bad, c.bad) {
			t.Errorf("%s: %d good rows, bad lines %v, error %v", name, len(good), bad, err)
		}
	}
	for text, want := range map[string]string{"[1, 2]": "not what dlq export writes", "id,details\n": "one column named route"} {
		if _, _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestALargeBodyTakesNoMoreRoomThanBase64(t *testing.T) {
	for _, unit := range []string{`"`, "\x00", "plain text"} {
		body := Text(strings.Repeat(unit, 1<<20))
		var back Text
		line, err := json.Marshal(body)
		if err != nil || json.Unmarshal(line, &back) != nil || back != body || len(line) > len(body)*4/3+16 {
			t.Errorf("%d bytes of %q take %d: %v", len(body), unit, len(line), err)
		}
	}
}

func TestATimeThatTheStoreCannotHoldIsRefused(t *testing.T) {
	for _, text := range []string{"0000-01-01T00:00:00+01:00", "9999-12-31T23:59:59-01:00"} {
		lines, _ := write([]Entry{anyEntry.Example(1)})
		places := regexp.MustCompile(`"20\d\d-[^"]*Z"`).FindAllStringIndex(lines, -1)
		if len(places) < 9 {
			t.Fatalf("only %d times are in %s", len(places), lines)
		}
		for _, place := range places {
			for row, err := range Read(strings.NewReader(lines[:place[0]+1] + text + lines[place[1]-1:])) {
				if err != nil || row.Err == nil || !strings.Contains(row.Err.Error(), "outside the years") {
					t.Errorf("%s after %s gave %v, %v", text, lines[place[0]-16:place[0]], row.Err, err)
				}
			}
		}
	}
}

func TestAReformattedExportGetsOneErrorWithItsCure(t *testing.T) {
	line, _ := write([]Entry{anyEntry.Example(1)})
	pretty := jsontext.Value(line)
	if err := pretty.Indent(); err != nil {
		t.Fatal(err)
	}
	for text, cure := range map[string]string{
		string(pretty): "jq -c . FILE", "[\n" + string(pretty) + "]": "jq -c '.[]' FILE", "[" + line + "," + line + "]": "jq -c '.[]' FILE",
	} {
		if _, bad, err := read(text); bad != nil || err == nil || !strings.Contains(err.Error(), cure) {
			t.Errorf("%.20q: bad lines %v, error %v", text, bad, err)
		}
	}
}

func TestANullIsNoNumber(t *testing.T) {
	for _, name := range []string{"attempts", "status"} {
		if err := decode([]byte(`{"id":"a","`+name+`":null}`), new(Record)); err == nil || !strings.HasPrefix(err.Error(), name+" has the wrong form") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
