-- Claims that ask for the same thing stand in one line, and each wanted item is a numbered seat in the flush.
CREATE TYPE claim_line AS (
    queue_ids int[],
    strategy claim_strategy,
    reference text,
    reference_prefix text,
    seats_before int,
    seats int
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

CREATE FUNCTION ready_front(queue int, wanted int, tried bigint[]) RETURNS SETOF waiting STABLE LANGUAGE sql AS $$
    SELECT * FROM waiting WHERE queue_id = queue AND state = 'ready' AND item_id <> ALL(tried)
    ORDER BY rank, due, item_id LIMIT wanted
$$;

-- Looks at the front of a ready line, or at the part of it that has a reference, without locking.
CREATE FUNCTION peek_ready(queue int, line claim_line, wanted int, tried bigint[]) RETURNS SETOF waiting STABLE
LANGUAGE plpgsql AS $$
DECLARE
    named bigint[];
BEGIN
    IF line.reference IS NULL AND line.reference_prefix IS NULL THEN
        RETURN QUERY SELECT * FROM ready_front(queue, wanted, tried);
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
    depth int;
    is_narrowed boolean := coalesce(line.reference, line.reference_prefix) IS NOT NULL;
    all_by_deadline boolean := (SELECT bool_and(by_deadline) FROM queues WHERE id = ANY(line.queue_ids));
BEGIN
    IF line.strategy <> 'priority' THEN
        INSERT INTO claim_turns AS t (line, queue_id) SELECT line_key, unnest(line.queue_ids)
        ON CONFLICT ON CONSTRAINT claim_turns_pkey DO UPDATE SET served = t.served;
    END IF;
    IF line.strategy = 'fair' THEN PERFORM weigh_work(line_key); END IF;
    WHILE wanted > 0 LOOP
        -- Only the queues with the best first items can give any, so among many a shallow look comes first.
        chosen_from := line.queue_ids;
        depth := CASE WHEN cardinality(chosen_from) > 2 * wanted THEN 1 ELSE wanted END;
        LOOP
            SELECT (array_agg(item_id))[:wanted], (array_agg(queue_id))[:wanted] INTO chosen, chosen_from FROM (
                SELECT w.item_id, w.queue_id
                FROM unnest(chosen_from) AS q (id)
                    CROSS JOIN LATERAL (
                        SELECT * FROM ready_front(q.id, depth, tried) WHERE q.id <> ALL(tripped) AND NOT is_narrowed
                        UNION ALL SELECT * FROM peek_ready(q.id, line, depth, tried)
                            WHERE q.id <> ALL(tripped) AND is_narrowed
                        UNION ALL SELECT * FROM peek_probe(q.id, line, tried) WHERE q.id = ANY(tripped)
                    ) AS w
                    LEFT JOIN claim_turns t ON (t.line, t.queue_id) = (line_key, q.id) AND line.strategy <> 'priority'
                WINDOW its_queue AS (PARTITION BY q.id ORDER BY w.rank, w.due, w.item_id),
                    its_rank AS (PARTITION BY q.id, w.rank ORDER BY w.due, w.item_id)
                ORDER BY
                    CASE WHEN line.strategy = 'fair'
                        THEN t.counted_seconds + (row_number() OVER its_queue - 1) * t.mean_seconds END,
                    -- Each queue keeps its order.
                    CASE WHEN all_by_deadline THEN w.rank ELSE max(w.rank % 5) OVER its_queue END,
                    CASE WHEN line.strategy = 'round_robin' THEN row_number() OVER its_rank END,
                    t.served, w.due, CASE WHEN w.rank >= 5 THEN w.rank END NULLS FIRST, w.item_id
            ) AS in_order;
            EXIT WHEN depth = wanted;
            depth := wanted;
        END LOOP;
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
