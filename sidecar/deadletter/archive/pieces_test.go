package archive

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

func entryWith(payloads ...message.Message) Entry {
	e := anyEntry.Example(len(payloads))
	for i := range payloads {
		payloads[i].Position, payloads[i].Enqueued = e.Letter.Position, e.Letter.Enqueued
	}
	e.Payloads, e.Letter.Revision = payloads, len(payloads)-1
	e.Letter.Size, e.Letter.Event.BodyHash = payloads[0].Size(), xxhash.Sum64(payloads[0].Body)
	return e
}

func repeated(unit string, size int) []byte { return bytes.Repeat([]byte(unit), size/len(unit)) }

func TestALargeLetterComesBackFromItsPieces(t *testing.T) {
	entries := []Entry{
		entryWith(
			message.Message{Body: []byte("small"), Key: "k"}, message.Message{Body: repeated("€\"\n", maxInline+5)}, message.Message{},
			message.Message{Body: repeated("\xff\x80\x80\x80\x80", pieceSize+9), Headers: []message.Header{{Name: "a", Value: string(repeated("b", pieceSize))}}},
		),
		anyEntry.Example(0),
	}
	lines, table := write(entries)
	for name, text := range map[string]string{"JSON Lines": lines, "CSV": table} {
		if got, bad, err := read(text); err != nil || bad != nil || !sameEntries(got, entries) {
			t.Errorf("%s: %d letters, bad lines %v, error %v", name, len(got), bad, err)
		}
	}
	letters := 0
	for line := range strings.Lines(lines) {
		if letters += LettersIn([]byte(line)); len(line) > 2*pieceSize {
			t.Errorf("a line has %d bytes", len(line))
		}
	}
	if letters != len(entries) {
		t.Errorf("the lines count as %d letters", letters)
	}
}

func TestTheLongestRecordCanBeRead(t *testing.T) {
	// Each byte of these is written as six.
	swelling := message.Header{Value: strings.Repeat("\x00", 1<<10-8)}
	e := entryWith(message.Message{Headers: slices.Repeat([]message.Header{swelling}, maxInline>>10)})
	if lines, _ := write([]Entry{e}); strings.Count(lines, "\n") != 1 || len(lines) > maxRecord-2<<20 {
		t.Errorf("%d lines with %d bytes leave no room for a story", strings.Count(lines, "\n"), len(lines))
	}
}

func TestALargeLetterIsWholeOrRefused(t *testing.T) {
	large, _ := write([]Entry{entryWith(message.Message{Body: repeated("a", maxInline+1)}, message.Message{Body: []byte("fixed")})})
	small, _ := write([]Entry{anyEntry.Example(0)})
	// The letter, and then an envelope and three pieces, and an envelope and one.
	l := slices.Collect(strings.Lines(large))
	for name, c := range map[string]struct {
		lines []string
		bad   []int
	}{
		"a piece is missing":  {slices.Concat(l[:3], l[4:]), []int{1}},
		"it is cut short":     {l[:6], []int{1}},
		"it is cut in a line": {slices.Concat(l[:2], []string{l[2][:99] + "\n"}), []int{1, 3}},
		"pieces are swapped":  {slices.Concat(l[:2], l[3:4], l[2:3], l[4:]), []int{1}},
		"a piece is changed":  {slices.Concat(l[:6], []string{strings.Replace(l[6], "fixed", "faxed", 1)}), []int{1}},
		"a size is huge":      {slices.Concat(l[:6], []string{strings.Replace(l[6], `"size":5`, `"size":99999999999`, 1)}), []int{1}},
		"the letter is gone":  {l[1:], []int{1}},
	} {
		if good, bad, err := read(strings.Join(c.lines, "") + small); err != nil || len(good) != 1 || !slices.Equal(bad, c.bad) {
			t.Errorf("%s: %d good rows, bad lines %v, error %v", name, len(good), bad, err)
		}
	}
}

func TestALetterThatGoesDuringItsExportIsWithdrawn(t *testing.T) {
	e, gone := entryWith(message.Message{Body: repeated("a", maxInline+1)}, message.Message{}), errors.New("gone")
	var file bytes.Buffer
	var letters int
	var last error
	for r, err := range Records(&e.Letter, func(revision int) (message.Message, error) { return e.Payloads[revision], []error{nil, gone}[revision] }) {
		if last = err; err == nil {
			letters += r.Letters()
			_ = json.MarshalWrite(&file, r)
			file.WriteByte('\n')
		}
	}
	if letters != 0 || !errors.Is(last, gone) {
		t.Errorf("the export counts %d letters, and ends with %v", letters, last)
	}
	for row, err := range Read(&file) {
		if err != nil {
			t.Fatal(err)
		}
		for revision := range row.Letter.Revision + 1 {
			if _, last = row.Large(revision); last != nil {
				break
			}
		}
	}
	if !errors.Is(last, ErrWithdrawn) {
		t.Errorf("the import ends with %v", last)
	}
}
