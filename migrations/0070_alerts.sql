-- From a rule to a receiver: what happens is gathered in `alert_news`, worded as one row of `alerts`, and sent once
-- for each row of `deliveries`. Each step commits with the one before it, so a crash loses nothing.

CREATE TABLE destinations (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key uuid NOT NULL,
    name text NOT NULL,
    name_key text COLLATE "C" NOT NULL UNIQUE,
    channel text NOT NULL,
    sealed bytea NOT NULL  -- All its settings, secrets included, sealed by the service key.
);

-- `settings` is alerts/definition.py's RuleSettings.
CREATE TABLE alert_rules (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key uuid NOT NULL DEFAULT gen_random_uuid(),  -- Names its incidents, so that no other Relevo's rule resolves them.
    name text NOT NULL,
    name_key text COLLATE "C" NOT NULL UNIQUE,
    queue_id int,
    schedule_id int REFERENCES schedules ON DELETE CASCADE,
    settings json NOT NULL,
    since timestamptz NOT NULL DEFAULT now(),  -- What happened earlier is not its news.
    check_at timestamptz,  -- Null for a rule that only the feed drives.
    checked_at timestamptz,
    kind text GENERATED ALWAYS AS (settings ->> 'when') STORED,
    enabled boolean GENERATED ALWAYS AS ((settings ->> 'enabled')::boolean) STORED,
    CHECK (num_nonnulls(queue_id, schedule_id) = 1)
) WITH (fillfactor = 50);
CREATE INDEX ON alert_rules (queue_id);
CREATE INDEX ON alert_rules (schedule_id);

CREATE TABLE alert_routes (
    rule_id int NOT NULL REFERENCES alert_rules ON DELETE CASCADE,
    destination_id int NOT NULL REFERENCES destinations,
    position int NOT NULL,
    PRIMARY KEY (rule_id, destination_id)
);

-- What a rule's last check found, so that nothing is reported twice: ids of items, batches or slots, or 0 while a
-- lasting condition holds.
CREATE TABLE alert_marks (
    rule_id int NOT NULL REFERENCES alert_rules ON DELETE CASCADE,
    kind text NOT NULL,
    mark bigint NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (rule_id, kind, mark)
);

-- What a rule has yet to tell: `n` events, of which the latest are kept.
CREATE TABLE alert_news (
    rule_id int NOT NULL REFERENCES alert_rules ON DELETE CASCADE,
    kind text NOT NULL,
    n bigint NOT NULL,
    events text[] NOT NULL,
    first_at timestamptz NOT NULL,
    due_at timestamptz,  -- Null when there is nothing to tell.
    paced_until timestamptz NOT NULL DEFAULT now(),  -- Each alert moves it on, and so spends the rule's allowance.
    PRIMARY KEY (rule_id, kind)
);

CREATE TABLE alerts (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now(),
    key uuid NOT NULL,
    -- Who may see it: a schedule's folder, or else the queue's. With neither, only admins.
    queue_id int,
    folder_id int,
    rule text,
    title text NOT NULL,
    sealed bytea NOT NULL  -- The message.
);
CREATE INDEX ON alerts (created_at);

CREATE TYPE delivery_status AS ENUM ('pending', 'sent', 'failed');

-- The outbox, and afterwards the log.
CREATE TABLE deliveries (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    alert_id bigint NOT NULL REFERENCES alerts ON DELETE CASCADE,
    destination_id int REFERENCES destinations ON DELETE SET NULL,
    destination text NOT NULL,  -- Its name at the time.
    recipient text,
    thread text,  -- Deliveries that share one go in order, so an all-clear never overtakes its alert.
    status delivery_status NOT NULL DEFAULT 'pending',
    attempts int NOT NULL DEFAULT 0,
    attempts_left int NOT NULL,
    next_attempt_at timestamptz,  -- While an attempt runs, when to presume that its server has died.
    sent_at timestamptz,
    error text,
    CHECK ((status = 'pending') = (next_attempt_at IS NOT NULL))
);
CREATE INDEX ON deliveries (alert_id);
CREATE INDEX deliveries_due ON deliveries (next_attempt_at) WHERE status = 'pending';
CREATE INDEX deliveries_in_thread ON deliveries (thread, id) WHERE status = 'pending';

-- A late success marks an outcome unknown without a change of status, so the feed does not tell of it.
CREATE INDEX results_of_unknown_outcome ON results (queue_id, item_id) WHERE outcome_unknown;
CREATE INDEX batches_by_done ON batches (queue_id, done_at) WHERE done_at IS NOT NULL;
