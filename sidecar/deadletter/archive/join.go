package archive

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/cespare/xxhash/v2"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

const (
	// MaxBody is the largest max_size, and so the largest repair.
	MaxBody = 64 << 20
	// maxOriginal is the most that any broker carries. A message past max_size is kept whole.
	maxOriginal = 512 << 20
	maxEnvelope = 32 << 20
)

// ErrWithdrawn ends the payloads of a letter that went, or proved to be damaged, while it was exported.
var ErrWithdrawn = errors.New("the export withdrew this letter")

var (
	errPieces = errors.New("this letter is large, and the pieces that follow it are incomplete or changed; import the file as dlq export wrote it, unsorted")
	errStray  = errors.New("this is a piece of a large letter that is not just above it; import the file as dlq export wrote it, unsorted")
)

// joiner turns records into rows, and can look at the next before it takes it.
type joiner struct {
	pull func() (numbered, error, bool)
	next *numbered
	// ended says that there are no more, and err why not.
	ended bool
	err   error
}

func (j *joiner) peek() *numbered {
	if j.next == nil && !j.ended {
		next, err, more := j.pull()
		if j.ended, j.err = !more || err != nil, err; !j.ended {
			j.next = &next
		}
	}
	return j.next
}

func (j *joiner) rows(yield func(Row, error) bool) {
	// The pieces of this letter need no row, if they were not wanted or not sound.
	var latest string
	for r := j.peek(); r != nil; r = j.peek() {
		j.next = nil
		row := Row{Line: r.line, Err: r.err}
		switch {
		case r.err != nil:
		case r.Piece != nil && r.ID == latest:
			continue
		case r.Piece != nil:
			row.Err, latest = errStray, r.ID
		default:
			if row.Entry, row.Err = r.entry(); r.Follows != nil {
				row.Large, latest = j.payloads(r.ID, row.Letter), r.ID
			}
		}
		if !yield(row, nil) {
			return
		}
	}
	if j.err != nil {
		yield(Row{}, j.err)
	}
}

func (j *joiner) payloads(id string, l message.Letter) func(int) (message.Message, error) {
	return func(revision int) (message.Message, error) {
		m, err := j.payload(id, revision)
		if err == nil && revision == 0 && (m.Size() != l.Size || xxhash.Sum64(m.Body) != l.Event.BodyHash) {
			err = errPieces
		}
		m.Position, m.Enqueued = l.Position, l.Enqueued
		return m, err
	}
}

func (j *joiner) payload(id string, revision int) (message.Message, error) {
	var envelope Envelope
	text, err := j.join(id, revision, envelopePart)
	if err == nil {
		err = decode(text, &envelope)
	}
	if err != nil {
		return message.Message{}, err
	}
	text, err = j.join(id, revision, bodyPart)
	return envelope.With(TextOf(text)), err
}

func (j *joiner) join(id string, revision int, part Part) ([]byte, error) {
	var whole []byte
	for {
		r := j.peek()
		if r == nil || r.err != nil || r.Piece == nil || r.ID != id {
			return nil, errPieces
		}
		j.next = nil
		at := r.Piece
		switch {
		case at.Part == withdrawn:
			return nil, ErrWithdrawn
		case at.Revision != revision || at.Part != part || at.Offset != len(whole) || at.Size < len(whole)+len(r.Body):
			return nil, errPieces
		case whole == nil:
			if err := at.fits(); err != nil {
				return nil, err
			}
			whole = make([]byte, 0, at.Size)
		case at.Size != cap(whole):
			return nil, errPieces
		}
		if whole = append(whole, r.Body...); len(whole) < at.Size {
			continue
		}
		if hashText(xxhash.Sum64(whole)) != at.Hash {
			return nil, errPieces
		}
		return whole, nil
	}
}

// fits refuses a part that no export has, and one that this process has no room for.
func (p *Piece) fits() error {
	most := MaxBody
	if p.Part == envelopePart {
		most = maxEnvelope
	} else if p.Revision == 0 {
		most = maxOriginal
	}
	const share = 4
	switch {
	case p.Size > most:
		return fmt.Errorf("the %s of revision %d is larger than %d MiB", p.Part, p.Revision, most>>20)
	case p.Size > MaxBody && int64(p.Size) > debug.SetMemoryLimit(-1)/share:
		return fmt.Errorf("its body has %d MiB; import it into a sidecar whose memory limit (GOMEMLIMIT) is %d times that", p.Size>>20, share)
	}
	return nil
}
