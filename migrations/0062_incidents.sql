-- How a schedule's slots ended, by the UTC day on which they fell due.
CREATE TABLE schedule_days (
    schedule_id int NOT NULL REFERENCES schedules ON DELETE CASCADE,
    day date NOT NULL,
    successful int NOT NULL,
    failed int NOT NULL,
    missed int NOT NULL,
    seconds float8 NOT NULL,  -- Of the successful runs.
    last_success_at timestamptz,
    PRIMARY KEY (schedule_id, day)
) WITH (fillfactor = 80);

-- Further failures join a schedule's open incident.
CREATE TABLE incidents (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    schedule_id int NOT NULL REFERENCES schedules ON DELETE CASCADE,
    opened_at timestamptz NOT NULL,
    failed int NOT NULL,
    missed int NOT NULL,
    last_at timestamptz NOT NULL,
    last_reason text,
    last_item_id bigint,
    resolved_at timestamptz,
    resolver_id int REFERENCES accounts,  -- Null when a success resolved it.
    note bytea  -- Sealed by the service's cipher.
);
CREATE UNIQUE INDEX schedule_has_one_open_incident ON incidents (schedule_id) WHERE resolved_at IS NULL;
CREATE INDEX ON incidents (schedule_id, id);

CREATE TABLE schedule_comments (
    id bigint GENERATED ALWAYS AS IDENTITY,
    schedule_id int NOT NULL REFERENCES schedules ON DELETE CASCADE,
    at timestamptz NOT NULL DEFAULT now(),
    account_id int NOT NULL REFERENCES accounts,
    text bytea NOT NULL,  -- Sealed by the service's cipher.
    PRIMARY KEY (schedule_id, id)
);

-- `sign` is -1 to take an ending back: a failed run that a person retries will end again.
CREATE FUNCTION count_slot(slot schedule_slots, sign int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    n int := sign * slot.slots;
    succeeded int := (slot.state = 'successful')::int;
BEGIN
    IF slot.state NOT IN ('successful', 'failed', 'missed') THEN RETURN; END IF;
    INSERT INTO schedule_days AS d
    VALUES (slot.schedule_id, slot.scheduled_for AT TIME ZONE 'UTC', n * succeeded, n * (slot.state = 'failed')::int,
        n * (slot.state = 'missed')::int, n * succeeded * coalesce(slot.duration_seconds, 0),
        CASE WHEN succeeded = 1 THEN slot.finished_at END)
    ON CONFLICT (schedule_id, day) DO UPDATE
    SET successful = d.successful + excluded.successful, failed = d.failed + excluded.failed,
        missed = d.missed + excluded.missed, seconds = d.seconds + excluded.seconds,
        last_success_at = greatest(d.last_success_at, excluded.last_success_at);
END $$;

-- A trigger, because slots end in several places and a missed one leaves nothing in the feed. It runs in background
-- duties, never in a robot's request.
CREATE FUNCTION watch_slot() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    ended_at timestamptz := coalesce(NEW.finished_at, now());
BEGIN
    IF NOT EXISTS (SELECT FROM schedules WHERE id = NEW.schedule_id) THEN RETURN NULL; END IF;  -- It was deleted.
    IF TG_OP = 'UPDATE' THEN PERFORM count_slot(OLD, -1); END IF;
    PERFORM count_slot(NEW, 1);
    IF NEW.state IN ('failed', 'missed') THEN
        INSERT INTO incidents AS i (schedule_id, opened_at, failed, missed, last_at, last_reason, last_item_id)
        VALUES (NEW.schedule_id, ended_at, NEW.slots * (NEW.state = 'failed')::int,
            NEW.slots * (NEW.state = 'missed')::int, ended_at, NEW.reason, NEW.item_id)
        ON CONFLICT (schedule_id) WHERE resolved_at IS NULL DO UPDATE
        SET failed = i.failed + excluded.failed, missed = i.missed + excluded.missed,
            last_at = greatest(i.last_at, ended_at), last_reason = NEW.reason, last_item_id = NEW.item_id;
    END IF;
    -- By their times, since one statement may end a failure and a success in either order.
    UPDATE incidents SET resolved_at = success.at
    FROM (SELECT max(last_success_at) FROM schedule_days WHERE schedule_id = NEW.schedule_id) AS success (at)
    WHERE schedule_id = NEW.schedule_id AND resolved_at IS NULL AND success.at > last_at;
    RETURN NULL;
END $$;

CREATE TRIGGER ended_at_once AFTER INSERT ON schedule_slots FOR EACH ROW
    WHEN (NEW.state IN ('successful', 'failed', 'missed')) EXECUTE FUNCTION watch_slot();
-- A retry can be made and fail between two readings of the feed, so a new attempt counts as a change too.
CREATE TRIGGER ended AFTER UPDATE ON schedule_slots FOR EACH ROW
    WHEN ((OLD.state, OLD.item_id) IS DISTINCT FROM (NEW.state, NEW.item_id)
        AND ARRAY[OLD.state, NEW.state] && '{successful,failed,missed}')
    EXECUTE FUNCTION watch_slot();
