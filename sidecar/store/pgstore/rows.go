package pgstore

import (
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/derive"
)

// rows holds the last write to each row of a commit. They go to the server as one array a column.
type rows struct {
	ledger   map[message.ID]entry
	payloads map[payloadName]*message.Message
	unstaged []message.ID
	due      map[dueName]dueRow
	lanes    map[message.ID]*derive.Lane
	causes   map[message.ID]*store.Cause
	records  map[string]store.Record
	log      []store.LogEntry
}

type entry struct {
	bodyHash uint64
	letter   message.ID
	until    time.Time
}

type payloadName struct {
	letter   message.ID
	revision int
}

type dueName struct{ route, slot string }

// dueRow is zero for one to delete.
type dueRow struct{ letter, lane message.ID }

func newRows(changes int) rows {
	return rows{
		ledger: make(map[message.ID]entry, changes), payloads: map[payloadName]*message.Message{}, due: map[dueName]dueRow{},
		lanes: map[message.ID]*derive.Lane{}, causes: map[message.ID]*store.Cause{}, records: map[string]store.Record{},
	}
}

func (t *txn) addWrites(q *statements) {
	for _, add := range []func(*statements){t.addLetters, t.addDue, t.addLanes, t.addCauses, t.addRecords, t.addLog, t.addClaims} {
		add(q)
	}
	var events, letters column
	var hashes []int64
	var ends pgtype.FlatArray[pgtype.Timestamptz]
	for id, e := range t.rows.ledger {
		events, letters = append(events, cell(id)), append(letters, cell(e.letter))
		hashes, ends = append(hashes, int64(t.s.sealer.mask(id, e.bodyHash))), append(ends, expiry(e.until))
	}
	ended, turns := columnsOf(t.ended)
	q.add("SELECT outrigger.end_commit($1, $2, $3, $4, $5, $6, $7, $8, $9)",
		t.s.me, t.number, store.Encode(&t.share), events, hashes, ends, letters, ended, turns)
}

func (t *txn) addLetters(q *statements) {
	n := len(t.batch.Letters)
	if n == 0 {
		return
	}
	var (
		ids, lanes              = make(column, n), make(column, n)
		routes, states, classes = make([]string, n), make([]string, n), make(pgtype.FlatArray[pgtype.Text], n)
		changed, members, tags  = make([]int64, n), make([]bool, n), make([]int64, n*len(tagged))
		slots, records, stories = make([][]byte, n), make([][]byte, n), make([][]byte, n)
	)
	for id, l := range t.batch.Letters {
		n--
		if ids[n] = cell(id); l == nil {
			continue
		}
		routes[n], states[n], changed[n] = l.Route, string(l.State), l.Changed.Unix()
		if classes[n].Valid = l.State.Unresolved(); l.State.Failed() {
			classes[n].String = string(l.Failure.Class)
		}
		for i, field := range tagged {
			tags[n*len(tagged)+i] = t.s.tag(field.name, field.of(l))
		}
		if derive.InLane(l) {
			lanes[n], members[n] = cell(t.s.laneID(derive.LaneOf(l))), l.HoldsKey
		}
		if slots[n], records[n] = derive.SlotOf(l), t.s.sealer.encode(l); !l.Story.IsZero() {
			stories[n] = t.s.sealer.encode(&l.Story)
		}
	}
	q.add("SELECT outrigger.write_letters($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)",
		ids, changed, routes, states, classes, tags, lanes, members, slots, records, stories)
}

func (t *txn) addDue(q *statements) {
	var routes []string
	var slots [][]byte
	var letters, lanes column
	for name, row := range t.rows.due {
		routes, slots = append(routes, name.route), append(slots, []byte(name.slot))
		letters, lanes = append(letters, cell(row.letter)), append(lanes, cell(row.lane))
	}
	if len(routes) > 0 {
		q.add("SELECT outrigger.write_due($1, $2, $3, $4)", routes, slots, letters, lanes)
	}
}

func (t *txn) addLanes(q *statements) { addLanes(q, t.rows.lanes) }

func addLanes(q *statements, lanes map[message.ID]*derive.Lane) {
	var ids column
	var held []bool
	var states [][]byte
	for id, l := range lanes {
		var state []byte
		if !l.Empty() {
			state = store.Encode(l)
		}
		ids, held, states = append(ids, cell(id)), append(held, l.Members > 0), append(states, state)
	}
	if len(ids) > 0 {
		q.add("SELECT outrigger.write_lanes($1, $2, $3)", ids, held, states)
	}
}

func (t *txn) addCauses(q *statements) {
	var ids column
	var states [][]byte
	for id, c := range t.rows.causes {
		var state []byte
		if c.Count > 0 {
			state = t.s.sealer.encode(c)
		}
		ids, states = append(ids, cell(id)), append(states, state)
	}
	if len(ids) > 0 {
		q.add("SELECT outrigger.write_causes($1, $2)", ids, states)
	}
}

func (t *txn) addRecords(q *statements) {
	var keys, values [][]byte
	var ends pgtype.FlatArray[pgtype.Timestamptz]
	for key, r := range t.rows.records {
		keys, ends, values = append(keys, []byte(key)), append(ends, expiry(r.Expires)), append(values, t.s.sealer.seal(r.Value))
	}
	if len(keys) > 0 {
		q.add("SELECT outrigger.write_records($1, $2, $3)", keys, ends, values)
	}
}

func (t *txn) addLog(q *statements) {
	var seqs []int64
	var entries [][]byte
	for _, e := range t.rows.log {
		seqs, entries = append(seqs, int64(e.Head.Seq)), append(entries, t.s.sealer.encode(&e))
	}
	if len(seqs) > 0 {
		q.add("SELECT outrigger.write_log($1, $2, $3)", seqs, entries, t.batch.Log.Hash[:])
	}
}

// addClaims claims the letters that are stored while they are in flight.
func (t *txn) addClaims(q *statements) {
	var ids, lanes column
	for id, c := range t.kept {
		var lane message.ID
		if c.keyed {
			lane = t.s.laneID(derive.LaneOf(c.letter))
		}
		if c.turn == -t.number {
			ids, lanes = append(ids, cell(id)), append(lanes, cell(lane))
		}
	}
	if len(ids) > 0 {
		q.add("INSERT INTO outrigger.claims (id, lane, owner, turn) SELECT *, $3, $4 FROM unnest($1::uuid[], $2::uuid[])", ids, lanes, t.s.me, -t.number)
	}
}
