-- Its cost makes the planner test a row's queue first, so that it never meets an encrypted value.
CREATE FUNCTION plain_text(value bytea) RETURNS text IMMUTABLE STRICT LANGUAGE plpgsql COST 100 AS $$
BEGIN
    RETURN convert_from(value, 'UTF8');
END $$;

-- When the items in each span of ids were created: see items/spans.py. Null for a span with no items.
CREATE TABLE item_spans (
    last_id bigint PRIMARY KEY,
    first_id bigint NOT NULL,
    earliest timestamptz,
    latest timestamptz
);

-- Every transaction that took an id up to `settled_id` must have ended.
CREATE FUNCTION note_item_spans(settled_id bigint, span int) RETURNS void LANGUAGE sql SET jit = off AS $$
    INSERT INTO item_spans
    SELECT last_id, last_id - span + 1, times.*
    FROM generate_series((SELECT coalesce(max(last_id), 0) FROM item_spans) + span, settled_id, span) AS last_id,
        LATERAL (SELECT min(created_at), max(created_at) FROM items WHERE id BETWEEN last_id - span + 1 AND last_id) AS times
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
