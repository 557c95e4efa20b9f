-- Its cost makes the planner test a row's queue first, so that it never meets an encrypted value.
CREATE FUNCTION plain_text(value bytea) RETURNS text IMMUTABLE STRICT LANGUAGE plpgsql COST 100 AS $$
BEGIN
    RETURN convert_from(value, 'UTF8');
END $$;

-- When the items in each span of ids were created: see items/finding/spans.py. Null for a span with no items.
CREATE TABLE item_spans (
    last_id bigint PRIMARY KEY,
    first_id bigint NOT NULL,
    earliest timestamptz,
    latest timestamptz,
    earliest_due timestamptz,  -- These two cover `risk_at` too.
    latest_due timestamptz,
    finished_by timestamptz  -- Null while any of its items may be unfinished.
);

-- Every transaction that took an id up to `settled_id` must have ended.
CREATE FUNCTION note_item_spans(settled_id bigint, span int) RETURNS void LANGUAGE sql SET jit = off AS $$
    INSERT INTO item_spans
    SELECT last_id, last_id - span + 1, times.*
    FROM generate_series((SELECT coalesce(max(last_id), 0) FROM item_spans) + span, settled_id, span) AS last_id,
        LATERAL (
            SELECT min(created_at), max(created_at), min(least(due_at, risk_at)), max(greatest(due_at, risk_at))
            FROM items WHERE id BETWEEN last_id - span + 1 AND last_id
        ) AS times
    ON CONFLICT DO NOTHING
$$;

-- The range of ids that holds every item created in a period. Either end of the period may be null.
CREATE FUNCTION ids_created(since timestamptz, until timestamptz, OUT low bigint, OUT high bigint) STABLE
LANGUAGE plpgsql AS $$
DECLARE
    noted bigint := (SELECT coalesce(max(last_id), 0) FROM item_spans);
BEGIN
    low := CASE WHEN since IS NULL THEN 0
        ELSE coalesce((SELECT min(first_id) FROM item_spans WHERE latest >= since), noted + 1) END;
    high := CASE WHEN until IS NULL THEN 9223372036854775807 ELSE coalesce(
        (SELECT id FROM items WHERE id > noted AND created_at <= until ORDER BY id DESC LIMIT 1),
        (SELECT max(last_id) FROM item_spans WHERE earliest <= until), 0) END;
END $$;

-- Deadlines that were changed, and so may lie outside their span's. Widening the span would race with noting it.
CREATE TABLE moved_deadlines (
    item_id bigint NOT NULL,
    queue_id int NOT NULL,
    earliest_due timestamptz,
    latest_due timestamptz,
    PRIMARY KEY (queue_id, item_id)
);

CREATE FUNCTION note_moved_deadline() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO moved_deadlines
    VALUES (new.id, new.queue_id, least(new.due_at, new.risk_at), greatest(new.due_at, new.risk_at))
    ON CONFLICT (queue_id, item_id) DO UPDATE SET earliest_due = excluded.earliest_due, latest_due = excluded.latest_due;
    RETURN NULL;
END $$;
CREATE TRIGGER deadline_moved AFTER UPDATE OF due_at, risk_at ON items FOR EACH ROW
    WHEN ((old.due_at, old.risk_at) IS DISTINCT FROM (new.due_at, new.risk_at)) EXECUTE FUNCTION note_moved_deadline();

-- As ids_created, for these queues' items that are due or at risk in a period.
CREATE FUNCTION ids_due(since timestamptz, until timestamptz, queue_ids int[], OUT low bigint, OUT high bigint) STABLE
LANGUAGE plpgsql AS $$
DECLARE
    noted bigint := (SELECT coalesce(max(last_id), 0) FROM item_spans);
BEGIN
    SELECT coalesce(min(first_id), 1), coalesce(max(last_id), 0) INTO low, high FROM (
        SELECT first_id, last_id, earliest_due, latest_due FROM item_spans
        UNION ALL
        SELECT item_id, item_id, earliest_due, latest_due FROM moved_deadlines WHERE queue_id = ANY(queue_ids)
        UNION ALL
        SELECT id, id, least(due_at, risk_at), greatest(due_at, risk_at) FROM items WHERE id > noted
    ) AS ranges
    WHERE latest_due >= coalesce(since, '-infinity') AND earliest_due <= coalesce(until, 'infinity');
END $$;

CREATE FUNCTION close_item_spans(at_most int) RETURNS int LANGUAGE sql
SET jit = off SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off AS $$
    WITH closed AS (
        UPDATE item_spans SET finished_by = (
            SELECT coalesce(max(r.finished_at), '-infinity') FROM queues q
                JOIN results r ON r.queue_id = q.id AND r.item_id BETWEEN first_id AND last_id
        )
        WHERE last_id IN (
            SELECT last_id FROM item_spans WHERE finished_by IS NULL AND NOT EXISTS (
                SELECT FROM queues q
                WHERE EXISTS (SELECT FROM waiting WHERE queue_id = q.id AND item_id BETWEEN first_id AND last_id)
                    OR EXISTS (SELECT FROM leases WHERE queue_id = q.id AND item_id BETWEEN first_id AND last_id)
            )
            LIMIT at_most FOR UPDATE SKIP LOCKED
        )
        RETURNING 1
    )
    SELECT count(*) FROM closed
$$;

-- The times that the clock has shown twice, because it was set back.
CREATE TABLE clock_watch (
    seen_at timestamptz NOT NULL,
    repeated tstzmultirange NOT NULL
);
INSERT INTO clock_watch VALUES (now(), '{}');

CREATE FUNCTION repeated_times(watch clock_watch) RETURNS tstzmultirange STABLE LANGUAGE sql
RETURN CASE WHEN watch.seen_at < now() + interval '1 minute' THEN watch.repeated
    ELSE watch.repeated + tstzmultirange(tstzrange(now() - interval '1 hour', watch.seen_at + interval '1 hour')) END;

-- How far from `at` the clock may have read in the other steps of an item's life, against their order.
-- The hour covers long transactions, and a change of the clock between two looks at it.
CREATE FUNCTION times_around(at timestamptz) RETURNS tstzrange STABLE STRICT LANGUAGE sql AS $$
    SELECT around
    FROM clock_watch w,
        unnest(repeated_times(w) + tstzmultirange(tstzrange(at - interval '1 hour', at + interval '1 hour', '[]'))) AS around
    WHERE around @> at
$$;

-- As ids_created, for these queues' items that started or finished in a period. An item is created, started and
-- finished in that order.
CREATE FUNCTION ids_worked(since timestamptz, until timestamptz, queue_ids int[], OUT low bigint, OUT high bigint) STABLE
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    span item_spans;
BEGIN
    SELECT created.low, created.high INTO low, high FROM ids_created(NULL, upper(times_around(until))) AS created;
    since := lower(times_around(since));
    FOR span IN SELECT * FROM item_spans WHERE since IS NOT NULL ORDER BY last_id LOOP
        EXIT WHEN span.finished_by >= since;
        IF span.finished_by IS NULL THEN  -- One item that waits for long must not bring every later span into the search.
            EXIT WHEN EXISTS (
                SELECT FROM leases WHERE queue_id = ANY(queue_ids) AND item_id BETWEEN span.first_id AND span.last_id
            ) OR EXISTS (
                SELECT FROM results WHERE queue_id = ANY(queue_ids) AND item_id BETWEEN span.first_id AND span.last_id
                    AND (finished_at >= since) IS TRUE  -- So that it is not read by finish time.
            );
        END IF;
        low := span.last_id + 1;
    END LOOP;
END $$;

-- The range of ids that holds these batches' items and their retries.
CREATE FUNCTION ids_of_batches(batch_ids bigint[], OUT low bigint, OUT high bigint) STABLE LANGUAGE plpgsql AS $$
BEGIN
    SELECT coalesce(min(first_item_id), 1), coalesce(max(last_item_id), 0) INTO low, high
    FROM batches WHERE id = ANY(batch_ids);
    WITH RECURSIVE retries AS (
        SELECT id FROM items WHERE predecessor_id BETWEEN low AND high AND batch_id = ANY(batch_ids)
        UNION ALL
        SELECT next.id FROM retries, LATERAL (SELECT id FROM items WHERE predecessor_id = retries.id OFFSET 0) AS next
    )
    SELECT greatest(high, max(id)) INTO high FROM retries;
END $$;

-- The items that retention has removed, so that a queue's totals over its whole life are still known.
CREATE TABLE removed_counts (
    queue_id int NOT NULL,
    status item_status NOT NULL,
    n bigint NOT NULL,
    PRIMARY KEY (queue_id, status)
);
