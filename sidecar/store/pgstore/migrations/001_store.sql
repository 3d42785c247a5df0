-- Values are CBOR with a checksum, and are encrypted if there is a key. The other columns only find them.
-- The small tables that change all the time are vacuumed by upkeep.go, since autovacuum comes once a minute.

CREATE TABLE outrigger.meta (
	key_check bytea,
	log_seq   bigint NOT NULL DEFAULT 0,
	log_hash  bytea
);
INSERT INTO outrigger.meta DEFAULT VALUES;

CREATE TABLE outrigger.replicas (
	id        int GENERATED ALWAYS AS IDENTITY (CYCLE) PRIMARY KEY,
	name      text NOT NULL,
	lease     interval NOT NULL,
	lease_end timestamptz NOT NULL
);

-- Each replica adds up its own share, so that no two wait for one row. Owner 0 has the shares of those that are gone.
CREATE TABLE outrigger.books (
	owner   int PRIMARY KEY,
	commits bigint NOT NULL DEFAULT 0,
	share   bytea,
	-- When a replica last had its lease ended for it. Only owner 0 has one.
	crashed timestamptz
) WITH (fillfactor = 20);
INSERT INTO outrigger.books (owner) VALUES (0);

-- A claim is on an event, a letter or a named lock. A replica holds an order key while any of its claims names it.
-- turn tells a claim from an earlier one on the same thing, so that a late release cannot end it.
CREATE TABLE outrigger.claims (
	id     uuid PRIMARY KEY,
	turn   bigint NOT NULL,
	owner  int NOT NULL,
	queued bool NOT NULL DEFAULT false,
	lane   uuid
) WITH (vacuum_truncate = false);
CREATE INDEX ON outrigger.claims (lane) WHERE lane IS NOT NULL;

-- An event that has a letter never expires.
CREATE TABLE outrigger.ledger (
	id        uuid PRIMARY KEY,
	body_hash bigint NOT NULL,
	expires   timestamptz,
	letter    uuid
) WITH (autovacuum_vacuum_scale_factor = 0.05, vacuum_truncate = false);
CREATE INDEX ON outrigger.ledger (expires) WHERE expires IS NOT NULL;

CREATE TABLE outrigger.letters (
	id      uuid PRIMARY KEY,
	changed bigint NOT NULL,
	route   text COLLATE "C" NOT NULL,
	state   text COLLATE "C" NOT NULL,
	-- The class of a failed letter, '' for a waiting one, and NULL for one that is finished.
	class   text COLLATE "C",
	-- Hashes of the other fields that a selection can name.
	tags    bigint[] NOT NULL,
	lane    uuid,
	member  bool NOT NULL,
	slot    bytea,
	record  bytea NOT NULL,
	story   bytea
) WITH (autovacuum_vacuum_scale_factor = 0.05);
CREATE INDEX ON outrigger.letters (state, id);
CREATE INDEX ON outrigger.letters (route, class, id) WHERE class IS NOT NULL;
CREATE INDEX ON outrigger.letters (lane, id) WHERE member;
CREATE INDEX ON outrigger.letters (changed);
-- For selections by tenant, event ID and order key. Waiting letters are left out, so that a retry writes none of these.
CREATE INDEX ON outrigger.letters ((tags[4]), id) WHERE state <> 'waiting' AND tags[4] <> 0;
CREATE INDEX ON outrigger.letters ((tags[7]), id) WHERE state <> 'waiting' AND tags[7] <> 0;
CREATE INDEX ON outrigger.letters ((tags[8]), id) WHERE state <> 'waiting' AND tags[8] <> 0;

-- A large payload is cut into chunks, of which the last is always short.
CREATE TABLE outrigger.payloads (
	letter   uuid,
	revision int,
	chunk    int,
	message  bytea NOT NULL,
	PRIMARY KEY (letter, revision, chunk)
);

-- The waiting letters that are first on their key.
CREATE TABLE outrigger.due (
	route text COLLATE "C",
	slot  bytea,
	id    uuid NOT NULL,
	lane  uuid,
	PRIMARY KEY (route, slot)
) WITH (vacuum_truncate = false);

CREATE TABLE outrigger.lanes (
	id    uuid PRIMARY KEY,
	held  bool NOT NULL,
	state bytea NOT NULL
) WITH (fillfactor = 70);

CREATE TABLE outrigger.causes (
	id    uuid PRIMARY KEY,
	state bytea NOT NULL
) WITH (fillfactor = 50);

-- A key is the table's name, a zero byte and the key within that table, which record_keys.go may encipher.
CREATE TABLE outrigger.records (
	key     bytea PRIMARY KEY,
	expires timestamptz,
	value   bytea NOT NULL
) WITH (fillfactor = 80, autovacuum_vacuum_scale_factor = 0.05);
CREATE INDEX ON outrigger.records (expires) WHERE expires IS NOT NULL;

CREATE TABLE outrigger.audit (
	seq   bigint PRIMARY KEY,
	entry bytea NOT NULL
);

CREATE TABLE outrigger.rates (
	name      text PRIMARY KEY,
	last_turn timestamptz NOT NULL
) WITH (fillfactor = 20);

-- The work is done in functions, since they keep their plans even behind a pooler that allows no prepared statements.
-- Advisory locks are named by a table's OID, which keeps two stores in one database apart. All last one transaction,
-- and are taken in this order: the replica, a route's due index, lanes, causes, and then the row of meta.

-- enter begins every write. It refuses a replica whose lease was ended, and keeps that from happening meanwhile.
CREATE FUNCTION outrigger.enter(me int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	PERFORM pg_advisory_xact_lock_shared('outrigger.replicas'::regclass::oid::int, me);
	IF NOT EXISTS (SELECT FROM outrigger.replicas WHERE id = me) THEN
		RAISE 'replica % has no lease', me USING ERRCODE = 'OR001';
	END IF;
	IF current_setting('synchronous_commit') = 'off' THEN
		PERFORM set_config('synchronous_commit', 'on', true);
	END IF;
END $$;

-- lock_all shares a few locks among all IDs, so that the server's lock table cannot fill.
CREATE FUNCTION outrigger.lock_all(kind regclass, ids uuid[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	PERFORM pg_advisory_xact_lock(kind::oid::int, bucket)
	FROM (SELECT DISTINCT uuid_hash(id) & 1023 AS bucket FROM unnest(ids) id WHERE id IS NOT NULL ORDER BY 1) buckets;
END $$;

-- evict ends a replica's lease and its claims. Another's must have run out, and any transaction that it froze in is ended.
CREATE FUNCTION outrigger.evict(who int, own bool) RETURNS bool LANGUAGE plpgsql AS $$
DECLARE
	kind oid := 'outrigger.replicas'::regclass::oid;
BEGIN
	IF NOT own THEN
		PERFORM pg_terminate_backend(l.pid) FROM pg_locks l JOIN pg_stat_activity a USING (pid)
		WHERE l.locktype = 'advisory' AND l.classid = kind AND l.objid = who::oid AND l.objsubid = 2 AND l.granted
			AND l.mode = 'ShareLock' AND a.datname = current_database() AND pg_has_role(a.usesysid, 'USAGE')
			AND EXISTS (SELECT FROM outrigger.replicas WHERE id = who AND lease_end < clock_timestamp());
	END IF;
	PERFORM set_config('lock_timeout', '2s', true);
	PERFORM pg_advisory_xact_lock(kind::int, who);
	DELETE FROM outrigger.replicas WHERE id = who AND (own OR lease_end < clock_timestamp());
	IF NOT FOUND THEN
		RETURN false;
	END IF;
	DELETE FROM outrigger.claims WHERE owner = who;
	IF NOT own THEN
		UPDATE outrigger.books SET crashed = clock_timestamp() WHERE owner = 0;
	END IF;
	RETURN true;
END $$;

-- lookup returns a row for each event that was seen, and for each lane that has letters.
CREATE FUNCTION outrigger.lookup(events uuid[], keys uuid[])
RETURNS TABLE (fact text, id uuid, body_hash bigint, letter uuid, lane bytea) LANGUAGE plpgsql AS $$
BEGIN
	RETURN QUERY SELECT 'seen', e.id, e.body_hash, e.letter, NULL::bytea FROM outrigger.ledger e
	WHERE e.id = ANY (events) AND (e.expires IS NULL OR e.expires > now());
	IF keys IS NOT NULL THEN
		RETURN QUERY SELECT 'lane', l.id, NULL::bigint, NULL::uuid, l.state FROM outrigger.lanes l WHERE l.id = ANY (keys);
	END IF;
END $$;

-- admit claims events, which are sorted and distinct. To lookup's rows it adds the events that are claimed already,
-- and the keys that other replicas hold. keys is NULL, or has each event's.
CREATE FUNCTION outrigger.admit(me int, my_turn bigint, events uuid[], keys uuid[])
RETURNS TABLE (fact text, id uuid, body_hash bigint, letter uuid, lane bytea) LANGUAGE plpgsql AS $$
DECLARE
	taken uuid[];
	held  uuid[];
	got   uuid[];
BEGIN
	PERFORM outrigger.enter(me);
	IF keys IS NOT NULL THEN
		PERFORM outrigger.lock_all('outrigger.lanes', keys);
		taken := ARRAY(SELECT DISTINCT c.lane FROM outrigger.claims c WHERE c.lane = ANY (keys) AND c.owner <> me);
		held := taken || ARRAY(SELECT l.id FROM outrigger.lanes l WHERE l.id = ANY (keys) AND l.held);
		RETURN QUERY SELECT 'taken', k, NULL::bigint, NULL::uuid, NULL::bytea FROM unnest(taken) k;
	END IF;
	WITH claimed AS (
		INSERT INTO outrigger.claims AS c (id, turn, owner, lane)
		SELECT e, my_turn, me, CASE WHEN k <> ALL (held) THEN k END FROM unnest(events, keys) AS u (e, k)
		ON CONFLICT DO NOTHING RETURNING c.id
	) SELECT coalesce(array_agg(claimed.id), '{}') INTO got FROM claimed;

	-- The ledger is read after the claim: whoever had the event before entered it in the commit that let it go.
	RETURN QUERY WITH known AS (SELECT * FROM outrigger.lookup(events, keys)), needless AS (
		DELETE FROM outrigger.claims c WHERE c.owner = me AND c.turn = my_turn
			AND c.id = ANY (ARRAY(SELECT known.id FROM known WHERE known.fact = 'seen'))
	) SELECT * FROM known;
	IF cardinality(got) < cardinality(events) THEN
		RETURN QUERY SELECT 'busy', e, NULL::bigint, NULL::uuid, NULL::bytea
		FROM (SELECT unnest(events) EXCEPT SELECT unnest(got)) busy (e);
	END IF;
END $$;

-- claim_due claims up to n letters from a stretch of the due index, each with its key.
CREATE FUNCTION outrigger.claim_due(me int, my_turn bigint, of_route text, first bytea, last bytea, n int)
RETURNS TABLE (id uuid, record bytea, story bytea, lane bytea) LANGUAGE plpgsql AS $$
DECLARE
	slots bytea[];
	keys  uuid[];
	got   uuid[];
BEGIN
	IF NOT EXISTS (SELECT FROM outrigger.due d WHERE d.route = of_route AND d.slot BETWEEN first AND last) THEN
		RETURN;
	END IF;
	PERFORM outrigger.enter(me);
	PERFORM pg_advisory_xact_lock('outrigger.due'::regclass::oid::int, hashtext(of_route));
	SELECT array_agg(free.slot), array_agg(free.lane) INTO slots, keys FROM (
		SELECT d.slot, d.lane FROM outrigger.due d
		WHERE d.route = of_route AND d.slot BETWEEN first AND last
			AND (SELECT true FROM outrigger.claims c WHERE c.id = d.id) IS NULL
			AND (SELECT true FROM outrigger.claims c WHERE c.lane = d.lane AND c.owner <> me LIMIT 1) IS NULL
		ORDER BY d.slot LIMIT n
	) free;
	PERFORM outrigger.lock_all('outrigger.lanes', keys);
	WITH claimed AS (
		INSERT INTO outrigger.claims AS mine (id, turn, owner, lane)
		SELECT d.id, my_turn, me, d.lane FROM outrigger.due d
		WHERE d.route = of_route AND d.slot = ANY (slots)
			AND (SELECT true FROM outrigger.claims c WHERE c.lane = d.lane AND c.owner <> me LIMIT 1) IS NULL
		ORDER BY d.id ON CONFLICT DO NOTHING RETURNING mine.id
	) SELECT array_agg(claimed.id) INTO got FROM claimed;

	-- Another replica may have claimed, written and released a letter meanwhile.
	RETURN QUERY WITH still AS (
		SELECT d.id, d.slot FROM outrigger.due d WHERE d.route = of_route AND d.slot = ANY (slots) AND d.id = ANY (got)
	), needless AS (
		DELETE FROM outrigger.claims c WHERE c.id = ANY (ARRAY(SELECT unnest(got) EXCEPT SELECT still.id FROM still))
	) SELECT l.id, l.record, l.story, (SELECT k.state FROM outrigger.lanes k WHERE k.id = l.lane)
	FROM still JOIN outrigger.letters l USING (id) ORDER BY still.slot;
END $$;

-- claim_letters claims letters without their keys. One that is claimed already has a row with no record.
CREATE FUNCTION outrigger.claim_letters(me int, my_turn bigint, ids uuid[])
RETURNS TABLE (id uuid, record bytea, story bytea, lane bytea) LANGUAGE plpgsql AS $$
DECLARE
	got uuid[];
BEGIN
	PERFORM outrigger.enter(me);
	WITH claimed AS (
		INSERT INTO outrigger.claims AS c (id, turn, owner)
		SELECT l.id, my_turn, me FROM outrigger.letters l WHERE l.id = ANY (ids) ORDER BY l.id
		ON CONFLICT DO NOTHING RETURNING c.id
	) SELECT coalesce(array_agg(claimed.id), '{}') INTO got FROM claimed;
	DELETE FROM outrigger.claims c WHERE c.id = ANY (got) AND NOT EXISTS (SELECT FROM outrigger.letters l WHERE l.id = c.id);
	RETURN QUERY SELECT l.id, CASE WHEN l.id = ANY (got) THEN l.record END, l.story, (SELECT k.state FROM outrigger.lanes k WHERE k.id = l.lane)
	FROM outrigger.letters l WHERE l.id = ANY (ids);
END $$;

-- take_key adds a key to a claim. While another replica holds it, the claim is queued, which keeps newcomers out.
CREATE FUNCTION outrigger.take_key(me int, claim uuid, key uuid) RETURNS bool LANGUAGE plpgsql AS $$
DECLARE
	taken bool;
BEGIN
	PERFORM outrigger.enter(me);
	PERFORM outrigger.lock_all('outrigger.lanes', ARRAY[key]);
	taken := EXISTS (SELECT FROM outrigger.claims WHERE lane = key AND owner <> me AND NOT queued);
	UPDATE outrigger.claims SET lane = key, queued = taken WHERE id = claim AND owner = me AND (lane IS NULL OR queued <> taken);
	RETURN NOT taken;
END $$;

CREATE FUNCTION outrigger.claim_all(me int, my_turn bigint, ids uuid[]) RETURNS bool LANGUAGE plpgsql AS $$
BEGIN
	PERFORM outrigger.enter(me);
	INSERT INTO outrigger.claims (id, turn, owner) SELECT unnest(ids), my_turn, me ON CONFLICT DO NOTHING;
	IF NOT EXISTS (SELECT FROM unnest(ids) AS u (id)
		WHERE (SELECT c.owner = me AND c.turn = my_turn FROM outrigger.claims c WHERE c.id = u.id) IS NOT TRUE)
	THEN
		RETURN true;
	END IF;
	DELETE FROM outrigger.claims WHERE id = ANY (ids) AND owner = me AND turn = my_turn;
	RETURN false;
END $$;

CREATE FUNCTION outrigger.release(me int, ids uuid[], turns bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	DELETE FROM outrigger.claims c USING unnest(ids, turns) AS u (id, turn) WHERE c.id = u.id AND c.turn = u.turn AND c.owner = me;
END $$;

-- take_turns reserves up to n turns of a rate, none further off than horizon, and says how long it is until the first.
CREATE FUNCTION outrigger.take_turns(me int, rate text, every interval, n int, horizon interval, OUT wait interval, OUT turns int)
LANGUAGE plpgsql AS $$
DECLARE
	last timestamptz;
	at   timestamptz;
BEGIN
	PERFORM outrigger.enter(me);
	-- Losing this in a crash of the server costs less than the crash itself takes.
	PERFORM set_config('synchronous_commit', 'off', true);
	INSERT INTO outrigger.rates VALUES (rate, 'epoch') ON CONFLICT DO NOTHING;
	SELECT last_turn INTO last FROM outrigger.rates WHERE name = rate FOR UPDATE;
	at := clock_timestamp();
	wait := make_interval(secs => greatest(0, extract(epoch FROM least(last, at + horizon) + every - at)));
	turns := greatest(0, least(n, 1 + floor(extract(epoch FROM horizon - wait) / extract(epoch FROM every))));
	IF turns > 0 THEN
		UPDATE outrigger.rates SET last_turn = at + wait + every * (turns - 1) WHERE name = rate;
	END IF;
END $$;

-- begin_commit numbers a replica's commits, so that one whose answer was lost cannot be made twice.
CREATE FUNCTION outrigger.begin_commit(me int, number bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	PERFORM outrigger.enter(me);
	PERFORM FROM outrigger.books WHERE owner = me AND commits = number - 1 FOR UPDATE;
	IF NOT FOUND THEN
		RAISE 'commit % of replica % is out of turn', number, me USING ERRCODE = 'OR002';
	END IF;
END $$;

-- read_lanes locks lanes, and returns each with its oldest member that the commit does not write.
CREATE FUNCTION outrigger.read_lanes(keys uuid[], written uuid[])
RETURNS TABLE (id uuid, state bytea, survivor uuid, slot bytea) LANGUAGE plpgsql AS $$
BEGIN
	PERFORM outrigger.lock_all('outrigger.lanes', keys);
	RETURN QUERY SELECT k.id, k.state, m.id, m.slot FROM outrigger.lanes k LEFT JOIN LATERAL (
		SELECT l.id, l.slot FROM outrigger.letters l WHERE l.lane = k.id AND l.member AND l.id <> ALL (written) ORDER BY l.lane, l.id LIMIT 1
	) m ON true WHERE k.id = ANY (keys);
END $$;

CREATE FUNCTION outrigger.read_causes(ids uuid[]) RETURNS SETOF outrigger.causes LANGUAGE plpgsql AS $$
BEGIN
	PERFORM outrigger.lock_all('outrigger.causes', ids);
	RETURN QUERY SELECT * FROM outrigger.causes WHERE id = ANY (ids);
END $$;

-- In the functions that write, a row without its value is one to delete.
CREATE FUNCTION outrigger.write_letters(ids uuid[], changes bigint[], routes text[], states text[], classes text[], all_tags bigint[],
	keys uuid[], members bool[], slots bytea[], records bytea[], stories bytea[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	width int := cardinality(all_tags) / cardinality(ids);
	gone  uuid[] := ARRAY(SELECT id FROM unnest(ids, records) AS u (id, record) WHERE record IS NULL);
BEGIN
	DELETE FROM outrigger.letters WHERE id = ANY (gone);
	DELETE FROM outrigger.payloads WHERE letter = ANY (gone);
	INSERT INTO outrigger.letters AS l
	SELECT id, changed, route, state, class, all_tags[(n - 1) * width + 1 : n * width], lane, member, slot, record, story
	FROM unnest(ids, changes, routes, states, classes, keys, members, slots, records, stories)
		WITH ORDINALITY AS u (id, changed, route, state, class, lane, member, slot, record, story, n)
	WHERE record IS NOT NULL
	ON CONFLICT (id) DO UPDATE SET changed = excluded.changed, state = excluded.state, class = excluded.class, tags = excluded.tags,
		lane = excluded.lane, member = excluded.member, slot = excluded.slot, record = excluded.record, story = coalesce(excluded.story, l.story);
END $$;

CREATE FUNCTION outrigger.write_payloads(letters uuid[], revisions int[], chunks int[], messages bytea[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	INSERT INTO outrigger.payloads SELECT * FROM unnest(letters, revisions, chunks, messages)
	ON CONFLICT (letter, revision, chunk) DO UPDATE SET message = excluded.message;
END $$;

CREATE FUNCTION outrigger.write_due(routes text[], slots bytea[], ids uuid[], keys uuid[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	DELETE FROM outrigger.due d USING unnest(routes, slots, ids) AS u (route, slot, id) WHERE u.id IS NULL AND d.route = u.route AND d.slot = u.slot;
	INSERT INTO outrigger.due SELECT * FROM unnest(routes, slots, ids, keys) AS u (route, slot, id, lane) WHERE id IS NOT NULL
	ON CONFLICT (route, slot) DO UPDATE SET lane = excluded.lane WHERE due.lane IS DISTINCT FROM excluded.lane;
END $$;

CREATE FUNCTION outrigger.write_lanes(ids uuid[], holds bool[], states bytea[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	DELETE FROM outrigger.lanes l USING unnest(ids, states) AS u (id, state) WHERE u.state IS NULL AND l.id = u.id;
	INSERT INTO outrigger.lanes SELECT * FROM unnest(ids, holds, states) AS u (id, held, state) WHERE state IS NOT NULL
	ON CONFLICT (id) DO UPDATE SET held = excluded.held, state = excluded.state;
END $$;

CREATE FUNCTION outrigger.write_causes(ids uuid[], states bytea[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	DELETE FROM outrigger.causes c USING unnest(ids, states) AS u (id, state) WHERE u.state IS NULL AND c.id = u.id;
	INSERT INTO outrigger.causes SELECT * FROM unnest(ids, states) AS u (id, state) WHERE state IS NOT NULL
	ON CONFLICT (id) DO UPDATE SET state = excluded.state;
END $$;

CREATE FUNCTION outrigger.write_records(keys bytea[], ends timestamptz[], contents bytea[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	INSERT INTO outrigger.records SELECT * FROM unnest(keys, ends, contents) AS u (key, expires, value) WHERE value IS NOT NULL ORDER BY key
	ON CONFLICT (key) DO UPDATE SET expires = excluded.expires, value = excluded.value;
	DELETE FROM outrigger.records r USING unnest(keys, contents) AS u (key, value) WHERE u.value IS NULL AND r.key = u.key;
END $$;

CREATE FUNCTION outrigger.write_log(seqs bigint[], entries bytea[], head bytea) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	INSERT INTO outrigger.audit SELECT * FROM unnest(seqs, entries);
	UPDATE outrigger.meta SET log_seq = seqs[cardinality(seqs)], log_hash = head;
END $$;

-- end_commit is all that a healthy message needs: its entry in the ledger, the books and the end of its claim.
CREATE FUNCTION outrigger.end_commit(me int, number bigint, my_share bytea,
	events uuid[], hashes bigint[], ends timestamptz[], letters uuid[], released uuid[], turns bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	INSERT INTO outrigger.ledger SELECT * FROM unnest(events, hashes, ends, letters)
	ON CONFLICT (id) DO UPDATE SET body_hash = excluded.body_hash, expires = excluded.expires, letter = excluded.letter;
	UPDATE outrigger.books SET commits = number, share = my_share WHERE owner = me;
	PERFORM outrigger.release(me, released, turns);
END $$;

-- These tables go from empty to large and back in seconds, so no plan may depend on their statistics.
DO $$
DECLARE
	f regprocedure;
BEGIN
	FOR f IN SELECT oid FROM pg_proc WHERE pronamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'outrigger.meta'::regclass)
		AND proname IN ('lookup', 'admit', 'claim_due', 'claim_letters', 'take_key', 'claim_all', 'release', 'read_lanes', 'read_causes',
			'write_letters', 'write_due', 'write_lanes', 'write_causes', 'write_records', 'end_commit')
	LOOP
		EXECUTE format('ALTER FUNCTION %s SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off '
			'SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off', f);
	END LOOP;
END $$;
