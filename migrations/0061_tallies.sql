-- What became of a queue's items, by the minute. With age, rows are folded into wider ones, and at last into one
-- that starts in 1970. So any moment is counted in exactly one row, and a queue has about 300.
CREATE TABLE tallies (
    queue_id int NOT NULL,
    width int NOT NULL,  -- Seconds.
    start timestamptz NOT NULL,
    new bigint NOT NULL,
    in_progress bigint NOT NULL,
    successful bigint NOT NULL,
    failed bigint NOT NULL,
    abandoned bigint NOT NULL,
    retried bigint NOT NULL,
    deleted bigint NOT NULL,
    postponed bigint NOT NULL,
    application_errors bigint NOT NULL,
    business_errors bigint NOT NULL,
    handled bigint NOT NULL,
    seconds float8 NOT NULL,
    most_retries int NOT NULL,
    times jsonb NOT NULL,  -- How many handling times fell in each band.
    PRIMARY KEY (queue_id, width, start)
) WITH (fillfactor = 80);
CREATE INDEX ON tallies (width, start);

CREATE FUNCTION add_counts(counts jsonb, more jsonb) RETURNS jsonb IMMUTABLE LANGUAGE sql RETURN counts || (
    SELECT coalesce(jsonb_object_agg(key, value::bigint + coalesce((counts -> key)::bigint, 0)), '{}')
    FROM jsonb_each(more)
);

-- The latest failed attempts that nobody has dismissed. Only the feed's reader adds rows, so ids rise with commits.
CREATE TABLE error_feed (
    id bigint GENERATED ALWAYS AS IDENTITY,
    queue_id int NOT NULL,
    item_id bigint NOT NULL,
    PRIMARY KEY (queue_id, id)
);

-- Failures that nobody has dealt with. Without it, counting them would walk every old failure.
CREATE INDEX results_needing_a_person ON results (queue_id, outcome_unknown)
    WHERE status IN ('failed', 'abandoned') AND (outcome_unknown OR review_status <> 'verified');
