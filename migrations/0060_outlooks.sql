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

-- The item that has waited longest since it could first be worked. No index orders by that, but nothing waits from
-- before it was added. So the first added settle it, unless they were all put off until after the rest began to come.
CREATE FUNCTION oldest_waiting(queue int) RETURNS TABLE (item_id bigint, since timestamptz) STABLE LANGUAGE plpgsql
ROWS 1 SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
#variable_conflict use_column
DECLARE
    size int;
    is_settled boolean;
BEGIN
    FOREACH size IN ARRAY '{100,2000}'::int[] LOOP
        WITH first_added AS (SELECT item_id, since, state FROM waiting WHERE queue_id = queue ORDER BY item_id LIMIT size)
        SELECT best.item_id, best.since,
            seen.n < size OR best.since <= (SELECT created_at FROM items WHERE id = seen.last_id)
        INTO item_id, since, is_settled
        FROM (SELECT count(*) AS n, max(item_id) AS last_id FROM first_added) AS seen
            LEFT JOIN (SELECT * FROM first_added WHERE state <> 'deferred' ORDER BY since, item_id LIMIT 1) AS best ON true;
        IF is_settled THEN
            IF item_id IS NOT NULL THEN RETURN NEXT; END IF;
            RETURN;
        END IF;
    END LOOP;
    -- Each state has its own index, so deferred items are not walked.
    RETURN QUERY SELECT item_id, since FROM waiting WHERE queue_id = queue AND state = 'ready'
        UNION ALL SELECT item_id, since FROM waiting WHERE queue_id = queue AND state = 'held'
        ORDER BY since, item_id LIMIT 1;
END $$;
