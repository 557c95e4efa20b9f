-- An archiving queue's cutoff moves by the hour, so that steady work makes a few files an hour and not hundreds.
CREATE VIEW retention_cutoffs AS
SELECT id AS queue_id,
    CASE WHEN settings -> 'retention' ->> 'action' = 'archive' THEN date_bin('1 hour', now(), 'epoch') ELSE now() END
        - make_interval(days => (settings -> 'retention' ->> 'days')::int) AS cutoff
FROM queues WHERE deleted_at IS NULL AND settings -> 'retention' ->> 'days' IS NOT NULL;

-- Deleting an item closes the question, as it cannot be settled or reviewed afterwards.
CREATE FUNCTION awaits_a_person(status item_status, outcome_unknown boolean, review review_status, settled resolution)
RETURNS boolean IMMUTABLE LANGUAGE sql
RETURN outcome_unknown AND status <> 'deleted'
    OR review = 'in_review' AND status IN ('failed', 'abandoned') AND settled IS DISTINCT FROM 'done';

-- The last items of the chains that ended before the cutoff, oldest first.
CREATE FUNCTION old_chain_ends(queue int, cutoff timestamptz, at_most int) RETURNS SETOF bigint STABLE LANGUAGE sql
SET enable_seqscan = off SET enable_sort = off SET jit = off AS $$
    SELECT item_id FROM results r
    WHERE queue_id = queue AND finished_at < cutoff AND NOT awaits_a_person(status, outcome_unknown, review_status, resolution)
        AND NOT EXISTS (SELECT FROM items WHERE predecessor_id = r.item_id OFFSET 0)
    ORDER BY finished_at LIMIT at_most
$$;

-- A row is committed with the removal of its file's items.
CREATE TABLE archives (
    id bigint GENERATED ALWAYS AS IDENTITY,
    queue_id int NOT NULL,
    file text NOT NULL,
    server text NOT NULL,
    size bigint NOT NULL,
    items int NOT NULL,
    first_item_id bigint NOT NULL,
    last_item_id bigint NOT NULL,
    finished_from timestamptz NOT NULL,
    finished_to timestamptz NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (queue_id, id)
);
