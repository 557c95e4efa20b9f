-- The latest forecast of each queue that has an SLA or deadlines, so that lists and alerts need not replay backlogs.
CREATE TABLE outlooks (
    queue_id int PRIMARY KEY,
    stale_at timestamptz NOT NULL,
    outlook json  -- Null while the first is being worked out.
) WITH (fillfactor = 50);

-- A robot works a queue if it holds one of its items, has asked for one lately (a claim may wait for 60 seconds),
-- or is busy with what it got from a claim that named this queue among others.
CREATE VIEW working_robots AS
WITH holding AS MATERIALIZED (
    SELECT queue_id, account_id, count(*) AS held, max(started_at) AS claimed_at FROM leases GROUP BY 1, 2
)
SELECT queue_id, account_id, coalesce(held, 0)::int AS held
FROM holding
    FULL JOIN robot_sightings USING (queue_id, account_id)
    LEFT JOIN (SELECT account_id, max(claimed_at) AS claimed_at FROM holding GROUP BY 1) AS busy USING (account_id)
WHERE held IS NOT NULL OR seen_at > least(now(), busy.claimed_at) - interval '90 seconds';

-- The item that has waited longest since it could first be worked. No index orders by that, so it is sought among
-- the first added. Only when those are all deferred are the other indexes read whole.
CREATE FUNCTION oldest_waiting(queue int) RETURNS TABLE (item_id bigint, since timestamptz) STABLE LANGUAGE plpgsql
ROWS 1 SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY SELECT item_id, since
        FROM (SELECT item_id, since, state FROM waiting WHERE queue_id = queue ORDER BY item_id LIMIT 200) AS first_added
        WHERE state <> 'deferred' ORDER BY since, item_id LIMIT 1;
    IF FOUND THEN RETURN; END IF;
    RETURN QUERY SELECT item_id, since FROM waiting WHERE queue_id = queue AND item_id = least(
        -- "+ 0" keeps the planner from walking the primary key past every deferred item.
        (SELECT min(item_id + 0) FROM waiting WHERE queue_id = queue AND state = 'ready'),
        (SELECT min(item_id + 0) FROM waiting WHERE queue_id = queue AND state = 'held')
    );
END $$;
