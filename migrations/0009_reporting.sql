-- Ending leases. Deleting the lease row by its token is the only way out of `in_progress`, so of a result, its
-- repeat and the expiry sweep, exactly one wins.

-- The fields are in the order of items/reports.py's Report.
CREATE TYPE report AS (
    item_id bigint,
    queue_id int,
    token bytea,
    outcome outcome,
    output bytea,
    analytics bytea,
    code text,
    error bytea,
    cause bytea,
    defer_until timestamptz,
    due_at timestamptz,
    checkpoint bytea
);

-- Seconds until the next automatic retry, or null when there is none.
CREATE FUNCTION retry_delay(policy jsonb, retry_number int, abandoned boolean, code text) RETURNS float8 IMMUTABLE
LANGUAGE plpgsql AS $$
DECLARE
    backoff jsonb := policy -> 'backoff';
    delay float8 := (backoff ->> 'delay_seconds')::float8;
BEGIN
    IF policy IS NULL OR retry_number >= (policy ->> 'max_retries')::int THEN RETURN NULL; END IF;
    IF abandoned THEN
        IF NOT (policy ->> 'abandoned')::boolean THEN RETURN NULL; END IF;
    ELSIF NOT (policy ->> 'failed')::boolean
        OR coalesce(policy -> 'never_codes' ? code, false)
        OR (policy -> 'only_codes' <> '[]' AND NOT coalesce(policy -> 'only_codes' ? code, false))
    THEN
        RETURN NULL;
    END IF;
    RETURN least((backoff ->> 'max_seconds')::float8, 365 * 86400, CASE backoff ->> 'kind'
        WHEN 'fixed' THEN delay
        WHEN 'linear' THEN delay + retry_number * coalesce((backoff ->> 'increment_seconds')::float8, delay)
        WHEN 'exponential' THEN delay * coalesce((backoff ->> 'factor')::float8, 2) ^ retry_number
        ELSE 0 END);
END $$;

-- Counts a failure against the queue's outage breaker. True when the breaker had already tripped.
CREATE FUNCTION count_failure(queue int, trips_at int, probe_seconds int, kind outcome) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    breaker breakers;
BEGIN
    IF kind = 'business' THEN  -- It breaks the row of failures, and as a probe it proves nothing.
        DELETE FROM breakers WHERE queue_id = queue AND tripped_at IS NULL;
        UPDATE breakers SET probe_at = now() WHERE queue_id = queue;
        RETURN false;
    END IF;
    INSERT INTO breakers AS b (queue_id, failures) VALUES (queue, 1)
    ON CONFLICT (queue_id) DO UPDATE SET failures = b.failures + 1 RETURNING * INTO breaker;
    IF breaker.tripped_at IS NULL AND breaker.failures >= trips_at THEN
        UPDATE breakers SET tripped_at = now(), probe_at = now() + make_interval(secs => probe_seconds)
        WHERE queue_id = queue;
    END IF;
    RETURN breaker.tripped_at IS NOT NULL;
END $$;

-- Ends one lease in anything but success. `became` is null when the report does not match a lease.
CREATE FUNCTION end_lease(r report, OUT became item_status, OUT retry_at timestamptz, OUT gated boolean)
LANGUAGE plpgsql AS $$
DECLARE
    lease leases;
    queue record;
    kind error_kind := CASE WHEN r.outcome = 'business' THEN 'business' ELSE 'application' END;
    code text := r.code;
    in_outage boolean := false;
    delay float8;
BEGIN
    DELETE FROM leases l WHERE (l.queue_id, l.item_id, l.token) = (r.queue_id, r.item_id, r.token)
        AND NOT (r.outcome = 'postponed' AND l.no_return)
        AND NOT (r.outcome = 'expired' AND least(l.until, l.stop_by) > now())
    RETURNING * INTO lease;
    IF NOT FOUND THEN RETURN; END IF;
    gated := lease.group_name IS NOT NULL OR lease.gates IS NOT NULL;

    SELECT coalesce(i.retry, q.retry) AS retry, q.breaker_failures, q.probe_seconds INTO queue
    FROM queues q, items i WHERE q.id = r.queue_id AND i.id = r.item_id;
    IF kind = 'application' THEN
        code := coalesce(lease.stop_code, CASE WHEN r.outcome = 'expired' THEN 'lease_expired' END, code);
    END IF;
    IF queue.breaker_failures IS NOT NULL AND r.outcome IN ('application', 'business')
        AND lease.stop_code IS DISTINCT FROM 'stopped'
    THEN
        in_outage := count_failure(r.queue_id, queue.breaker_failures, queue.probe_seconds, r.outcome);
    END IF;

    IF (r.outcome = 'postponed' AND lease.stop_code IS NULL) OR (in_outage AND NOT lease.no_return) THEN
        became := 'new';
        kind := NULL;
        UPDATE items SET defer_until = coalesce(r.defer_until, defer_until), due_at = coalesce(r.due_at, due_at),
            checkpoint = coalesce(r.checkpoint, checkpoint)
        WHERE id = r.item_id;
        INSERT INTO item_events (queue_id, item_id, account_id, kind, detail, token, outcome)
        VALUES (r.queue_id, r.item_id, lease.account_id, CASE WHEN in_outage THEN 'outage' ELSE 'postponed' END,
            r.error, r.token, r.outcome);
    ELSE
        became := CASE WHEN r.outcome = 'expired' AND lease.stop_code IS NULL THEN 'abandoned' ELSE 'failed' END;
        IF kind = 'application' AND NOT lease.no_return AND lease.stop_code IS DISTINCT FROM 'stopped' THEN
            delay := retry_delay(queue.retry, lease.retry_number, became = 'abandoned', code);
        END IF;
        IF delay IS NOT NULL THEN became := 'retried'; END IF;
        IF delay > 0 THEN retry_at := now() + make_interval(secs => delay); END IF;
        IF r.checkpoint IS NOT NULL THEN UPDATE items SET checkpoint = r.checkpoint WHERE id = r.item_id; END IF;
        INSERT INTO results (item_id, started_at, queue_id, status, account_id, outcome, outcome_unknown, token,
            error_kind, error_code, error, cause, output, analytics)
        VALUES (r.item_id, lease.started_at, r.queue_id, became, lease.account_id, r.outcome,
            lease.no_return AND kind = 'application', r.token, kind, code,
            CASE WHEN r.outcome <> 'postponed' THEN r.error END, r.cause, r.output, r.analytics);
    END IF;
    INSERT INTO feed (queue_id, batch_id, schedule_id, was, became, n, item_ids, error_kind, retry_number, seconds)
    VALUES (r.queue_id, lease.batch_id, lease.schedule_id, 'in_progress', became, 1, ARRAY[r.item_id], kind,
        lease.retry_number, ARRAY[date_part('epoch', now() - lease.started_at)]);
END $$;

-- The places (from 1) of the reports that ended a lease, and whether other items may now be ready.
CREATE TYPE reported AS (recorded int[], line_moved boolean);

CREATE FUNCTION record_reports(reports report[]) RETURNS reported LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    recorded int[];
    line_moved boolean;
    r report;
    place int := 0;
    ending record;
    gated bigint[];
    postponed bigint[];
    retried bigint[];
    retry_times timestamptz[];
BEGIN
    -- Each lease is looked up on its own: when ANALYZE has seen the table empty, a plain join scans it all.
    WITH ended AS (
        DELETE FROM leases l
        USING unnest(reports) WITH ORDINALITY AS given,
            LATERAL (SELECT ctid FROM leases WHERE (queue_id, item_id) = (given.queue_id, given.item_id) OFFSET 0) AS held
        WHERE given.outcome = 'successful' AND l.ctid = held.ctid AND l.token = given.token
        RETURNING given.ordinality::int AS place, given.output, given.analytics, l.item_id, l.queue_id, l.started_at,
            l.account_id, l.token, l.batch_id, l.schedule_id, l.retry_number,
            l.group_name IS NOT NULL OR l.gates IS NOT NULL AS is_gated
    ), kept AS (
        INSERT INTO results (item_id, started_at, queue_id, status, account_id, outcome, token, output, analytics)
        SELECT item_id, started_at, queue_id, 'successful', account_id, 'successful', token, output, analytics FROM ended
    ), told AS (
        INSERT INTO feed (queue_id, batch_id, schedule_id, was, became, n, item_ids, retry_number, seconds)
        SELECT queue_id, batch_id, schedule_id, 'in_progress', 'successful', count(*), array_agg(item_id), retry_number,
            array_agg(date_part('epoch', now() - started_at))
        FROM ended GROUP BY queue_id, batch_id, schedule_id, retry_number
        RETURNING queue_id
    ), recovered AS (
        DELETE FROM breakers WHERE queue_id = ANY(ARRAY(SELECT queue_id FROM told)) RETURNING queue_id
    )
    SELECT coalesce(array_agg(ended.place), '{}'), array_agg(item_id) FILTER (WHERE is_gated), EXISTS (TABLE recovered)
    INTO recorded, gated, line_moved FROM ended;

    IF cardinality(recorded) < cardinality(reports) THEN
        FOREACH r IN ARRAY reports LOOP
            place := place + 1;
            CONTINUE WHEN r.outcome = 'successful';
            ending := end_lease(r);
            CONTINUE WHEN ending.became IS NULL;
            recorded := recorded || place;
            IF ending.gated THEN gated := gated || r.item_id; END IF;
            IF ending.became = 'new' THEN postponed := postponed || r.item_id; END IF;
            IF ending.became = 'retried' THEN
                retried := retried || r.item_id;
                retry_times := array_append(retry_times, ending.retry_at);
            END IF;
        END LOOP;
    END IF;

    IF gated IS NOT NULL THEN PERFORM lock_gates_of(gated); END IF;
    IF retried IS NOT NULL THEN PERFORM enqueue(add_successors(retried, retry_times, false), true); END IF;
    IF postponed IS NOT NULL THEN PERFORM enqueue(postponed, false); END IF;
    IF gated IS NOT NULL THEN PERFORM admit(gated); END IF;
    RETURN (recorded, line_moved OR coalesce(gated, retried, postponed) IS NOT NULL);
END $$;

-- Marks overdue items to be stopped, and gives the leases that have run out.
CREATE FUNCTION overdue_leases(at_most int) RETURNS SETOF leases LANGUAGE plpgsql AS $$
DECLARE
    last_look timestamptz;
BEGIN
    SELECT looked_at INTO last_look FROM expiry_watch FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN RETURN; END IF;
    IF now() - last_look > interval '1.5 seconds' THEN
        -- No server was looking, so robots may have had nobody to send a heartbeat to.
        UPDATE leases SET until = greatest(until, now() + make_interval(secs => least(seconds, 60))),
            stop_by = CASE WHEN stop_by IS NOT NULL THEN stop_by + (now() - last_look) END
        WHERE until > last_look AND least(until, stop_by) < now() + make_interval(secs => least(seconds, 60));
    END IF;
    UPDATE expiry_watch SET looked_at = clock_timestamp();
    -- One pass over the table is all that a quiet look costs. No index serves it, since each would tax every claim.
    PERFORM FROM leases WHERE least(until, stop_by, CASE WHEN stop_code IS NULL THEN timeout_at END) <= now() LIMIT 1;
    IF NOT FOUND THEN RETURN; END IF;
    UPDATE leases SET stop_code = 'timeout', stop_by = now() + interval '2 minutes'
    WHERE ctid = ANY(ARRAY(SELECT ctid FROM leases WHERE timeout_at <= now() AND stop_code IS NULL FOR UPDATE SKIP LOCKED));
    RETURN QUERY SELECT * FROM leases WHERE least(until, stop_by) <= now() ORDER BY item_id LIMIT at_most;
END $$;
