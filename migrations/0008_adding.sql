-- The fields are in the order of items/drafts.py's NewItem.
CREATE TYPE new_item AS (
    queue_id int,
    key uuid,
    reference text,
    owns_reference boolean,
    priority smallint,
    data bytea,
    defer_until timestamptz,
    due_at timestamptz,
    sla_seconds int,
    risk_seconds int,
    group_name text,
    retry jsonb,
    timeout_seconds int,
    batch_row int,
    risk_at timestamptz,
    schedule_id int,
    schedule text,
    scheduled_for timestamptz,
    gates text[]
);

CREATE TYPE stored_item AS (id bigint, created_at timestamptz, due_at timestamptz, risk_at timestamptz);

-- Keeps the queues from being deleted or reshaped until this transaction ends.
CREATE FUNCTION hold_queues(queue_ids int[], config_version bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(queue_lock(id)) FROM unnest(queue_ids) AS id;
    PERFORM require_config_version(config_version);
END $$;

-- The one way into `items` for a new chain. Gives an id for each input, null where the reference is taken.
-- The caller holds the queues, and enqueues what was stored. `any_owner` spares the usual add a pass over them.
CREATE FUNCTION store_items(new_items new_item[], batch bigint, any_owner boolean DEFAULT true) RETURNS bigint[]
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET work_mem = '64MB' SET jit = off AS $$
DECLARE
    ids bigint[] := '{}';
BEGIN
    FOR nth IN 1 .. cardinality(new_items) LOOP
        ids[nth] := nextval('item_ids');
    END LOOP;
    IF any_owner THEN
        WITH given AS MATERIALIZED (
            SELECT ids[ordinality] AS id, queue_id, reference, owns_reference FROM unnest(new_items) WITH ORDINALITY
        ), owned AS (
            INSERT INTO item_references (item_id, queue_id, reference)
            SELECT id, queue_id, reference FROM given WHERE owns_reference
            ON CONFLICT DO NOTHING RETURNING item_id
        )
        SELECT array_agg(CASE WHEN NOT owns_reference OR id IN (TABLE owned) THEN id END) INTO ids FROM given;
    END IF;
    INSERT INTO items (id, key, queue_id, priority, defer_until, due_at, risk_at, batch_id, batch_row, schedule_id,
        schedule, scheduled_for, timeout_seconds, reference, group_name, gates, retry, data)
    SELECT ids[ordinality], key, queue_id, priority, defer_until,
        coalesce(due_at, greatest(defer_until, now()) + make_interval(secs => sla_seconds)),
        coalesce(risk_at, CASE WHEN risk_seconds IS NOT NULL
            THEN least(due_at, greatest(defer_until, now()) + make_interval(secs => risk_seconds)) END),
        batch, batch_row, schedule_id, schedule, scheduled_for, timeout_seconds, reference, group_name, gates, retry, data
    FROM unnest(new_items) WITH ORDINALITY WHERE ids[ordinality] IS NOT NULL;
    RETURN ids;
END $$;

-- One flush of single adds. A key that is already known raises, and Python then answers from the first request.
-- `people` has the account of each add that a person made, or is null.
CREATE FUNCTION add_items(
    config_version bigint, queue_ids int[], new_items new_item[], keys uuid[], fingerprints bigint[], people int[],
    any_owner boolean
) RETURNS stored_item[] LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off SET lock_timeout = '200ms' AS $$
DECLARE
    ids bigint[];
    stored stored_item[];
BEGIN
    PERFORM hold_queues(queue_ids, config_version);
    ids := store_items(new_items, NULL, any_owner);
    PERFORM enqueue(ids, true);
    IF people IS NOT NULL THEN
        INSERT INTO audit (account_id, action, target, detail)
        SELECT person, 'item.add', (SELECT name FROM queues WHERE id = (SELECT queue_id FROM items WHERE id = added.id)),
            json_build_object('count', count(*), 'item_ids', array_agg(id))
        FROM unnest(ids, people) AS added (id, person) WHERE id IS NOT NULL AND person IS NOT NULL GROUP BY 1, 3;
    END IF;
    WITH added AS (
        SELECT * FROM unnest(ids, keys, fingerprints) AS added (id, key, fingerprint)
    ), remembered AS (
        INSERT INTO request_keys (key, fingerprint, item_id)
        SELECT key, fingerprint, id FROM added WHERE key IS NOT NULL AND id IS NOT NULL
    )
    SELECT array_agg((SELECT (id, created_at, due_at, risk_at)::stored_item FROM items WHERE id = added.id))
    INTO stored FROM added;
    RETURN stored;
END $$;

-- The next item of each chain. The unique index on the predecessor keeps it single. The caller enqueues them.
CREATE FUNCTION add_successors(ids bigint[], not_before timestamptz[], by_hand boolean) RETURNS bigint[]
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    successors bigint[];
BEGIN
    WITH added AS (
        INSERT INTO items (id, key, queue_id, priority, retry_number, manual_retry_number, defer_until, due_at, risk_at,
            batch_id, batch_row, schedule_id, schedule, scheduled_for, timeout_seconds, first_id, predecessor_id,
            predecessor_unique_key, unique_key, reference, group_name, gates, retry, data, checkpoint)
        SELECT nextval('item_ids'), i.key, i.queue_id, i.priority,
            CASE WHEN by_hand THEN 0 ELSE i.retry_number + 1 END, i.manual_retry_number + by_hand::int,
            coalesce(ended.not_before, i.defer_until), i.due_at, i.risk_at, i.batch_id, i.batch_row, i.schedule_id,
            i.schedule, i.scheduled_for, i.timeout_seconds, coalesce(i.first_id, i.id), i.id, coalesce(i.unique_key, i.key),
            gen_random_uuid(), i.reference, i.group_name, i.gates, i.retry, i.data, i.checkpoint
        FROM unnest(ids, not_before) AS ended (id, not_before),
            LATERAL (SELECT * FROM items WHERE id = ended.id OFFSET 0) AS i
        RETURNING id
    )
    SELECT array_agg(id ORDER BY id) INTO successors FROM added;
    RETURN successors;
END $$;
