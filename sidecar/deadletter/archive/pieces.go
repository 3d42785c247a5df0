package archive

import (
	"encoding/json/v2"
	"iter"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// A large letter is a record without its payloads, and then for each revision the pieces of its envelope and of its body.
// So no line is long, and neither side needs more than one revision in memory.
const (
	// maxInline is the most that one record's payloads weigh. Escapes can make that six times as long, which maxRecord allows for.
	maxInline = 2 << 20
	maxRecord = 16 << 20
	pieceSize = 1 << 20
)

// Follows stands in for the payloads of a large letter.
type Follows struct {
	Revisions int   `json:"revisions" doc:"The original counts as one."`
	Size      int64 `json:"size" doc:"The bytes of the original's body and headers."`
}

// Piece says where a record's body belongs.
type Piece struct {
	Revision int    `json:"revision"`
	Part     Part   `json:"part" enum:"envelope,body,withdrawn" doc:"An envelope is JSON. withdrawn ends a letter whose other pieces could not be read."`
	Offset   int    `json:"offset"`
	Size     int    `json:"size" doc:"The bytes of the whole part."`
	Hash     string `json:"hash" doc:"The XXH64 of the whole part."`
}

// Part is what a piece is of.
type Part string

const (
	envelopePart Part = "envelope"
	bodyPart     Part = "body"
	withdrawn    Part = "withdrawn"
)

// Records yields a letter as it is written. If a payload cannot be read, it withdraws what it has yielded, and ends with that error.
func Records(l *message.Letter, payload func(revision int) (message.Message, error)) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		const perHeader = 8
		var read []message.Message
		var weight int64
		for len(read) <= l.Revision && weight <= maxInline {
			m, err := payload(len(read))
			if err != nil {
				yield(Record{}, err)
				return
			}
			read, weight = append(read, m), weight+m.Size()+perHeader*int64(len(m.Headers))
		}
		if weight <= maxInline {
			yield(recordOf(&Entry{*l, read}), nil)
			return
		}
		head := recordOf(&Entry{*l, []message.Message{{}}})
		head.Follows = &Follows{Revisions: l.Revision + 1, Size: read[0].Size()}
		for revision, more := 0, yield(head, nil); more && revision <= l.Revision; revision++ {
			var m message.Message
			var err error
			if revision < len(read) {
				m, read[revision] = read[revision], m
			} else if m, err = payload(revision); err != nil {
				_ = yield(head.with("", Piece{Revision: revision, Part: withdrawn}), nil) && yield(Record{}, err)
				return
			}
			p := PayloadOf(&m, revision)
			envelope, err := json.Marshal(&p.Envelope)
			if err != nil {
				panic(err) // every field has a JSON form
			}
			more = head.cut(revision, envelopePart, TextOf(envelope), yield) && head.cut(revision, bodyPart, p.Body, yield)
		}
	}
}

func (r *Record) cut(revision int, part Part, text Text, yield func(Record, error) bool) bool {
	at := Piece{Revision: revision, Part: part, Size: len(text), Hash: hashText(xxhash.Sum64String(string(text)))}
	for piece := range text.Pieces() {
		if !yield(r.with(piece, at), nil) {
			return false
		}
		at.Offset += len(piece)
	}
	return true
}

// with repeats the columns, so that a spreadsheet's filter keeps a letter's rows together.
func (r *Record) with(text Text, at Piece) Record {
	piece := Record{r.Columns, Details{Piece: &at}}
	piece.Body = text
	return piece
}

// Letters is what a record adds to the count of a file's letters.
func (r *Record) Letters() int {
	if r.Piece == nil {
		return 1
	}
	return lettersIn[r.Piece.Part]
}

// LettersIn is Letters for a record as JSON.
func LettersIn(line []byte) int { return lettersIn[Part(gjson.GetBytes(line, "piece.part").Str)] }

var lettersIn = map[Part]int{"": 1, withdrawn: -1}
