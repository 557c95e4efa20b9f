-- What changed: `n` items went from `was` (null when just added) to `became`. Writers only append, so no row is
-- contended. A duty deletes rows in the transaction that acts on them; commits arrive out of order, so there is
-- no id or time to follow.
CREATE TABLE feed (
    at timestamptz NOT NULL DEFAULT now(),
    queue_id int NOT NULL,
    batch_id bigint,
    schedule_id int,
    was item_status,
    became item_status,  -- Null when the rows were removed for good.
    n int NOT NULL,
    item_ids bigint[],  -- Null for items that were added or claimed, unless they are runs.
    error_kind error_kind,
    retry_number smallint,
    seconds float8[]  -- How long each was worked, when it was in progress.
) WITH (autovacuum_vacuum_cost_delay = 0);
ALTER TABLE feed ALTER item_ids SET STORAGE EXTERNAL, ALTER seconds SET STORAGE EXTERNAL;

-- Changes that a reader failed on, kept for it under its function's name until it succeeds.
CREATE TABLE unread_changes (reader text NOT NULL, failures int NOT NULL, LIKE feed);
CREATE INDEX ON unread_changes (failures, reader, at);

-- Roll-ups of the feed. Add the rows still in the feed for an exact figure, as the two views do.
CREATE TABLE rolled_counts (
    queue_id int NOT NULL,
    batch_id bigint NOT NULL,  -- 0 for the whole queue.
    status item_status NOT NULL,
    n bigint NOT NULL,
    PRIMARY KEY (queue_id, batch_id, status)
) WITH (fillfactor = 50);

CREATE TABLE rolled_minutes (
    queue_id int NOT NULL,
    minute timestamptz NOT NULL,
    was item_status,
    became item_status NOT NULL,
    error_kind error_kind,
    n bigint NOT NULL,
    seconds float8 NOT NULL,
    UNIQUE NULLS NOT DISTINCT (queue_id, minute, was, became, error_kind)
) WITH (fillfactor = 80);

CREATE TABLE rolled_work (
    queue_id int PRIMARY KEY,
    n bigint NOT NULL,
    seconds float8 NOT NULL
) WITH (fillfactor = 50);

-- Items by status. Leaving out 'retried' gives a count of chains.
CREATE VIEW item_counts AS
SELECT queue_id, batch_id, status, sum(n)::bigint AS n
FROM (
    SELECT queue_id, batch_id, status, n FROM rolled_counts
    UNION ALL
    SELECT feed.queue_id, scope.batch_id, move.status, move.n
    FROM feed,
        LATERAL (VALUES (0), (feed.batch_id)) AS scope (batch_id),
        LATERAL (VALUES (feed.was, -feed.n), (feed.became, feed.n)) AS move (status, n)
    WHERE scope.batch_id IS NOT NULL AND move.status IS NOT NULL
) AS parts
GROUP BY queue_id, batch_id, status;

-- Changes of status by minute. A minute may have several rows: sum them.
CREATE VIEW minute_counts AS
SELECT * FROM rolled_minutes
UNION ALL
SELECT queue_id, date_bin('1 minute', at, 'epoch'), was, became, error_kind, n,
    (SELECT coalesce(sum(s), 0) FROM unnest(seconds) AS s)
FROM feed WHERE became IS NOT NULL;
