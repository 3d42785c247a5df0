package pgstore

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// tagged lists the fields that the server can rule letters out by, without knowing their values.
var tagged = []struct {
	name   string
	of     func(*message.Letter) string
	wanted func(*store.Selection) []string
}{
	{"route", func(l *message.Letter) string { return l.Route }, func(s *store.Selection) []string { return s.Routes }},
	{"class", func(l *message.Letter) string { return string(l.Failure.Class) }, func(s *store.Selection) []string { return texts(s.Classes) }},
	{"cause", func(l *message.Letter) string { return l.Failure.Cause }, func(s *store.Selection) []string { return s.Causes }},
	{"tenant", func(l *message.Letter) string { return l.Event.Tenant }, func(s *store.Selection) []string { return s.Tenants }},
	{"type", func(l *message.Letter) string { return l.Event.Type }, func(s *store.Selection) []string { return s.Types }},
	{"schema", func(l *message.Letter) string { return l.Event.SchemaVersion }, func(s *store.Selection) []string { return s.SchemaVersions }},
	{"event", func(l *message.Letter) string { return l.Event.ID }, func(s *store.Selection) []string { return s.EventIDs }},
	{"key", func(l *message.Letter) string { return l.Event.OrderKey }, func(s *store.Selection) []string { return s.OrderKeys }},
}

func texts[S ~string](values []S) (list []string) {
	for _, v := range values {
		list = append(list, string(v))
	}
	return list
}

// indexed has the places in tagged, from 1, of the fields with an index, those with the fewest letters to a value first.
var indexed = []int{7, 8, 4}

// A letter has one tag a field, so it matches if it has as many of the wanted tags as there are fields that want any.
const (
	matches = `($3::bigint IS NULL OR changed >= $3) AND ($4::bigint IS NULL OR changed <= $4)
		AND CASE WHEN $5 = 0 THEN true WHEN tags && $6 THEN (SELECT count(*) FROM unnest(tags) t WHERE t = ANY ($6)) >= $5 END`
	// With an equality on the state, the planner would walk the primary key to its end for a state that has no letters.
	byState = `SELECT l.* FROM unnest($1::text[]) AS wanted (state), LATERAL (
		SELECT id, record, lane FROM outrigger.letters
		WHERE (state, id) > (wanted.state, $2) AND state <= wanted.state AND ` + matches + ` ORDER BY state, id LIMIT $7) l`
	// The states are hidden from the planner, so that it has no other index to prefer.
	byTag = ` UNION ALL SELECT l.* FROM unnest($8::bigint[]) AS wanted (tag), LATERAL (
		SELECT id, record, lane FROM outrigger.letters
		WHERE tags[%d] = wanted.tag AND tags[%[1]d] <> 0 AND state <> 'waiting' AND state || '' = ANY ($9) AND id > $2 AND ` + matches + `
		ORDER BY id LIMIT $7) l`
)

// search is a selection as SQL. Its second argument is the ID to go on after, and its seventh the page's size.
type search struct {
	sql  string
	args []any
}

func (s *Store) searchOf(sel *store.Selection) search {
	var fields int32
	var tags []int64
	for i, field := range tagged {
		fields += int32(min(1, len(field.wanted(sel))))
		tags = append(tags, s.wantedTags(sel, i)...)
	}
	states := slices.DeleteFunc(texts(message.States), func(state string) bool {
		return len(sel.States) > 0 && !slices.Contains(sel.States, message.State(state))
	})
	from, args := byState, []any{states, nil, seconds(sel.Since), seconds(sel.Until), fields, tags, nil}
	// Each value may cost a page of rows.
	const mostValues = 16
	for _, place := range indexed {
		if values := s.wantedTags(sel, place-1); len(values) > 0 && len(values) <= mostValues && !slices.Contains(values, 0) {
			args[0] = slices.DeleteFunc(slices.Clone(states), func(state string) bool { return state != string(message.Waiting) })
			from, args = from+fmt.Sprintf(byTag, place), append(args, values, states)
			break
		}
	}
	return search{"SELECT id, record, NULL::bytea, " + laneOfLetter + " FROM (" + from + ") l ORDER BY id LIMIT $7", args}
}

func (s *Store) wantedTags(sel *store.Selection, field int) (tags []int64) {
	for _, value := range tagged[field].wanted(sel) {
		tags = append(tags, s.tag(tagged[field].name, value))
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

func seconds(t time.Time) pgtype.Int8 { return pgtype.Int8{Int64: t.Unix(), Valid: !t.IsZero()} }

func (s *Store) page(ctx context.Context, q search, after message.ID, limit int) (rows []letterRow, err error) {
	q.args[1], q.args[6] = [16]byte(after), limit
	batch := s.db.statements()
	// The planner cannot know how many letters have a tag. If it guessed few, it would read and sort them all for each page.
	batch.add("SELECT set_config(name, 'off', true) FROM unnest('{enable_bitmapscan,enable_seqscan,jit}'::text[]) name")
	collectLetters(batch.add(q.sql, q.args...), &rows)
	err = batch.send(ctx)
	return rows, err
}

// Letters implements store.Reader.
func (s *Store) Letters(ctx context.Context, sel store.Selection) iter.Seq2[message.Letter, error] {
	return func(yield func(message.Letter, error) bool) {
		q, after := s.searchOf(&sel), sel.After
		matching := func(l message.Letter, err error) bool {
			return s.setAside(err, "letters", cell(after)) || err == nil && !sel.Match(&l) || yield(l, err)
		}
		paged(matching, 2048, func(limit int) ([]letterRow, error) {
			return s.page(ctx, q, after, limit)
		}, func(row *letterRow) (message.Letter, error) {
			after = row.ID.Bytes
			return s.letter(row)
		})
	}
}
