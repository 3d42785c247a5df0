package badgerstore

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/problem"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/derive"
)

// Salvage implements store.Salvager.
func (s *Store) Salvage(ctx context.Context, id message.ID, identify store.Identify) (message.Letter, error) {
	s.damage.salvaging.Lock()
	defer s.damage.salvaging.Unlock()
	s.claiming.Lock()
	v := s.view()
	defer v.close()
	// One that is set aside has a claim with no letter.
	claimed := s.claims[id] != nil
	s.claiming.Unlock()
	if _, err := v.letter(id); claimed || !errors.Is(err, store.ErrDamaged) {
		return message.Letter{}, store.ErrNotFound
	}
	r := remains{view: v, ID: id, Received: message.IDTime(id), Changed: message.IDTime(id)}
	if err := r.gather(ctx, identify); err != nil {
		return message.Letter{}, err
	}
	if err := r.findMinute(ctx); err != nil {
		return message.Letter{}, err
	}
	s.claiming.Lock()
	defer s.claiming.Unlock()
	s.claims[id] = new(r.Letter)
	return r.Letter, nil
}

// remains is a letter as the indexes and totals have it. Nothing comes from its damaged record.
type remains struct {
	view
	message.Letter
}

func (r *remains) has(key []byte) bool {
	_, err := r.item(key)
	return err == nil
}

func (r *remains) gather(ctx context.Context, identify store.Identify) error {
	for _, state := range message.States {
		if r.has(letterKey(state, r.ID)) {
			r.State = state
		}
	}
	if err := r.findRoute(ctx); err != nil {
		return err
	}
	if r.find(storyKey(r.ID), &r.Story) != nil {
		r.Story = message.Story{}
	}
	for r.has(payloadKey(r.ID, r.Revision+1, 0)) {
		r.Revision++
	}
	var guess message.Event
	if m, err := r.s.Payload(ctx, r.ID, 0); err == nil {
		r.Size, guess = m.Size(), identify(r.Route, &m)
	} else if r.has(payloadKey(r.ID, 0, 1)) {
		r.Size = chunkSize // so that a purge looks for the other chunks
	}
	if !r.State.Unresolved() {
		r.Event = guess
		return nil
	}
	r.findEvent(guess)
	return errors.Join(r.findPlace(guess.OrderKey), r.findCause(ctx))
}

// findRoute asks the age index, which also has the class. A finished letter is on the route whose books count one too many.
func (r *remains) findRoute(ctx context.Context) error {
	sound := map[string]int64{}
	if !r.State.Unresolved() {
		if err := r.eachSound(ctx, store.Selection{States: []message.State{r.State}}, func(l *message.Letter) { sound[l.Route]++ }); err != nil {
			return err
		}
	}
	for r.Route = range r.s.Books() {
		var books store.Books
		if !r.State.Unresolved() && r.get(named(booksKind, r.Route), &books) == nil && books.States[r.State] > sound[r.Route] {
			return nil
		}
		for _, r.Failure.Class = range append([]message.Class{""}, message.Classes...) {
			if key := ageKey(&r.Letter); key != nil && r.has(key) {
				return nil
			}
		}
		r.Failure.Class = ""
	}
	return problem.Conflict.Errorf("its route is lost too; check the disk, and restore a backup")
}

// findEvent takes the ledger's word, since the route's fields may have changed.
func (r *remains) findEvent(guess message.Event) {
	ours := func(entry []byte) bool { return len(entry) == hashSize+idSize && idOf(entry) == r.ID }
	if entry, _ := r.raw(eventKey(r.Route, guess.Key)); ours(entry) {
		r.Event = guess
		return
	}
	// With no entry, a key that no event has keeps the discard from replacing another's.
	r.Event = message.Event{Key: message.EventKey(r.ID), Minted: true}
	for item := range r.scan(named(eventKind, r.Route), nil) {
		if entry, _ := item.ValueCopy(nil); ours(entry) {
			r.Event = message.Event{Key: eventOf(item.Key()), BodyHash: binary.BigEndian.Uint64(entry)}
			return
		}
	}
}

// findPlace finds the order key that it holds, and when it is due. A key that it lets pass goes on counting it, which holds nothing up.
func (r *remains) findPlace(guess string) error {
	r.Event.OrderKey = ""
	var slot derive.Slot
	if member := r.keyIn(named(memberKind, r.Route)); member != nil {
		slot, _ = r.raw(member)
		if r.Event.OrderKey, r.HoldsKey = r.orderKeyOf(member, guess), true; r.Event.OrderKey == "" {
			return problem.Conflict.Errorf("its order key is lost too, and nothing waits behind it; discard it once another message of that key does")
		}
	} else if due := r.keyIn(named(dueKind, r.Route)); due != nil {
		slot = slotOf(due)
	}
	switch {
	case r.State != message.Waiting:
	case len(slot) != derive.SlotSize:
		return fmt.Errorf("%w: so is its place in the queue; check the disk, and restore a backup", store.ErrDamaged)
	case slot[0] == derive.ShelvedZone:
		r.Shelf = binary.BigEndian.Uint64(slot[1:])
	default:
		r.Due = slot.Due()
	}
	return nil
}

// keyIn returns its key in an index, or nil.
func (r *remains) keyIn(index []byte) []byte {
	for item := range r.scan(index, nil) {
		if idOf(item.Key()) == r.ID {
			return item.KeyCopy(nil)
		}
	}
	return nil
}

// orderKeyOf undoes the hash in a member's key, with a guess or with another member's record.
func (r *remains) orderKeyOf(member []byte, guess string) string {
	if bytes.Equal(member, memberKey(derive.LaneName{Route: r.Route, OrderKey: guess}, r.ID)) {
		return guess
	}
	for item := range r.scan(member[:len(member)-idSize], nil) {
		if other, err := r.letter(idOf(item.Key())); err == nil {
			return other.Event.OrderKey
		}
	}
	return ""
}

// findCause takes one of its class that counts more letters than can be read.
func (r *remains) findCause(ctx context.Context) error {
	if !store.Listed(r.State) {
		return nil
	}
	sound := map[string]int64{}
	listed := slices.DeleteFunc(slices.Clone(message.States), func(s message.State) bool { return !store.Listed(s) })
	err := r.eachSound(ctx, store.Selection{Routes: []string{r.Route}, Classes: []message.Class{r.Failure.Class}, States: listed},
		func(l *message.Letter) { sound[l.Failure.Cause]++ })
	for item := range r.scan([]byte{causeKind}, nil) {
		var c store.Cause
		if r.decode(item, &c) == nil && c.Route == r.Route && c.Failure.Class == r.Failure.Class && c.Count > sound[c.Failure.Cause] {
			r.Failure, r.Changed = c.Failure, c.Last
			break
		}
	}
	return err
}

// findMinute takes a span that counts more letters than can be read. Leaving any other could empty it, and hide its letters.
func (r *remains) findMinute(ctx context.Context) error {
	sound := map[uint64]int64{}
	err := r.eachSound(ctx, store.Selection{States: []message.State{r.State}}, func(l *message.Letter) { sound[derive.MinuteOf(l.Changed)]++ })
	prefix := named(spanKind, string(r.State))
	for item := range r.scan(prefix, nil) {
		var span derive.Span
		if minute := binary.BigEndian.Uint64(item.Key()[len(prefix):]); r.decode(item, &span) != nil || span.Count > sound[minute] {
			if derive.MinuteOf(r.Changed) != minute {
				r.Changed = derive.StartOf(minute)
			}
			break
		}
	}
	return err
}
