-- An item is a row in `items`, which claims never rewrite, plus exactly one row in `waiting`, `leases` or `results`.
-- These tables have no foreign keys: each would cost a look-up per item on the hot path.
-- Columns of type bytea that hold users' text are sealed by the queue's cipher, which is a no-op unless encrypted.

CREATE TYPE item_status AS ENUM ('new', 'in_progress', 'successful', 'failed', 'abandoned', 'retried', 'deleted');
CREATE TYPE error_kind AS ENUM ('application', 'business');
CREATE TYPE outcome AS ENUM ('successful', 'application', 'business', 'postponed', 'expired');
CREATE TYPE waiting_state AS ENUM ('ready', 'deferred', 'held');
CREATE TYPE review_status AS ENUM ('none', 'in_review', 'verified', 'retried');
CREATE TYPE resolution AS ENUM ('done', 'not_done');

CREATE SEQUENCE item_ids AS bigint CACHE 1;  -- With a cache, ids would not be oldest-first across connections.

CREATE TABLE items (
    id bigint PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now(),
    key uuid NOT NULL,
    queue_id int NOT NULL,
    version int NOT NULL DEFAULT 1,
    priority smallint NOT NULL,
    retry_number smallint NOT NULL DEFAULT 0,
    manual_retry_number int NOT NULL DEFAULT 0,
    defer_until timestamptz,
    due_at timestamptz,
    risk_at timestamptz,
    batch_id bigint,
    batch_row int,
    schedule_id int,
    scheduled_for timestamptz,
    timeout_seconds int,
    -- These four are null in the first item of a chain. A retry with retry_number 0 was made by a person.
    first_id bigint,
    predecessor_id bigint,
    predecessor_unique_key uuid,
    unique_key uuid,
    reference text COLLATE "C",
    group_name text COLLATE "C",
    schedule text,  -- Its name when the run was made.
    gates text[],
    retry jsonb,
    data bytea NOT NULL,
    checkpoint bytea,
    progress bytea
);
-- The predicate keeps a planner with stale statistics from walking this whole index to find an id.
CREATE INDEX items_by_queue ON items (queue_id, id) WHERE queue_id IS NOT NULL;
CREATE INDEX items_by_key ON items (key);
CREATE INDEX items_by_reference ON items (queue_id, reference) WHERE reference IS NOT NULL;
CREATE UNIQUE INDEX items_have_one_successor ON items (predecessor_id) WHERE predecessor_id IS NOT NULL;

-- Groups are indexed by this alone. Given `queue_id` too, a planner with stale statistics may walk the whole queue.
CREATE FUNCTION group_key(queue_id int, group_name text) RETURNS text IMMUTABLE STRICT LANGUAGE sql
RETURN queue_id::text || ':' || group_name;

CREATE TABLE waiting (
    item_id bigint NOT NULL,
    due timestamptz NOT NULL,  -- 'infinity' for none, so that it sorts last.
    since timestamptz NOT NULL,  -- When it could first be worked; for a deferred item, when it can.
    queue_id int NOT NULL,
    state waiting_state NOT NULL,
    rank smallint NOT NULL,
    lift_at timestamptz,  -- When aging next raises its priority.
    place bigint,  -- Its chain's place in its group.
    group_name text COLLATE "C",
    gates text[],
    PRIMARY KEY (queue_id, item_id)
) WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 0);
-- Only what can be claimed now is in the ready line, so deferred and held items cost claims nothing.
CREATE INDEX ready_line ON waiting (queue_id, rank, due, item_id) WHERE state = 'ready';
CREATE INDEX waiting_deferred ON waiting (queue_id, since) WHERE state = 'deferred';
CREATE INDEX waiting_held ON waiting (queue_id, (gates IS NULL)) WHERE state = 'held';
CREATE INDEX waiting_to_age ON waiting (lift_at) WHERE lift_at IS NOT NULL;
CREATE INDEX waiting_in_group ON waiting (group_key(queue_id, group_name), place) WHERE group_name IS NOT NULL;
CREATE INDEX waiting_at_gates ON waiting USING gin (gates) WITH (fastupdate = off) WHERE gates IS NOT NULL;
CREATE UNIQUE INDEX group_has_one_ready_item ON waiting (group_key(queue_id, group_name))
    WHERE group_name IS NOT NULL AND state = 'ready';

CREATE TABLE leases (
    item_id bigint NOT NULL,
    started_at timestamptz NOT NULL,
    until timestamptz NOT NULL,
    queue_id int NOT NULL,
    account_id int NOT NULL,
    seconds int NOT NULL,
    retry_number smallint NOT NULL,
    no_return boolean NOT NULL DEFAULT false,
    claim_key uuid,  -- The claim's idempotency key, which so lasts as long as its leases.
    claim_fingerprint bigint,
    batch_id bigint,
    schedule_id int,
    timeout_at timestamptz,
    stop_by timestamptz,
    stop_code text,  -- 'timeout' or 'stopped', once the robot has been asked to stop.
    token bytea NOT NULL,  -- The queue's id, the chain's key and the claim's random part.
    group_name text COLLATE "C",
    gates text[],
    PRIMARY KEY (queue_id, item_id)
) WITH (autovacuum_vacuum_cost_delay = 0);
CREATE INDEX leases_by_claim_key ON leases (claim_key) WHERE claim_key IS NOT NULL;
CREATE INDEX leases_through_gates ON leases USING gin (gates) WITH (fastupdate = off) WHERE gates IS NOT NULL;
CREATE UNIQUE INDEX group_has_one_running_item ON leases (group_key(queue_id, group_name)) WHERE group_name IS NOT NULL;

CREATE TABLE results (
    item_id bigint NOT NULL,
    started_at timestamptz,
    finished_at timestamptz NOT NULL DEFAULT now(),
    queue_id int NOT NULL,
    status item_status NOT NULL,
    account_id int,
    outcome outcome,  -- How its lease ended; null if it never ran.
    review_status review_status NOT NULL DEFAULT 'none',
    outcome_unknown boolean NOT NULL DEFAULT false,
    token bytea,
    reviewer_id int,
    resolution resolution,
    error_kind error_kind,
    error_code text,
    error bytea,  -- Reason and details; null when the service ended the item, and the code says all.
    cause bytea,  -- A keyed hash of the reason, to group failures by.
    output bytea,
    analytics bytea,  -- Never sealed.
    PRIMARY KEY (queue_id, item_id)
);
-- The predicate keeps a plan that was made while the table was small from walking a queue's results to find one.
CREATE INDEX results_by_finish ON results (queue_id, finished_at) WHERE finished_at IS NOT NULL;
CREATE INDEX results_by_status ON results (queue_id, status, item_id) WHERE status <> 'successful';

-- Which chain owns a reference in a queue with unique references. It outlives the chain's rows.
CREATE TABLE item_references (
    item_id bigint NOT NULL,  -- The chain's first item.
    queue_id int NOT NULL,
    reference text COLLATE "C" NOT NULL,
    PRIMARY KEY (queue_id, reference)
);

-- What happened to an item that its own timestamps do not tell.
CREATE TABLE item_events (
    id bigint GENERATED ALWAYS AS IDENTITY,
    queue_id int NOT NULL,
    item_id bigint NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    account_id int,
    kind text NOT NULL,
    detail bytea,
    -- The report behind a postponement or a late result, by which a repeat of it is known.
    token bytea,
    outcome outcome,
    PRIMARY KEY (queue_id, item_id, id)
);
CREATE UNIQUE INDEX lease_is_reported_once ON item_events (queue_id, item_id, token) WHERE token IS NOT NULL;

CREATE TABLE item_logs (
    id bigint GENERATED ALWAYS AS IDENTITY,
    queue_id int NOT NULL,
    item_id bigint NOT NULL,
    at timestamptz NOT NULL,
    level text NOT NULL,
    digest bytea,  -- Of the line as sent, so that a repeated heartbeat does not double it.
    message bytea NOT NULL,
    PRIMARY KEY (queue_id, item_id, id),
    UNIQUE (queue_id, item_id, digest)
);

CREATE TABLE item_steps (
    queue_id int NOT NULL,
    item_id bigint NOT NULL,
    started_at timestamptz NOT NULL,
    finished_at timestamptz NOT NULL,
    digest bytea NOT NULL,
    step bytea NOT NULL,  -- Its name, service and account.
    PRIMARY KEY (queue_id, item_id, started_at, digest)
);

CREATE TABLE batches (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    queue_id int NOT NULL,
    account_id int NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    added int NOT NULL DEFAULT 0,
    skipped int NOT NULL DEFAULT 0,
    rejected int NOT NULL DEFAULT 0,
    -- Its first items lie in this range, which spares `items` an index.
    first_item_id bigint,
    last_item_id bigint,
    done_at timestamptz,  -- When its last chain ended. A retry that reopens one clears it.
    source bytea  -- An upload's file name and headers, sealed. Null for a bulk add.
);
CREATE INDEX ON batches (queue_id, id);

-- Idempotency keys of adds, bulk adds and uploads.
CREATE TABLE request_keys (
    key uuid PRIMARY KEY,
    fingerprint bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    item_id bigint,
    report bytea
);
CREATE INDEX ON request_keys (created_at);

-- When a server last looked for expired leases. A gap means that robots could not reach the service.
CREATE TABLE expiry_watch (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    looked_at timestamptz NOT NULL DEFAULT now()
);
INSERT INTO expiry_watch DEFAULT VALUES;

-- Application failures in a row, for queues with an outage breaker. A success removes the row.
CREATE TABLE breakers (
    queue_id int PRIMARY KEY,
    failures int NOT NULL,
    tripped_at timestamptz,
    probe_at timestamptz
);

CREATE TABLE robot_sightings (
    queue_id int NOT NULL,
    account_id int NOT NULL,
    seen_at timestamptz NOT NULL,
    PRIMARY KEY (queue_id, account_id)
);
