-- 0 is critical and 4 very low.
CREATE FUNCTION priority_level(name text) RETURNS smallint IMMUTABLE LANGUAGE sql
RETURN array_position('{critical,high,normal,low,very_low}'::text[], name) - 1;

-- `settings` is queues/definition.py's QueueSettings. The generated columns are the parts that SQL acts on.
-- A deleted queue keeps its row until its items have been cleared away in the background.
CREATE TABLE queues (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key uuid NOT NULL UNIQUE,
    name text NOT NULL,
    name_key text COLLATE "C" NOT NULL,
    wrapped_key bytea NOT NULL,
    settings json NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    deleted_at timestamptz,
    encrypted boolean GENERATED ALWAYS AS ((settings ->> 'encrypted')::boolean) STORED,
    unique_references boolean GENERATED ALWAYS AS ((settings ->> 'unique_references')::boolean) STORED,
    paused boolean GENERATED ALWAYS AS ((settings ->> 'paused')::boolean) STORED,
    by_deadline boolean GENERATED ALWAYS AS (settings ->> 'order' = 'deadline') STORED,
    lease_seconds int GENERATED ALWAYS AS ((settings ->> 'lease_seconds')::int) STORED,
    timeout_seconds int GENERATED ALWAYS AS ((settings ->> 'timeout_seconds')::int) STORED,
    retry jsonb GENERATED ALWAYS AS ((settings ->> 'retry')::jsonb) STORED,
    aging_seconds int GENERATED ALWAYS AS ((settings -> 'aging' ->> 'every_seconds')::int) STORED,
    aging_ceiling smallint GENERATED ALWAYS AS (priority_level(settings -> 'aging' ->> 'up_to')) STORED,
    breaker_failures int GENERATED ALWAYS AS ((settings -> 'breaker' ->> 'failures')::int) STORED,
    probe_seconds int GENERATED ALWAYS AS ((settings -> 'breaker' ->> 'probe_seconds')::int) STORED
);
CREATE UNIQUE INDEX queues_name_is_unique ON queues (name_key) WHERE deleted_at IS NULL;

-- What must keep a link in place (an SLA, a schedule) refers to its row.
CREATE TABLE queue_links (
    queue_id int NOT NULL REFERENCES queues,
    folder_id int NOT NULL REFERENCES folders,
    position bigint GENERATED ALWAYS AS IDENTITY,
    PRIMARY KEY (queue_id, folder_id)
);
CREATE INDEX ON queue_links (folder_id);

ALTER TABLE queues ADD sla_folder_id int,
    ADD CONSTRAINT sla_keeps_its_link FOREIGN KEY (id, sla_folder_id) REFERENCES queue_links;

CREATE TRIGGER cached BEFORE UPDATE ON queues EXECUTE FUNCTION raise_config_version();
CREATE TRIGGER cached BEFORE INSERT OR UPDATE OR DELETE ON queue_links EXECUTE FUNCTION raise_config_version();

-- Whoever adds items holds this lock shared. Deleting a queue, or changing how its items are stored, holds it alone.
CREATE FUNCTION queue_lock(queue_id int) RETURNS bigint IMMUTABLE LANGUAGE sql
RETURN (x'524c51'::bigint << 32) + queue_id;
