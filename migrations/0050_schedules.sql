-- Whoever writes to these tables first calls lock_schedules(), so their ids rise in the order of their commits.
-- It comes before the locks on queues, gates and items.
CREATE FUNCTION lock_schedules() RETURNS void LANGUAGE sql AS $$
    SELECT pg_advisory_xact_lock(hashtext('relevo schedules'), 0)
$$;

CREATE TABLE calendars (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL,
    name_key text COLLATE "C" NOT NULL UNIQUE,
    description text NOT NULL,
    definition json NOT NULL
);

-- `settings` is schedules/definition.py's ScheduleSettings. What it names is found by the ids here, which survive
-- a rename. The generated columns are the parts that SQL acts on.
CREATE TABLE schedules (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key uuid NOT NULL UNIQUE,
    name text NOT NULL,
    name_key text COLLATE "C" NOT NULL UNIQUE,
    folder_id int NOT NULL REFERENCES folders,
    target_queue_id int NOT NULL,
    watched_queue_id int,
    predecessor_id int,
    calendar_id int REFERENCES calendars,
    settings json NOT NULL,
    data bytea NOT NULL,  -- Sealed by its queue's cipher.
    author_id int NOT NULL REFERENCES accounts,
    created_at timestamptz NOT NULL DEFAULT now(),
    paused boolean NOT NULL DEFAULT false,
    paused_until timestamptz,
    next_at timestamptz,  -- Its next timed slot, even in a pause; null when no more will come.
    moved_from timestamptz,  -- Where the timing had put that slot, if a person moved it.
    window_at timestamptz,  -- When its windows next open or close.
    rests_until timestamptz,  -- It could not fire, and is left alone until then.
    problem text,  -- Why it could not fire the last time it tried. Never holds encrypted data.
    last_number int NOT NULL DEFAULT 0,  -- Of the runs that no timing started.
    in_seconds int,  -- What a `once` timing's `at` was worked out from, so that applying a file again does not move it.
    wake_at timestamptz GENERATED ALWAYS AS (least(paused_until, greatest(next_at, rests_until))) STORED,
    delay_seconds int GENERATED ALWAYS AS ((settings -> 'after' ->> 'delay_seconds')::int) STORED,
    threshold int GENERATED ALWAYS AS ((settings -> 'backlog' ->> 'threshold')::int) STORED,
    items_per_run int GENERATED ALWAYS AS ((settings -> 'backlog' ->> 'items_per_run')::int) STORED,
    max_runs int GENERATED ALWAYS AS ((settings -> 'backlog' ->> 'max_runs')::int) STORED,
    history_days int GENERATED ALWAYS AS ((settings ->> 'history_days')::int) STORED,
    UNIQUE (id, folder_id),
    CONSTRAINT schedule_keeps_its_link FOREIGN KEY (target_queue_id, folder_id) REFERENCES queue_links,
    CONSTRAINT backlog_keeps_its_link FOREIGN KEY (watched_queue_id, folder_id) REFERENCES queue_links,
    CONSTRAINT predecessor_shares_the_folder FOREIGN KEY (predecessor_id, folder_id) REFERENCES schedules (id, folder_id)
);
CREATE INDEX ON schedules (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX ON schedules (window_at) WHERE window_at IS NOT NULL;
CREATE INDEX ON schedules (target_queue_id);
CREATE INDEX ON schedules (watched_queue_id) WHERE watched_queue_id IS NOT NULL;
CREATE INDEX ON schedules (predecessor_id) WHERE predecessor_id IS NOT NULL;

CREATE TYPE slot_trigger AS ENUM ('timing', 'after', 'backlog', 'manual');
CREATE TYPE slot_state AS ENUM (
    'waiting', 'running', 'successful', 'failed', 'stopped', 'cancelled', 'skipped', 'missed', 'replaced'
);

-- Each moment at which a schedule fell due, and what came of it. It outlives the run's items.
CREATE TABLE schedule_slots (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    schedule_id int NOT NULL,  -- In `schedules` or `deleted_schedules`.
    scheduled_for timestamptz NOT NULL,
    number int NOT NULL,  -- 0 for a timed slot.
    trigger slot_trigger NOT NULL,
    account_id int NOT NULL,  -- Who started it by hand, or else the schedule's author.
    state slot_state NOT NULL,
    reason text,  -- A code: why it did not run, or the error's.
    detail bytea,  -- The same in words, or a person's reason. Sealed by the service's cipher.
    slots int NOT NULL DEFAULT 1,  -- A long row of dropped slots shares one record.
    chain uuid,  -- Its run's key.
    item_id bigint,  -- Its run's latest attempt.
    attempts int NOT NULL DEFAULT 0,  -- That were started.
    held boolean NOT NULL DEFAULT false,  -- It has waited for a limit or a lock, so `catch_up` leaves it alone.
    expires_at timestamptz,  -- When its grace ends, with `catch_up: none`. Cleared then, whatever its state.
    created_at timestamptz NOT NULL DEFAULT now(),
    started_at timestamptz,  -- Of its first attempt.
    finished_at timestamptz,  -- Of its last.
    duration_seconds float8,  -- How long its last attempt was worked.
    CONSTRAINT slot_fires_once UNIQUE (schedule_id, scheduled_for, number)
);
CREATE UNIQUE INDEX ON schedule_slots (chain) WHERE chain IS NOT NULL;
CREATE INDEX ON schedule_slots (scheduled_for, id);
CREATE INDEX slots_under_way ON schedule_slots (schedule_id) WHERE state IN ('waiting', 'running');
CREATE INDEX ON schedule_slots (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX ON schedule_slots (schedule_id, expires_at) WHERE expires_at IS NOT NULL;

-- A schedule's slots outlive it. This is what their records need to know of it.
CREATE TABLE deleted_schedules (
    id int PRIMARY KEY,
    key uuid NOT NULL,
    name text NOT NULL,
    name_key text COLLATE "C" NOT NULL,
    folder_id int REFERENCES folders ON DELETE SET NULL,
    history_days int
);
CREATE INDEX ON deleted_schedules (name_key);

-- Nobody can see the history of a deleted folder, so none of it is kept.
CREATE VIEW slot_owners AS
SELECT id, key, name, name_key, folder_id, history_days, false AS deleted FROM schedules
UNION ALL
SELECT id, key, name, name_key, folder_id, CASE WHEN folder_id IS NULL THEN 0 ELSE history_days END, true
FROM deleted_schedules;

-- Slots that a predecessor's success has earned and that have not yet fired.
CREATE TABLE follow_ons (
    schedule_id int NOT NULL REFERENCES schedules ON DELETE CASCADE,
    due_at timestamptz NOT NULL
);
CREATE INDEX ON follow_ons (due_at);
CREATE INDEX ON follow_ons (schedule_id, due_at);

-- What people did to a schedule.
CREATE TABLE schedule_events (
    id bigint GENERATED ALWAYS AS IDENTITY,
    schedule_id int NOT NULL REFERENCES schedules ON DELETE CASCADE,
    at timestamptz NOT NULL DEFAULT now(),
    account_id int REFERENCES accounts,  -- Null when a pause ran out.
    action text NOT NULL,
    reason bytea,  -- Sealed by the service's cipher.
    detail json NOT NULL,
    slot_at timestamptz,  -- The first slot to fall due after a pause, resume or move. Its record shows the event.
    PRIMARY KEY (schedule_id, id)
);
CREATE VIEW slot_events AS SELECT * FROM schedule_events WHERE action IN ('pause', 'resume', 'move');
CREATE INDEX ON schedule_events (schedule_id, slot_at) WHERE action IN ('pause', 'resume', 'move');
