package badgerstore

import (
	"bytes"
	"math"
	"uuid"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/derive"
)

var _ derive.SpanTxn = (*txn)(nil)

// everything stands in for a damaged span too, which makes a search slower but hides no letter.
func everything() derive.Span { return derive.Span{Count: math.MaxInt32, Last: uuid.Max()} }

func (t *txn) ReadSpan(name derive.SpanName) (span derive.Span) {
	key := spanKey(name)
	t.count(1, len(key)+3*idSize)
	if err := t.find(key, &span); t.s.damaged(err, "span", name.State) {
		span = everything()
	} else {
		t.fail(err)
	}
	return span
}

func (t *txn) WriteSpan(name derive.SpanName, span *derive.Span) {
	if span.Count == 0 {
		t.delete(spanKey(name))
	} else {
		t.set(spanKey(name), store.Encode(span))
	}
}

// span bounds the letters of a state that are within the selection's times.
func (v view) span(state message.State, sel *store.Selection) (all derive.Span) {
	if sel.Since.IsZero() && sel.Until.IsZero() {
		return everything()
	}
	last := spanKey(derive.SpanName{State: state, Minute: derive.MinuteOf(sel.Until)})
	for item := range v.scan(named(spanKind, string(state)), spanKey(derive.SpanName{State: state, Minute: derive.MinuteOf(sel.Since)})) {
		if !sel.Until.IsZero() && bytes.Compare(item.Key(), last) > 0 {
			break
		}
		var span derive.Span
		if err := v.decode(item, &span); v.s.damaged(err, "span", state) || err != nil {
			return everything()
		}
		all.Add(span)
	}
	return all
}
