-- Putting items in line, and moving them while they wait.

-- In a queue ordered by deadline, ranks 0 to 4 have one and 5 to 9 have none. rank % 5 is the priority.
CREATE FUNCTION line_rank(priority int, due_at timestamptz, by_deadline boolean) RETURNS smallint IMMUTABLE
LANGUAGE sql RETURN priority + CASE WHEN by_deadline AND due_at IS NULL THEN 5 ELSE 0 END;

CREATE FUNCTION first_state(defer_until timestamptz, gated boolean) RETURNS waiting_state STABLE LANGUAGE sql
RETURN CASE WHEN defer_until > now() THEN 'deferred'::waiting_state WHEN gated THEN 'held' ELSE 'ready' END;

-- The one way into `waiting`. A postponed item is not new, and its caller tells the feed.
CREATE FUNCTION enqueue(ids bigint[], are_new boolean) RETURNS void LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    gated bigint[];
BEGIN
    WITH item AS (
        SELECT id, queue_id, priority, due_at, defer_until, first_id, group_name, gates, batch_id, schedule_id
        FROM items WHERE id = ANY(ids)
    ), queue AS MATERIALIZED (
        SELECT id, by_deadline, aging_seconds FROM queues WHERE id = ANY(ARRAY(SELECT DISTINCT queue_id FROM item))
    ), lined_up AS (
        INSERT INTO waiting (item_id, due, since, queue_id, state, rank, lift_at, place, group_name, gates)
        SELECT i.id, coalesce(i.due_at, 'infinity'), greatest(i.defer_until, now()), i.queue_id,
            first_state(i.defer_until, i.group_name IS NOT NULL OR i.gates IS NOT NULL),
            line_rank(i.priority, i.due_at, q.by_deadline),
            greatest(i.defer_until, now()) + make_interval(secs => q.aging_seconds),
            CASE WHEN i.group_name IS NOT NULL THEN coalesce(i.first_id, i.id) END, i.group_name, i.gates
        FROM item i JOIN queue q ON q.id = i.queue_id
    ), told AS (
        INSERT INTO feed (queue_id, batch_id, schedule_id, became, n, item_ids)
        SELECT queue_id, batch_id, schedule_id, 'new', count(*), array_agg(id) FILTER (WHERE schedule_id IS NOT NULL)
        FROM item WHERE are_new GROUP BY queue_id, batch_id, schedule_id
    )
    SELECT array_agg(id) INTO gated FROM item WHERE group_name IS NOT NULL OR gates IS NOT NULL;
    IF gated IS NOT NULL THEN PERFORM admit(gated); END IF;
END $$;

-- After waiting items, or their queue's order or aging, were edited.
CREATE FUNCTION requeue(ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM lock_gates_of(ids);
    UPDATE waiting w
    SET rank = line_rank(i.priority, i.due_at, q.by_deadline),
        due = coalesce(i.due_at, 'infinity'),
        state = first_state(i.defer_until, i.group_name IS NOT NULL OR i.gates IS NOT NULL),
        since = CASE WHEN i.defer_until > now() THEN i.defer_until ELSE least(w.since, now()) END,
        lift_at = CASE WHEN q.aging_seconds IS NOT NULL THEN now() END,
        gates = i.gates
    FROM items i JOIN queues q ON q.id = i.queue_id
    WHERE i.id = ANY(ids) AND (w.queue_id, w.item_id) = (i.queue_id, i.id);
    PERFORM admit(ids);
END $$;

CREATE FUNCTION release_deferred(at_most int) RETURNS int LANGUAGE plpgsql SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    ids bigint[];
    queue_ids int[];
    gated bigint[];
BEGIN
    SELECT array_agg(item_id), array_agg(queue_id), array_agg(item_id) FILTER (WHERE is_gated)
    INTO ids, queue_ids, gated
    FROM (
        SELECT due.* FROM queues q, LATERAL (
            SELECT queue_id, item_id, since, group_name IS NOT NULL OR gates IS NOT NULL AS is_gated FROM waiting
            WHERE queue_id = q.id AND state = 'deferred' AND since <= now() ORDER BY since LIMIT at_most
        ) AS due
        ORDER BY since DESC LIMIT at_most  -- Newest first, so that one queue's flood does not delay the others.
    ) AS chosen;
    IF ids IS NULL THEN RETURN 0; END IF;
    PERFORM lock_gates_of(gated);
    UPDATE waiting w SET state = first_state(NULL, w.group_name IS NOT NULL OR w.gates IS NOT NULL)
    FROM unnest(queue_ids, ids) AS due (queue_id, item_id)
    WHERE (w.queue_id, w.item_id) = (due.queue_id, due.item_id) AND w.state::text = 'deferred' AND w.since <= now();
    PERFORM admit(gated);
    RETURN cardinality(ids);
END $$;

-- Aging: one level for each period waited, up to the queue's ceiling.
CREATE FUNCTION lift_aged(at_most int) RETURNS int LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    lifted int;
BEGIN
    UPDATE waiting w
    SET rank = line_rank(aged.level, i.due_at, q.by_deadline),
        lift_at = CASE WHEN aged.level > q.aging_ceiling
            THEN w.since + make_interval(secs => q.aging_seconds * (waited.periods + 1)) END
    FROM (
        SELECT queue_id, item_id, since FROM waiting WHERE lift_at <= now()
        ORDER BY lift_at LIMIT at_most FOR UPDATE SKIP LOCKED
    ) AS due
        JOIN items i ON i.id = due.item_id
        JOIN queues q ON q.id = due.queue_id,
        LATERAL (SELECT greatest(0, floor(extract(epoch FROM now() - due.since) / q.aging_seconds))) AS waited (periods),
        LATERAL (SELECT least(i.priority, greatest(q.aging_ceiling, i.priority - waited.periods))::int) AS aged (level)
    WHERE (w.queue_id, w.item_id) = (due.queue_id, due.item_id);
    GET DIAGNOSTICS lifted = ROW_COUNT;
    RETURN lifted;
END $$;
