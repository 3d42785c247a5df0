package pgstore

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/derive"
)

const (
	maxWrites = 2000
	maxBytes  = 16 << 20
)

// Commit implements store.Store. After an error, it must be given the same changes again.
//
// It takes one round trip, or two if it must first lock and read lanes, causes or the audit log's head. Large payloads take more.
func (s *Store) Commit(ctx context.Context, changes []store.Change) (int, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	t := s.newTxn(changes)
	s.db.longest.Store(int64(patienceFor(t.recordBytes)))
	err := s.db.transact(ctx, func(conn sender) error { return t.run(ctx, conn) })
	switch {
	case err == nil:
	case codeOf(err) == outOfTurn:
		if t, err = s.recoverUnsure(ctx); err != nil {
			return 0, err
		}
	default:
		if t.batch != nil {
			s.unsure = t
		}
		return 0, err
	}
	s.publish(t)
	return len(t.changes), nil
}

// recoverUnsure returns the commit whose answer was lost, if the database turns out to have it.
func (s *Store) recoverUnsure(ctx context.Context) (*txn, error) {
	var commits int64
	var raw []byte
	// A commit that was cut off is visible before a synchronous standby has it. This is a write, so it waits for the standby.
	q := s.db.statements()
	q.add("SELECT outrigger.enter($1)", s.me)
	one(q.add("UPDATE outrigger.books SET commits = commits WHERE owner = $1 RETURNING commits, share", s.me), &commits, &raw)
	if err := q.send(ctx); err != nil {
		return nil, err
	}
	t := s.unsure
	if t == nil || commits != t.number {
		s.opts.Log.Error("PostgreSQL has lost commits that it had confirmed, as after a restore or a failover to a standby that lagged",
			"confirmed", s.commits, "found", commits)
		s.lease.lose()
		return nil, store.ErrLost
	}
	// An earlier try may be the one that got through, and have met the lanes in another state.
	var err error
	t.share, err = decodeShare(raw)
	t.batch.Log = store.LogHead{}
	return t, err
}

// publish makes a commit visible in this process.
func (s *Store) publish(t *txn) {
	s.commits, s.unsure = t.number, nil
	s.totals.note(t.share, t.others, t.batch.Log)
	c := &s.claims
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range t.ended {
		// Since the commit, someone here may have claimed it again.
		if c.held[e.id].turn == e.turn {
			delete(c.held, e.id)
		}
	}
	maps.Copy(c.held, t.kept)
}

// needs is what a commit must lock and read before it can be worked out.
type needs struct {
	laneIDs, causeIDs map[message.ID]bool
	// written holds the letters that it writes, and events the events that it finishes or stores for the first time.
	written       []message.ID
	events        map[message.ID]bool
	log           bool
	writes, bytes int
	// recordBytes is the part of bytes that goes in the last round trip, however large.
	recordBytes int
}

func (s *Store) newTxn(changes []store.Change) *txn {
	t := &txn{s: s, number: s.commits + 1, laneIDs: map[message.ID]bool{}, causeIDs: map[message.ID]bool{}}
	t.events = make(map[message.ID]bool, min(len(changes), maxWrites))
	n := 0
	for n < len(changes) && t.writes < maxWrites && t.bytes < maxBytes {
		t.survey(&changes[n])
		n++
	}
	t.changes = changes[:n]
	return t
}

func (t *txn) survey(c *store.Change) {
	t.writes += 1 + len(c.Records)
	t.log = t.log || len(c.Log) > 0
	if c.Op != 0 {
		t.written = append(t.written, c.Letter.ID)
		t.surveyLetter(c.Letter)
		t.surveyLetter(t.Claimed(c.Letter.ID))
	}
	switch {
	case c.Op == store.Insert:
		t.events[t.s.eventID(c.Letter.Route, c.Letter.Event.Key)] = true
	case c.Op == 0 && c.Done != nil:
		t.events[t.s.eventID(c.Route, c.Done.Key)] = true
	}
	if c.Done != nil && c.Overtakes {
		t.laneIDs[t.s.laneID(derive.LaneName{Route: c.Route, OrderKey: c.Done.OrderKey})] = true
	}
	if c.Payload != nil {
		t.bytes += int(c.Payload.Size())
	}
	if c.Ahead != nil && c.Ahead.Payload != nil {
		t.bytes += int(c.Ahead.Payload.Size())
	}
	for i := range c.Earlier {
		t.bytes += int(c.Earlier[i].Size())
	}
	for _, r := range c.Records {
		t.bytes, t.recordBytes = t.bytes+len(r.Value), t.recordBytes+len(r.Value)
	}
	for i := range c.With {
		t.survey(&c.With[i])
	}
}

func (t *txn) surveyLetter(l *message.Letter) {
	if derive.InLane(l) {
		t.laneIDs[t.s.laneID(derive.LaneOf(l))] = true
	}
	if l != nil && store.Listed(l.State) {
		t.causeIDs[t.s.causeID(l.Failure.Cause)] = true
	}
}

func (t *txn) run(ctx context.Context, conn sender) error {
	q, trips := t.s.db.statements(), len(t.laneIDs)+len(t.causeIDs) > 0 || t.log || t.sendsAhead()
	if trips {
		q.add("BEGIN")
	}
	q.add("SELECT outrigger.begin_commit($1, $2)", t.s.me, t.number)
	if trips {
		t.addReads(q)
		if err := q.sendOn(ctx, conn); err != nil {
			return err
		}
		q = t.s.db.statements()
	}
	t.workOut()
	// Payloads go before letters, whose deletion takes them along.
	if err := t.addPayloads(ctx, conn, q); err != nil {
		return err
	}
	t.addWrites(q)
	q.bulk = t.recordBytes
	if len(t.written) > 0 {
		// Without the share of whoever stored a letter, taking it away would make the books negative.
		t.others = &reading{}
		t.s.read(q, t.others)
	}
	if trips {
		q.add("COMMIT")
	}
	return q.sendOn(ctx, conn)
}

func (t *txn) addReads(q *statements) {
	var id, survivor pgtype.UUID
	var state, slot []byte
	if len(t.laneIDs) > 0 {
		t.lanes = map[message.ID]laneRead{}
		each(q.add("SELECT * FROM outrigger.read_lanes($1, $2)", columnOf(slices.Collect(maps.Keys(t.laneIDs))), columnOf(t.written)),
			[]any{&id, &state, &survivor, &slot}, func() error {
				lane, err := t.s.damage.decodeLane(id.Bytes, state)
				t.lanes[id.Bytes] = laneRead{lane, survivor.Bytes, slot}
				return err
			})
	}
	if len(t.causeIDs) > 0 {
		t.causes = map[message.ID]store.Cause{}
		each(q.add("SELECT * FROM outrigger.read_causes($1)", columnOf(slices.Collect(maps.Keys(t.causeIDs)))), []any{&id, &state}, func() error {
			var c store.Cause
			// Totals for people to read must not stop every commit, so damaged ones start again.
			if !t.s.setAside(t.s.sealer.decode(state, &c), "causes", id) {
				t.causes[id.Bytes] = c
			}
			return nil
		})
	}
	if t.log {
		readHead(q, "FOR UPDATE", &t.head)
	}
}
