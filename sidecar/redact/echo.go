package redact

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// echoes finds a message's values in a line. It compares words, in one letter case and without what
// stands between them, so an echo is found however it was quoted or spaced. It indexes the short line and reads the message once.
type echoes struct {
	*line
	// whole indexes words by their text, and opening the uncommon ones by their first bytes. Each holds a place plus one.
	whole   [buckets]uint16
	opening [buckets]bool
	rare    []*word

	// count numbers the words of the message.
	count  int
	folded []byte
}

const (
	buckets = 1024
	// partLength is the shortest word that is looked for inside others.
	partLength = 4
	// maxRepeats bounds the work for each word of the message.
	maxRepeats = 16
)

func (l *line) maskEchoes(m *message.Message) {
	if len(l.words) == 0 {
		return
	}
	e := echoes{line: l, folded: make([]byte, 0, 128)}
	// Compressed or binary values cannot be read here, though the consumer can echo them.
	opaque := !utf8.Valid(m.Body)
	var repeats [buckets]uint8
	for i := range l.words {
		w := &l.words[i]
		h := hash(w.folded)
		if w.masked = w.masked || repeats[h] == maxRepeats || opaque && (!w.common || w.ideograph()); repeats[h] == maxRepeats {
			continue
		}
		w.next, e.whole[h] = int(e.whole[h]), uint16(i+1)
		repeats[h]++
		if !w.masked && !w.common && len(w.folded) >= partLength {
			e.opening[hashOpening(w.folded)] = true
			e.rare = append(e.rare, w)
		}
	}
	eachValue(m, e.find)
}

func hash[Text string | []byte](s Text) uint32 {
	n := len(s)
	return (uint32(s[0]) | uint32(s[n/2])<<8 | uint32(s[n-1])<<16 | uint32(n)<<24) * 2654435761 >> 22
}

func hashOpening[Text string | []byte](s Text) uint32 {
	return (uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24) * 2654435761 >> 22
}

// find masks the echoes of one value.
func (e *echoes) find(value string) {
	e.count++ // no run crosses from one value to the next
	e.folded = slices.Grow(e.folded[:0], len(value))
	words, latest := 0, 0
	for at := 0; ; words++ {
		var start int
		from := len(e.folded)
		if start, at, e.folded = nextWord(value, at, e.folded); start == len(value) {
			break
		}
		e.count++
		latest = int(e.whole[hash(e.folded[from:])])
		for place := latest; place > 0; place = e.words[place-1].next {
			if e.words[place-1].folded == string(e.folded[from:]) {
				e.extend(place - 1)
			}
		}
	}
	for place := latest; place > 0; place = e.words[place-1].next {
		if w := &e.words[place-1]; w.seen == e.count && w.run == words && (words > 1 || e.quotes(place-1, value)) {
			e.mask(place-words, place)
		}
	}
	e.findParts()
}

// quotes says whether common word i is an echo of a one-word value, and not chance.
// The country IN is not the "in" of "not in stock", nor is the method "card" that of "card_declined".
func (e *echoes) quotes(i int, value string) bool {
	text := e.text[e.words[i].start:e.words[i].end]
	compound := i > 0 && strings.Trim(e.gap(i-1), "_") == "" || i+1 < len(e.words) && strings.Trim(e.gap(i), "_") == ""
	return e.words[i].ideograph() || !compound && (strings.Contains(value, text) || len(text) > 1 && text == strings.ToUpper(text))
}

// extend notes that word i is the value's latest.
func (e *echoes) extend(i int) {
	w := &e.words[i]
	w.run, w.seen = 1, e.count
	if i > 0 && e.words[i-1].seen == e.count-1 {
		before := &e.words[i-1]
		w.run = before.run + 1
		if w.run > 2 || !w.common || before.masked || w.ideograph() {
			e.mask(i+1-min(w.run, 3), i+1)
		}
	}
	w.masked = w.masked || !w.common
}

// findParts masks the words that hold the value or are part of it, since it may have been cut, regrouped or run together.
func (e *echoes) findParts() {
	if len(e.rare) == 0 {
		return
	}
	for _, w := range e.rare {
		if n := len(e.folded); n >= partLength && n < len(w.folded) && strings.Contains(w.folded, string(e.folded)) && !common[string(e.folded)] {
			w.masked = true
		}
	}
	for rest := e.folded; len(rest) >= partLength; rest = rest[1:] {
		h := hashOpening(rest)
		if !e.opening[h] {
			continue
		}
		open := false
		for _, w := range e.rare {
			if !w.masked && hashOpening(w.folded) == h {
				w.masked = len(rest) >= len(w.folded) && string(rest[:len(w.folded)]) == w.folded
				open = open || !w.masked
			}
		}
		e.opening[h] = open
	}
}
