package archive

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestRowsAreSplitAsTheLibrarySplitsThem(t *testing.T) {
	pieces := rapid.SliceOfN(rapid.SampledFrom([]string{`"`, `"`, `""`, ",", "\t", "\n", "\r\n", "\r", " ", "\u00a0", "\xc2", "a", "b"}), 0, 24)
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			text, h := strings.Join(pieces.Draw(t, "text"), ""), header{rapid.SampledFrom([]rune{',', '\t'}).Draw(t, "separator"), []string{"name"}}
			var got, want []string
			for row, err := range h.rows(&lineReader{in: bufio.NewReader(strings.NewReader(text)), limit: MaxLine}) {
				got = append(got, fmt.Sprintf("%d %q %v", row.Line, row.Cells, errors.Join(err, row.Err) != nil))
			}
			in := csv.NewReader(strings.NewReader(text))
			in.Comma, in.FieldsPerRecord, in.TrimLeadingSpace, in.LazyQuotes = h.separator, -1, h.separator != '\t', h.separator == '\t'
			for cells, err := in.Read(); !errors.Is(err, io.EOF); cells, err = in.Read() {
				if bad, broken := errors.AsType[*csv.ParseError](err); broken {
					want = append(want, fmt.Sprintf("%d [] true", bad.StartLine))
				} else if line, _ := in.FieldPos(0); !h.isFiller(cells) {
					want = append(want, fmt.Sprintf("%d %q false", line, cells))
				}
			}
			if !slices.Equal(got, want) {
				t.Fatalf("%q gives %v, and not %v", text, got, want)
			}
		}
	})
}

func TestALongRowIsCopiedOnce(t *testing.T) {
	const size = 8 << 20
	file := "payload,id\n\"" + strings.Repeat(`A ""b"",c`+"\n", size/8) + "\",7\n"
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	var cells []string
	for row, err := range ReadTable(strings.NewReader(file), func(names []string) bool { return len(names) == 2 }) {
		if cells = row.Cells; err != nil {
			t.Fatal(err)
		}
	}
	runtime.ReadMemStats(&after)
	if n := after.TotalAlloc - before.TotalAlloc; len(cells) != 2 || len(cells[0]) != size || cells[1] != "7" || n > 5*size/2 {
		t.Errorf("%d cells took %.1f times their size", len(cells), float64(n)/size)
	}
}
