-- What people and schedules do to items. Each caller first locks the items with lock_items().

CREATE VIEW item_states AS
SELECT i.id, i.queue_id, i.key,
    coalesce(r.status, CASE WHEN l.item_id IS NULL THEN 'new' ELSE 'in_progress' END::item_status) AS status,
    coalesce(r.outcome_unknown, false) AS outcome_unknown, r.resolution
FROM items i
    LEFT JOIN leases l ON (l.queue_id, l.item_id) = (i.queue_id, i.id)
    LEFT JOIN results r ON (r.queue_id, r.item_id) = (i.queue_id, i.id);

-- An item moves between three tables, so whichever row it has is locked, and one that got away is looked for again.
CREATE FUNCTION lock_items(ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- In the order that a result takes them, lease and then gates, or the two would deadlock.
    PERFORM FROM (SELECT id, queue_id FROM items WHERE id = ANY(ids) ORDER BY id) AS i
    WHERE EXISTS (SELECT FROM leases WHERE (queue_id, item_id) = (i.queue_id, i.id) FOR UPDATE);
    PERFORM lock_gates_of(ids);
    FOR attempt IN 1 .. 100 LOOP
        ids := ARRAY(
            SELECT id FROM (SELECT id, queue_id FROM items WHERE id = ANY(ids) ORDER BY id) AS i
            WHERE NOT EXISTS (SELECT FROM waiting WHERE (queue_id, item_id) = (i.queue_id, i.id) FOR UPDATE)
                AND NOT EXISTS (SELECT FROM leases WHERE (queue_id, item_id) = (i.queue_id, i.id) FOR UPDATE)
                AND NOT EXISTS (SELECT FROM results WHERE (queue_id, item_id) = (i.queue_id, i.id) FOR UPDATE)
        );
        IF ids = '{}' THEN RETURN; END IF;
    END LOOP;
    RAISE 'items kept moving' USING ERRCODE = 'lock_not_available';
END $$;

-- Gives waiting or finished items a final status. Items in progress are left alone.
-- They must be locked. Each is looked up on its own: when ANALYZE has seen a table empty, a plain join scans it all.
CREATE FUNCTION set_final_status(ids bigint[], final item_status) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET jit = off AS $$
BEGIN
    -- A batch counts chains by their last item, so deleting an earlier one is not its concern.
    INSERT INTO feed (queue_id, batch_id, schedule_id, was, became, n, item_ids)
    SELECT i.queue_id, CASE WHEN s.status <> 'retried' THEN i.batch_id END, i.schedule_id, s.status, final, count(*),
        array_agg(i.id)
    FROM items i JOIN item_states s USING (id)
    WHERE i.id = ANY(ids) AND s.status NOT IN ('in_progress', final) GROUP BY 1, 2, 3, 4;

    UPDATE results SET status = final WHERE ctid = ANY(ARRAY(
        SELECT (SELECT ctid FROM results WHERE (queue_id, item_id) = (i.queue_id, i.id)) FROM items i WHERE id = ANY(ids)
    ));

    WITH gone AS (
        DELETE FROM waiting WHERE ctid = ANY(ARRAY(
            SELECT (SELECT ctid FROM waiting WHERE (queue_id, item_id) = (i.queue_id, i.id)) FROM items i WHERE id = ANY(ids)
        ))
        RETURNING item_id, queue_id
    )
    INSERT INTO results (item_id, queue_id, status) SELECT item_id, queue_id, final FROM gone;
    PERFORM admit(ids);
END $$;

-- Whether an item keeps its chain's reference taken: it is waiting, running, done or of unknown outcome.
CREATE FUNCTION keeps_reference(s item_states) RETURNS boolean IMMUTABLE LANGUAGE sql
RETURN s.status IN ('new', 'in_progress', 'successful')
    OR (s.status <> 'deleted' AND (s.outcome_unknown OR s.resolution IS NOT DISTINCT FROM 'done'));

-- Items of one chain are locked apart, so deleting one and retrying another take turns at the chain's reference.
CREATE FUNCTION lock_references(ids bigint[]) RETURNS void LANGUAGE sql AS $$
    SELECT FROM items i JOIN item_references owned USING (queue_id, reference)
    WHERE i.id = ANY(ids) ORDER BY owned.item_id FOR UPDATE OF owned
$$;

CREATE FUNCTION delete_items(ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    freed item_references[];
BEGIN
    PERFORM set_final_status(ids, 'deleted');
    PERFORM lock_references(ids);
    WITH gone AS (
        DELETE FROM item_references owned USING items i
        WHERE i.id = ANY(ids) AND (owned.queue_id, owned.reference) = (i.queue_id, i.reference)
            AND owned.item_id = coalesce(i.first_id, i.id)
            AND NOT EXISTS (SELECT FROM item_states s WHERE s.key = i.key AND keeps_reference(s))
        RETURNING owned
    )
    SELECT array_agg(owned) INTO freed FROM gone;
    -- Chains from before references were made unique may share one. It passes to the oldest that needs it.
    INSERT INTO item_references (item_id, queue_id, reference)
    SELECT heir.id, f.queue_id, f.reference FROM unnest(freed) AS f, LATERAL (
        SELECT coalesce(i.first_id, i.id) AS id FROM items i JOIN item_states s USING (id)
        WHERE (i.queue_id, i.reference) = (f.queue_id, f.reference) AND keeps_reference(s) ORDER BY 1 LIMIT 1
    ) AS heir;
END $$;

-- Takes back the references that these items' chains gave up. Gives the items whose reference another chain has.
CREATE FUNCTION retake_references(ids bigint[]) RETURNS TABLE (id bigint, owner_id bigint) LANGUAGE sql AS $$
    SELECT lock_references(ids);

    INSERT INTO item_references (item_id, queue_id, reference)
    SELECT coalesce(i.first_id, i.id), i.queue_id, i.reference FROM items i JOIN queues q ON q.id = i.queue_id
    WHERE i.id = ANY(ids) AND q.unique_references AND i.reference IS NOT NULL ORDER BY i.id
    ON CONFLICT DO NOTHING;

    SELECT i.id, owned.item_id FROM items i JOIN queues q ON q.id = i.queue_id
        JOIN item_references owned ON (owned.queue_id, owned.reference) = (i.queue_id, i.reference)
    WHERE i.id = ANY(ids) AND q.unique_references AND owned.item_id <> coalesce(i.first_id, i.id);
$$;

-- Asks the robots to stop. The items stay theirs until they report, their leases end, or the time is up.
CREATE FUNCTION request_stop(ids bigint[], grace_seconds float8) RETURNS void LANGUAGE sql AS $$
    UPDATE leases l SET stop_code = 'stopped', stop_by = least(stop_by, now() + make_interval(secs => grace_seconds))
    FROM items i WHERE i.id = ANY(ids) AND (l.queue_id, l.item_id) = (i.queue_id, i.id)
$$;
