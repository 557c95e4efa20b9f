-- Runs that no robot has touched: not a retry, and never postponed.
CREATE VIEW unstarted_runs AS
SELECT s.id AS slot_id, s.schedule_id, s.trigger, s.held, w.item_id
FROM schedule_slots s,
    LATERAL (SELECT id, queue_id FROM items WHERE id = s.item_id AND predecessor_id IS NULL OFFSET 0) AS i,
    LATERAL (SELECT item_id FROM waiting WHERE (queue_id, item_id) = (i.queue_id, i.id) OFFSET 0) AS w
WHERE s.state = 'waiting' AND NOT EXISTS (
    SELECT FROM item_events WHERE (queue_id, item_id) = (i.queue_id, i.id) AND token IS NOT NULL OFFSET 0
);

-- Marks the runs that wait at any of these gates while running ones fill it.
CREATE FUNCTION mark_held(names text[]) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    filled text[] := ARRAY(
        SELECT g.name FROM gates g
        WHERE g.name = ANY(names) AND g.capacity <= (SELECT count(*) FROM leases WHERE gates @> ARRAY[g.name])
    );
BEGIN
    IF filled = '{}' THEN RETURN; END IF;
    UPDATE schedule_slots SET held = true
    WHERE NOT held AND chain = ANY(ARRAY(
        SELECT (SELECT key FROM items WHERE id = item_id) FROM waiting WHERE gates && filled
    ));
END $$;

-- Takes back these slots' runs, except those that a robot has claimed in the meantime.
CREATE FUNCTION drop_runs(slot_ids bigint[], final slot_state, why text) RETURNS void LANGUAGE plpgsql
SET jit = off AS $$
DECLARE
    ids bigint[];
BEGIN
    IF slot_ids = '{}' THEN RETURN; END IF;
    PERFORM lock_items(ARRAY(SELECT item_id FROM schedule_slots WHERE id = ANY(slot_ids)));
    WITH dropped AS (
        UPDATE schedule_slots SET state = final, reason = why
        WHERE id = ANY(ARRAY(SELECT slot_id FROM unstarted_runs WHERE slot_id = ANY(slot_ids)))
        RETURNING item_id
    )
    SELECT array_agg(item_id) INTO ids FROM dropped;
    IF ids IS NOT NULL THEN PERFORM delete_items(ids); END IF;
END $$;

-- A schedule's limit gate closes when the grace of one of its slots ends, and opens once that slot has been dealt with.
-- So no claim gets a stale run, even one that reaches the database first after an outage.
CREATE FUNCTION close_when_grace_ends(schedule_ids int[]) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET jit = off AS $$
DECLARE
    reopened text[];
BEGIN
    IF schedule_ids = '{}' THEN RETURN; END IF;
    PERFORM lock_gates('{0}');
    reopened := ARRAY(SELECT name FROM gates WHERE name = ANY(ARRAY(SELECT 'limit:' || unnest(schedule_ids))) AND NOT open);
    UPDATE gates SET open = true, closes_at = (SELECT min(expires_at) FROM schedule_slots WHERE schedule_id = given.id)
    FROM unnest(schedule_ids) AS given (id) WHERE name = 'limit:' || given.id;
    IF reopened <> '{}' THEN PERFORM admit_at_gates(reopened); END IF;
END $$;

CREATE FUNCTION runs_for_backlog(items bigint, threshold int, items_per_run int, max_runs int) RETURNS bigint
IMMUTABLE LANGUAGE sql
RETURN CASE WHEN items < threshold THEN 0 ELSE least(max_runs, 1 + (items - threshold) / items_per_run) END;

-- How many more runs each backlog calls for. A run in progress is taken to be busy with an item in progress, so
-- those items count towards the total; they never call for a run by themselves.
CREATE FUNCTION backlog_needs() RETURNS TABLE (schedule_id int, runs bigint) STABLE LANGUAGE plpgsql
SET enable_seqscan = off SET jit = off AS $$
BEGIN
    RETURN QUERY
    SELECT s.id, needed.n
    FROM (
        SELECT s.id, s.watched_queue_id, s.threshold, s.items_per_run, s.max_runs, ARRAY['limit:' || s.id] AS gate
        FROM schedules s JOIN queues q ON q.id = s.watched_queue_id
        WHERE s.watched_queue_id IS NOT NULL AND NOT s.paused AND s.rests_until IS NULL AND NOT q.paused
            AND EXISTS (SELECT FROM waiting WHERE queue_id = q.id AND state = 'ready' OFFSET 0)
            AND NOT EXISTS (SELECT FROM breakers WHERE queue_id = q.id AND probe_at > now())
        OFFSET 0
    ) AS s,
        LATERAL (SELECT count(*) FROM waiting WHERE gates @> s.gate) AS pending (n),
        LATERAL (SELECT count(*) FROM leases WHERE gates @> s.gate) AS running (n),
        LATERAL (SELECT count(*) FROM leases WHERE queue_id = s.watched_queue_id) AS worked (n),
        LATERAL (
            SELECT count(*) FROM (
                SELECT FROM waiting WHERE queue_id = s.watched_queue_id AND state = 'ready'
                LIMIT CASE WHEN pending.n + running.n < s.max_runs
                    THEN s.threshold + (s.max_runs - 1) * s.items_per_run ELSE 0 END
            ) AS enough
        ) AS ready (n),
        LATERAL (
            SELECT least(
                runs_for_backlog(ready.n + worked.n, s.threshold, s.items_per_run, s.max_runs) - running.n,
                runs_for_backlog(ready.n, s.threshold, s.items_per_run, s.max_runs)
            ) - pending.n
        ) AS needed (n)
    WHERE needed.n > 0;
END $$;
