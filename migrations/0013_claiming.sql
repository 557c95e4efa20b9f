-- What `claimed_item` leaves out, for an item with no past: no earlier attempt, progress or event.
CREATE TYPE claim_facts AS (
    priority smallint,
    created_at timestamptz,
    defer_until timestamptz,
    due_at timestamptz,
    risk_at timestamptz,
    version int,
    started_at timestamptz
);

-- The fields are in the order that items/working/claims.py reads them.
CREATE TYPE claimed_item AS (
    seat int,
    id bigint,
    queue_id int,
    token bytea,
    reference text,
    data bytea,
    checkpoint bytea,
    retry_number smallint,
    seconds int,
    timeout_seconds int,
    schedule text,
    scheduled_for timestamptz,
    facts claim_facts
);

CREATE TYPE exchanged AS (recorded int[], line_moved boolean, claimed claimed_item[]);

-- Items that a claim took and could not carry. They keep the time they have waited, and the levels it has earned them.
CREATE FUNCTION put_back(ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM enqueue(ids, false);
    UPDATE waiting w SET since = greatest(i.defer_until, i.created_at),
        lift_at = CASE WHEN w.lift_at IS NOT NULL THEN '-infinity'::timestamptz END
    FROM items i WHERE i.id = ANY(ids) AND (w.queue_id, w.item_id) = (i.queue_id, i.id);
    PERFORM lift_aged(cardinality(ids));
END $$;

-- One flush of claims and results, in steps so that each sees the one before: lock the claims' idempotency keys,
-- record the results, then claim. `seat_claims` maps a seat to its place in the per-claim arrays and
-- in `nonces`, which has 16 bytes for each.
-- Starting a statement costs as much as several items, so the usual flush has only three.
CREATE FUNCTION exchange(
    config_version bigint, reports report[], lines claim_line[], seat_claims int[],
    account_ids int[], nonces bytea, lease_limits int[], keys uuid[], fingerprints bigint[], with_facts boolean
) RETURNS exchanged LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET enable_hashagg = off SET lock_timeout = '200ms' AS $$
DECLARE
    known_keys uuid[] := array_remove(keys, NULL);
    known_key uuid;
    is_repeat boolean := false;
    reported reported;
    claimed claimed_item[];
    standing record;
    line claim_line;
    front stretch;
    fronts stretch[];
    got bigint[];
    chosen bigint[];
    chosen_seats int[];
BEGIN
    -- The lock finds a repeat that is in flight; the look-up below, with a later snapshot, one that has committed.
    FOREACH known_key IN ARRAY known_keys LOOP
        is_repeat := is_repeat OR NOT pg_try_advisory_xact_lock(uuid_hash_extended(known_key, 0));
    END LOOP;
    IF cardinality(reports) > 0 THEN reported := record_reports(reports); END IF;

    SELECT version, EXISTS (SELECT FROM leases WHERE claim_key = ANY(known_keys)) AS has_leased,
        ARRAY(SELECT queue_id FROM breakers WHERE queue_id > 0 AND tripped_at IS NOT NULL) AS tripped,
        ARRAY(SELECT queue_id FROM line_bookmarks WHERE queue_id > 0 AND set_at > now() - interval '1 second') AS bookmarked,
        EXISTS (SELECT FROM gates WHERE open AND closes_at <= now()) AS gate_is_due
    INTO standing FROM config_version WHERE only_row;
    IF standing.version <> config_version THEN PERFORM require_config_version(config_version); END IF;
    IF is_repeat OR standing.has_leased THEN
        RAISE 'a claim was repeated; it will be answered from the first' USING ERRCODE = 'RL002';
    END IF;
    IF cardinality(lines) = 0 THEN RETURN (reported.recorded, reported.line_moved, claimed); END IF;
    IF standing.gate_is_due THEN PERFORM close_due_gates(); END IF;

    FOREACH line IN ARRAY lines LOOP
        IF cardinality(line.queue_ids) <> 1 OR coalesce(line.reference, line.reference_prefix) IS NOT NULL
            OR line.queue_ids && standing.tripped
        THEN
            got := take_chosen(line, standing.tripped);
            chosen := chosen || got;
            FOR nth IN 1 .. cardinality(got) LOOP
                chosen_seats := chosen_seats || (line.seats_before + nth);
            END LOOP;
        ELSE
            front := (line.queue_ids[1], 0::smallint, '-infinity'::timestamptz, 0::bigint, line.seats_before, line.seats);
            IF line.queue_ids && standing.bookmarked THEN front := from_bookmark(front); END IF;
            fronts := fronts || front;
        END IF;
    END LOOP;

    -- A flush carries about 64 MiB at most. What does not fit goes back in line, and a claim left empty tries again.
    WITH from_fronts AS (
        DELETE FROM waiting w
        USING unnest(fronts) AS f, unnest(ARRAY(
            SELECT ctid FROM waiting
            WHERE queue_id = f.queue_id AND state = 'ready' AND (rank, due, item_id) >= (f.rank, f.due, f.item_id)
            ORDER BY rank, due, item_id LIMIT f.seats FOR UPDATE SKIP LOCKED
        )) WITH ORDINALITY AS free (place, nth)
        WHERE w.ctid = free.place
        RETURNING w.item_id AS id, f.seats_before + free.nth::int AS seat
    ), offered AS (
        SELECT taken.seat, seat_claims[taken.seat] AS claim, i.id, i.queue_id, i.reference, i.data, i.checkpoint,
            i.retry_number, i.batch_id, i.schedule_id, i.schedule, i.scheduled_for, i.group_name, i.gates,
            q.id_bytes || uuid_send(i.key) || substr(nonces, seat_claims[taken.seat] * 16 - 15, 16) AS token,
            least(q.lease_seconds, lease_limits[seat_claims[taken.seat]]) AS seconds,
            coalesce(i.timeout_seconds, q.timeout_seconds) AS timeout_seconds,
            CASE WHEN with_facts AND i.predecessor_id IS NULL AND i.progress IS NULL
                AND (SELECT true FROM item_events WHERE (queue_id, item_id) = (i.queue_id, i.id) LIMIT 1) IS NULL
                THEN (i.priority, i.created_at, i.defer_until, i.due_at, i.risk_at, i.version, now())::claim_facts
            END AS facts,
            sum(octet_length(i.data) + coalesce(octet_length(i.checkpoint), 0)) OVER (ROWS UNBOUNDED PRECEDING)
                <= 64 << 20 AS fits
        FROM (TABLE from_fronts UNION ALL SELECT unnest(chosen), unnest(chosen_seats)) AS taken,
            LATERAL (SELECT * FROM items WHERE id = taken.id OFFSET 0) AS i,
            LATERAL (
                SELECT int4send(id) AS id_bytes, lease_seconds, timeout_seconds FROM queues WHERE id = i.queue_id OFFSET 0
            ) AS q
    ), leased AS (
        INSERT INTO leases (item_id, started_at, until, queue_id, account_id, seconds, retry_number, claim_key,
            claim_fingerprint, batch_id, schedule_id, timeout_at, token, group_name, gates)
        SELECT id, now(), now() + make_interval(secs => seconds), queue_id, account_ids[claim], seconds, retry_number,
            keys[claim], fingerprints[claim], batch_id, schedule_id, now() + make_interval(secs => timeout_seconds),
            token, group_name, gates
        FROM offered WHERE fits
        RETURNING item_id, queue_id, batch_id, schedule_id
    ), told AS (
        INSERT INTO feed (queue_id, batch_id, schedule_id, was, became, n, item_ids)
        SELECT queue_id, batch_id, schedule_id, 'new', 'in_progress', count(*),
            array_agg(item_id) FILTER (WHERE schedule_id IS NOT NULL)
        FROM leased GROUP BY queue_id, batch_id, schedule_id
    )
    SELECT array_agg((
        seat, id, queue_id, token, reference, data, checkpoint, retry_number, seconds, timeout_seconds, schedule,
        scheduled_for, facts
    )::claimed_item) FILTER (WHERE fits), array_agg(id) FILTER (WHERE NOT fits)
    INTO claimed, got FROM offered;
    IF got IS NOT NULL THEN PERFORM put_back(got); END IF;
    RETURN (reported.recorded, reported.line_moved, claimed);
END $$;
