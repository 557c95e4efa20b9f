CREATE TYPE claim_fact AS (
    id bigint,
    priority smallint,
    created_at timestamptz,
    defer_until timestamptz,
    due_at timestamptz,
    risk_at timestamptz,
    version int,
    started_at timestamptz
);

-- What `claimed_item` lacks, for items with no past: no earlier attempt, progress or event.
-- It is volatile, so that in the statement that made the claim it sees the items as the claim did.
CREATE FUNCTION claim_facts(claimed claimed_item[]) RETURNS claim_fact[] LANGUAGE plpgsql VOLATILE STRICT
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
    RETURN ARRAY(
        SELECT (i.id, i.priority, i.created_at, i.defer_until, i.due_at, i.risk_at, i.version, now())::claim_fact
        FROM unnest(claimed) AS c, LATERAL (SELECT * FROM items WHERE id = c.id OFFSET 0) AS i
        WHERE i.predecessor_id IS NULL AND i.progress IS NULL
            AND (SELECT true FROM item_events WHERE (queue_id, item_id) = (i.queue_id, i.id) LIMIT 1) IS NULL
    );
END $$;
