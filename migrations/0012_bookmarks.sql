-- While an old snapshot (a backup, a long report) lives, claimed rows cannot be cleaned out of the ready line's index,
-- and each claim would step over them all. Claims then resume from a bookmark. That can pass over an item, so a
-- bookmark is put back to the front twice a second, counts for one second, and is not used when it leaves a claim short.
CREATE TABLE line_bookmarks (
    queue_id int PRIMARY KEY,
    rank smallint NOT NULL,
    due timestamptz NOT NULL,
    item_id bigint NOT NULL,
    set_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    moved_at timestamptz NOT NULL DEFAULT clock_timestamp()
);

-- A run of one queue's ready line: where it starts, and the seats of the flush that it is to fill.
CREATE TYPE stretch AS (queue_id int, rank smallint, due timestamptz, item_id bigint, seats_before int, seats int);

CREATE FUNCTION cleanup_is_held_back() RETURNS boolean LANGUAGE sql
RETURN EXISTS (SELECT FROM pg_stat_get_activity(NULL) WHERE greatest(age(backend_xmin), age(backend_xid)) > 200)
    OR EXISTS (SELECT FROM pg_replication_slots WHERE age(xmin) > 200);

-- Bookmarks those of the queues whose front is slow to reach.
CREATE FUNCTION set_bookmarks(queue_ids int[]) RETURNS void LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    queue int;
    started timestamptz;
    front waiting;
    marks line_bookmarks[];
BEGIN
    IF NOT cleanup_is_held_back() THEN RETURN; END IF;
    FOREACH queue IN ARRAY queue_ids LOOP
        CONTINUE WHEN (SELECT set_at FROM line_bookmarks WHERE queue_id = queue) > now() - interval '0.3 seconds';
        started := clock_timestamp();
        SELECT * INTO front FROM waiting WHERE queue_id = queue AND state = 'ready' ORDER BY rank, due, item_id LIMIT 1;
        IF FOUND AND clock_timestamp() - started > interval '0.5 ms' THEN
            marks := marks || (queue, front.rank, front.due, front.item_id, started, started)::line_bookmarks;
        END IF;
    END LOOP;
    INSERT INTO line_bookmarks SELECT * FROM unnest(marks) ORDER BY queue_id ON CONFLICT (queue_id) DO UPDATE
    SET (rank, due, item_id, set_at, moved_at) = (excluded.rank, excluded.due, excluded.item_id, excluded.set_at, now());
END $$;

-- The stretch from the first ready item at its queue's bookmark, or as it was if too few are left there.
CREATE FUNCTION from_bookmark(INOUT wanted stretch) LANGUAGE plpgsql AS $$
DECLARE
    mark line_bookmarks := (SELECT b FROM line_bookmarks b WHERE queue_id = wanted.queue_id);
    ahead stretch[] := ARRAY(
        SELECT (queue_id, rank, due, item_id, wanted.seats_before, wanted.seats)::stretch FROM waiting
        WHERE queue_id = wanted.queue_id AND state = 'ready' AND (rank, due, item_id) >= (mark.rank, mark.due, mark.item_id)
        ORDER BY rank, due, item_id LIMIT wanted.seats
    );
BEGIN
    IF cardinality(ahead) < wanted.seats THEN RETURN; END IF;
    wanted := ahead[1];
    IF mark.moved_at < now() - interval '50 ms' THEN
        UPDATE line_bookmarks SET rank = wanted.rank, due = wanted.due, item_id = wanted.item_id, moved_at = now()
        WHERE ctid = (
            SELECT ctid FROM line_bookmarks WHERE (queue_id, set_at) = (wanted.queue_id, mark.set_at) FOR UPDATE SKIP LOCKED
        );
    END IF;
END $$;
