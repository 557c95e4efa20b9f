-- Claims that ask for the same thing stand in one line, and each wanted item is a numbered seat in the flush.
CREATE TYPE claim_line AS (
    queue_ids int[],
    strategy claim_strategy,
    reference text,
    reference_prefix text,
    seats_before int,
    seats int
);

CREATE TYPE claimed_item AS (
    seat int,
    id bigint,
    queue_id int,
    token bytea,
    key uuid,
    reference text,
    data bytea,
    checkpoint bytea,
    retry_number smallint,
    seconds int,
    timeout_seconds int
);

-- For lines over several queues: whose turn it is, and how much of its work is not counted against it.
CREATE TABLE claim_turns (
    line uuid NOT NULL,  -- A hash of its queues' ids.
    queue_id int NOT NULL,
    served bigint NOT NULL DEFAULT 0,
    forgiven_seconds float8,
    counted_seconds float8,
    mean_seconds float8,
    PRIMARY KEY (line, queue_id)
);

-- While an old snapshot (a backup, a long report) lives, claimed rows cannot be cleaned out of the ready line's index,
-- and each claim would step over them all. Claims then resume from a bookmark. That can pass over an item, so the
-- bookmark is dropped every second, and a claim that it leaves short starts again from the front.
CREATE TABLE line_bookmarks (
    queue_id int PRIMARY KEY,
    rank smallint NOT NULL,
    due timestamptz NOT NULL,
    item_id bigint NOT NULL,
    set_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    moved_at timestamptz NOT NULL DEFAULT clock_timestamp()
);

-- Takes from a queue's ready line after a place, passing over rows that another claim has locked.
CREATE FUNCTION take_after(
    queue int, wanted int, INOUT at_rank smallint, INOUT at_due timestamptz, INOUT at_id bigint, OUT ids bigint[]
) LANGUAGE plpgsql AS $$
BEGIN
    WITH taken AS (
        DELETE FROM waiting WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM waiting
            WHERE queue_id = queue AND state = 'ready' AND (rank, due, item_id) > (at_rank, at_due, at_id)
            ORDER BY rank, due, item_id LIMIT wanted FOR UPDATE SKIP LOCKED
        ))
        RETURNING item_id, rank, due
    )
    SELECT array_agg(item_id), (array_agg(rank))[count(*)], (array_agg(due))[count(*)] INTO ids, at_rank, at_due
    FROM (SELECT * FROM taken ORDER BY rank, due, item_id) AS in_order;
    at_id := ids[cardinality(ids)];
END $$;

CREATE FUNCTION cleanup_is_held_back() RETURNS boolean LANGUAGE sql
RETURN EXISTS (SELECT FROM pg_stat_get_activity(NULL) WHERE greatest(age(backend_xmin), age(backend_xid)) > 200)
    OR EXISTS (SELECT FROM pg_replication_slots WHERE age(xmin) > 200);

CREATE FUNCTION take_front(queue int, wanted int) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    started timestamptz := clock_timestamp();
    took record := take_after(queue, wanted, -1::smallint, '-infinity', 0);
BEGIN
    IF clock_timestamp() - started > interval '1 ms' + wanted * interval '0.01 ms' AND took.ids IS NOT NULL THEN
        IF cleanup_is_held_back() THEN
            INSERT INTO line_bookmarks SELECT queue, took.at_rank, took.at_due, took.at_id
            WHERE NOT EXISTS (SELECT FROM line_bookmarks WHERE queue_id = queue) ON CONFLICT DO NOTHING;
        END IF;
    END IF;
    RETURN took.ids;
END $$;

CREATE FUNCTION take_from_bookmark(queue int, wanted int) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    mark line_bookmarks := (SELECT b FROM line_bookmarks b WHERE queue_id = queue);
    may_change boolean := false;
    took record;
BEGIN
    IF mark.moved_at < now() - interval '50 ms' THEN
        PERFORM FROM line_bookmarks WHERE queue_id = queue FOR UPDATE SKIP LOCKED;
        may_change := FOUND;
    END IF;
    IF may_change AND mark.set_at < now() - interval '0.9 seconds' THEN
        DELETE FROM line_bookmarks WHERE queue_id = queue;
        RETURN take_front(queue, wanted);
    END IF;
    took := take_after(queue, wanted, mark.rank, mark.due, mark.item_id);
    IF coalesce(cardinality(took.ids), 0) < wanted THEN
        RETURN took.ids || take_front(queue, wanted - coalesce(cardinality(took.ids), 0));
    END IF;
    IF may_change THEN
        UPDATE line_bookmarks SET rank = took.at_rank, due = took.at_due, item_id = took.at_id, moved_at = now()
        WHERE queue_id = queue;
    END IF;
    RETURN took.ids;
END $$;

-- Looks at the front of a ready line, or at the part of it that has a reference, without locking.
CREATE FUNCTION peek_ready(queue int, line claim_line, wanted int, tried bigint[]) RETURNS SETOF waiting STABLE
LANGUAGE plpgsql AS $$
DECLARE
    named bigint[];
BEGIN
    IF line.reference IS NULL AND line.reference_prefix IS NULL THEN
        RETURN QUERY SELECT * FROM waiting WHERE queue_id = queue AND state = 'ready' AND item_id <> ALL(tried)
            ORDER BY rank, due, item_id LIMIT wanted;
        RETURN;
    END IF;
    -- No join is left to the planner: with stale statistics, it reads the whole queue for each waiting item.
    EXECUTE $query$
        SELECT ARRAY(
            SELECT id FROM items WHERE queue_id = $1 AND reference >= coalesce($2, $3)
                AND ($2 IS NULL OR reference <= $2) AND ($3 IS NULL OR starts_with(reference, $3))
            ORDER BY reference LIMIT 1001
        )
    $query$ INTO named USING queue, line.reference, line.reference_prefix;
    IF cardinality(named) <= 1000 THEN
        RETURN QUERY SELECT w.* FROM unnest(named) AS id,
            LATERAL (SELECT * FROM waiting WHERE (queue_id, item_id) = (queue, id) OFFSET 0) AS w
        WHERE w.state = 'ready' AND w.item_id <> ALL(tried) ORDER BY w.rank, w.due, w.item_id LIMIT wanted;
    ELSE
        RETURN QUERY SELECT * FROM (
            SELECT * FROM waiting WHERE queue_id = queue AND state = 'ready' ORDER BY rank, due, item_id OFFSET 0
        ) AS w
        WHERE item_id <> ALL(tried) AND (
            SELECT reference = coalesce(line.reference, reference)
                AND starts_with(reference, coalesce(line.reference_prefix, ''))
            FROM items WHERE id = w.item_id
        ) ORDER BY rank, due, item_id LIMIT wanted;
    END IF;
END $$;

-- Brings each queue's counted working time up to date. An idle queue banks no credit, and no lead lasts over an hour.
CREATE FUNCTION weigh_work(line_key uuid) RETURNS void LANGUAGE plpgsql SET enable_seqscan = on AS $$
BEGIN
    WITH standing AS (
        SELECT t.queue_id, t.forgiven_seconds, ended.mean, ended.seconds + running.seconds AS worked,
            EXISTS (SELECT FROM waiting WHERE queue_id = t.queue_id AND state = 'ready') AS has_work
        FROM claim_turns t,
            LATERAL (
                SELECT coalesce(sum(seconds), 0) AS seconds, coalesce(sum(seconds) / sum(n), 0.001) AS mean FROM (
                    SELECT n, seconds FROM rolled_work WHERE queue_id = t.queue_id
                    UNION ALL SELECT 1, unnest(seconds) FROM feed WHERE queue_id = t.queue_id
                ) AS parts
            ) AS ended,
            LATERAL (
                SELECT coalesce(sum(greatest(date_part('epoch', now() - started_at), ended.mean)), 0) AS seconds
                FROM leases WHERE queue_id = t.queue_id
            ) AS running
        WHERE t.line = line_key
    ), weighed AS (
        SELECT queue_id, worked, mean, CASE
            WHEN has_work AND forgiven_seconds IS NOT NULL THEN least(worked - forgiven_seconds, level + 3600)
            ELSE greatest(worked - forgiven_seconds, level) END AS counted
        FROM standing, (SELECT coalesce(min(worked - forgiven_seconds), 0) FROM standing WHERE has_work) AS lowest (level)
    )
    UPDATE claim_turns t SET counted_seconds = w.counted, forgiven_seconds = w.worked - w.counted, mean_seconds = w.mean
    FROM weighed w WHERE (t.line, t.queue_id) = (line_key, w.queue_id);
END $$;

-- One item of a queue whose breaker has tripped, if a probe is due. Failed probes go to the back, so that one bad
-- item cannot keep the queue paused.
CREATE FUNCTION peek_probe(queue int, line claim_line, tried bigint[]) RETURNS SETOF waiting LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM breakers WHERE queue_id = queue AND probe_at <= now() FOR UPDATE SKIP LOCKED;
    IF FOUND THEN
        RETURN QUERY SELECT * FROM peek_ready(queue, line, 1000, tried) ORDER BY since, item_id LIMIT 1;
    END IF;
END $$;

-- For a line over several queues, narrowed by reference, or behind a tripped breaker: look, choose, then take.
CREATE FUNCTION take_chosen(line claim_line, tripped int[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    line_key uuid := md5(line.queue_ids::text);
    taken bigint[] := '{}';
    tried bigint[] := '{}';
    chosen bigint[];
    chosen_from int[];
    got bigint[];
    got_from int[];
    wanted int := line.seats;
    all_by_deadline boolean := (SELECT bool_and(by_deadline) FROM queues WHERE id = ANY(line.queue_ids));
BEGIN
    IF line.strategy <> 'priority' THEN
        INSERT INTO claim_turns AS t (line, queue_id) SELECT line_key, unnest(line.queue_ids)
        ON CONFLICT ON CONSTRAINT claim_turns_pkey DO UPDATE SET served = t.served;
    END IF;
    IF line.strategy = 'fair' THEN PERFORM weigh_work(line_key); END IF;
    WHILE wanted > 0 LOOP
        SELECT (array_agg(item_id))[:wanted], (array_agg(queue_id))[:wanted] INTO chosen, chosen_from FROM (
            SELECT w.item_id, w.queue_id
            FROM unnest(line.queue_ids) AS q (id)
                CROSS JOIN LATERAL (
                    SELECT * FROM peek_ready(q.id, line, wanted, tried) WHERE q.id <> ALL(tripped)
                    UNION ALL SELECT * FROM peek_probe(q.id, line, tried) WHERE q.id = ANY(tripped)
                ) AS w
                LEFT JOIN claim_turns t ON (t.line, t.queue_id) = (line_key, q.id) AND line.strategy <> 'priority'
            WINDOW its_queue AS (PARTITION BY q.id ORDER BY w.rank, w.due, w.item_id),
                its_rank AS (PARTITION BY q.id, w.rank ORDER BY w.due, w.item_id)
            ORDER BY
                CASE WHEN line.strategy = 'fair'
                    THEN t.counted_seconds + (row_number() OVER its_queue - 1) * t.mean_seconds END,
                CASE WHEN all_by_deadline THEN w.rank ELSE max(w.rank % 5) OVER its_queue END,  -- Each queue keeps its order.
                CASE WHEN line.strategy = 'round_robin' THEN row_number() OVER its_rank END,
                t.served, w.due, CASE WHEN w.rank >= 5 THEN w.rank END NULLS FIRST, w.item_id
        ) AS in_order;
        EXIT WHEN chosen IS NULL;

        WITH free AS (
            SELECT c.*, locked.ctid FROM unnest(chosen_from, chosen) WITH ORDINALITY AS c (queue_id, item_id, turn),
                LATERAL (
                    SELECT ctid FROM waiting WHERE (queue_id, item_id) = (c.queue_id, c.item_id)
                        AND state::text = 'ready' FOR UPDATE SKIP LOCKED
                ) AS locked
        ), gone AS (
            DELETE FROM waiting WHERE ctid = ANY(ARRAY(SELECT ctid FROM free)) RETURNING item_id
        )
        SELECT array_agg(item_id ORDER BY turn), array_agg(queue_id ORDER BY turn) INTO got, got_from
        FROM free WHERE item_id IN (TABLE gone);

        IF line.strategy <> 'priority' THEN
            UPDATE claim_turns t SET served = (SELECT max(served) FROM claim_turns c WHERE c.line = line_key)
                + (SELECT max(turn) FROM unnest(array_positions(got_from, t.queue_id)) AS turn)
            WHERE t.line = line_key AND t.queue_id = ANY(got_from);
        END IF;
        IF tripped && got_from THEN
            UPDATE breakers b SET probe_at = now() + make_interval(secs => q.probe_seconds)
            FROM queues q WHERE q.id = b.queue_id AND b.queue_id = ANY(got_from) AND b.tripped_at IS NOT NULL;
        END IF;
        taken := taken || got;
        tried := tried || chosen;
        wanted := line.seats - cardinality(taken);
    END LOOP;
    RETURN taken;
END $$;

-- One flush of claims and results, in three statements so that each sees the one before: check the claims'
-- idempotency keys, record the results, then claim. `seat_claims` maps a seat to its place in the per-claim arrays.
CREATE FUNCTION exchange(
    config_version bigint, reports report[], lines claim_line[], seat_claims int[],
    account_ids int[], nonces uuid[], lease_limits int[], keys uuid[], fingerprints bigint[],
    OUT recorded int[], OUT line_moved boolean, OUT claimed claimed_item[]
) LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET lock_timeout = '200ms' AS $$
DECLARE
    line claim_line;
    tripped int[];
    bookmarked int[];
    gate_is_due boolean;
    got bigint[];
    ids bigint[] := '{}';
    seats int[] := '{}';
    known_keys uuid[] := array_remove(keys, NULL);
BEGIN
    PERFORM require_config_version(config_version);
    IF known_keys <> '{}' THEN
        -- The lock finds a repeat that is in flight; the look-up, with a later snapshot, one that has committed.
        PERFORM FROM unnest(known_keys) AS key WHERE NOT pg_try_advisory_xact_lock(uuid_hash_extended(key, 0));
        IF FOUND OR EXISTS (SELECT FROM leases WHERE claim_key = ANY(known_keys)) THEN
            RAISE 'a claim was repeated; it will be answered from the first' USING ERRCODE = 'RL002';
        END IF;
    END IF;

    IF reports <> '{}' THEN
        SELECT * INTO recorded, line_moved FROM record_reports(reports);
    END IF;

    IF lines = '{}' THEN RETURN; END IF;
    SELECT ARRAY(SELECT queue_id FROM breakers WHERE queue_id > 0 AND tripped_at IS NOT NULL),
        ARRAY(SELECT queue_id FROM line_bookmarks WHERE queue_id > 0),
        EXISTS (SELECT FROM gates WHERE open AND closes_at <= now())
    INTO tripped, bookmarked, gate_is_due;
    IF gate_is_due THEN PERFORM close_due_gates(); END IF;
    FOREACH line IN ARRAY lines LOOP
        IF cardinality(line.queue_ids) <> 1 OR coalesce(line.reference, line.reference_prefix) IS NOT NULL
            OR line.queue_ids && tripped
        THEN
            got := take_chosen(line, tripped);
        ELSIF line.queue_ids && bookmarked THEN
            got := take_from_bookmark(line.queue_ids[1], line.seats);
        ELSE
            got := take_front(line.queue_ids[1], line.seats);
        END IF;
        ids := ids || got;
        FOR nth IN 1 .. coalesce(cardinality(got), 0) LOOP
            seats := seats || (line.seats_before + nth);
        END LOOP;
    END LOOP;
    IF ids = '{}' THEN RETURN; END IF;

    -- A flush carries about 64 MiB at most. What does not fit goes back in line, and a claim left empty tries again.
    WITH offered AS (
        SELECT taken.seat, seat_claims[taken.seat] AS claim, i.id, i.queue_id, i.key, i.reference, i.data, i.checkpoint,
            i.retry_number, i.batch_id, i.schedule_id, i.group_name, i.gates,
            int4send(i.queue_id) || uuid_send(i.key) || uuid_send(nonces[seat_claims[taken.seat]]) AS token,
            least(q.lease_seconds, lease_limits[seat_claims[taken.seat]]) AS seconds,
            coalesce(i.timeout_seconds, q.timeout_seconds) AS timeout_seconds,
            sum(octet_length(i.data) + coalesce(octet_length(i.checkpoint), 0)) OVER (ROWS UNBOUNDED PRECEDING)
                <= 64 << 20 AS fits
        FROM unnest(ids, seats) AS taken (id, seat),
            LATERAL (SELECT * FROM items WHERE id = taken.id OFFSET 0) AS i,
            LATERAL (SELECT lease_seconds, timeout_seconds FROM queues WHERE id = i.queue_id OFFSET 0) AS q
    ), item AS NOT MATERIALIZED (
        SELECT * FROM offered WHERE fits
    ), leased AS (
        INSERT INTO leases (item_id, started_at, until, queue_id, account_id, seconds, retry_number, claim_key,
            claim_fingerprint, batch_id, schedule_id, timeout_at, token, group_name, gates)
        SELECT id, now(), now() + make_interval(secs => seconds), queue_id, account_ids[claim], seconds, retry_number,
            keys[claim], fingerprints[claim], batch_id, schedule_id, now() + make_interval(secs => timeout_seconds),
            token, group_name, gates
        FROM item
    ), told AS (
        INSERT INTO feed (queue_id, batch_id, schedule_id, was, became, n, item_ids)
        SELECT queue_id, batch_id, schedule_id, 'new', 'in_progress', count(*),
            array_agg(id) FILTER (WHERE schedule_id IS NOT NULL)
        FROM item GROUP BY queue_id, batch_id, schedule_id
    )
    SELECT array_agg(
        (seat, id, queue_id, token, key, reference, data, checkpoint, retry_number, seconds, timeout_seconds)::claimed_item
    ) FILTER (WHERE fits), array_agg(id) FILTER (WHERE NOT fits)
    INTO claimed, got FROM offered;
    IF got IS NOT NULL THEN PERFORM enqueue(got, false); END IF;
END $$;
