-- An item that needs gates is 'held' outside the ready line until it can pass them all, so claims know nothing of
-- gates. A ready item has a place reserved; whenever a gate's items change, the places are dealt again.
-- A group is a gate of capacity 1 whose items pass strictly in order. It needs no row here.
--
-- Whoever changes a gated item calls admit() before committing. Its locks make those callers take turns. Claims take
-- no such lock: admit() first takes ready items back, which waits for a claim in flight, and only then counts leases.

CREATE TABLE gates (
    name text PRIMARY KEY,  -- A gate with no row lets everything pass.
    capacity int,
    open boolean NOT NULL DEFAULT true,
    closes_at timestamptz  -- Claims close it themselves at this instant, so no duty has to be on time.
);
CREATE INDEX gates_closing ON gates (closes_at) WHERE open;

-- One lock for each queue's groups, and lock 0 for all named gates.
CREATE FUNCTION lock_gates(scopes int[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('relevo gates'), scope)
    FROM (SELECT DISTINCT scope FROM unnest(scopes) AS scope ORDER BY scope) AS sorted;
END $$;

CREATE FUNCTION lock_gates_of(ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM lock_gates(array_agg(CASE WHEN gates IS NULL THEN queue_id ELSE 0 END))
    FROM items WHERE id = ANY(ids) AND (group_name IS NOT NULL OR gates IS NOT NULL);
END $$;

CREATE FUNCTION group_head(queue int, name text) RETURNS SETOF bigint STABLE LANGUAGE sql AS $$
    SELECT item_id FROM waiting WHERE queue_id = queue AND group_name = name ORDER BY place LIMIT 1
$$;

CREATE FUNCTION admit_groups(queue_ids int[], names text[]) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
BEGIN
    UPDATE waiting w SET state = 'held'
    FROM unnest(queue_ids, names) AS g (queue_id, name), group_head(g.queue_id, g.name) AS head (item_id),
        LATERAL (
            SELECT item_id FROM waiting WHERE queue_id = g.queue_id AND group_name = g.name AND state = 'ready' OFFSET 0
        ) AS reserved
    WHERE reserved.item_id <> head.item_id AND (w.queue_id, w.item_id) = (g.queue_id, reserved.item_id);

    UPDATE waiting w SET state = 'ready'
    FROM unnest(queue_ids, names) AS g (queue_id, name), group_head(g.queue_id, g.name) AS head (item_id)
    WHERE (w.queue_id, w.item_id) = (g.queue_id, head.item_id)
        AND w.state::text = 'held'  -- As text, or the planner may walk the index of all held items.
        AND NOT EXISTS (SELECT FROM leases l WHERE l.queue_id = g.queue_id AND l.group_name = g.name OFFSET 0);
END $$;

-- `asking` are queues whose robots are idle: they get a place before queues that nobody is claiming from.
CREATE FUNCTION admit_at_gates(names text[], asking int[] DEFAULT '{}') RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET jit = off AS $$
DECLARE
    wider text[];
    room jsonb;
    candidate record;
    gate text;
    admitted tid[] := '{}';
BEGIN
    PERFORM lock_gates('{0}');
    LOOP  -- An item that needs two gates ties their lines together.
        wider := ARRAY(SELECT unnest(gates) FROM waiting WHERE gates && names UNION SELECT unnest(names));
        EXIT WHEN wider <@ names;
        names := wider;
    END LOOP;

    UPDATE waiting SET state = 'held' WHERE gates && names AND state::text = 'ready';

    SELECT coalesce(jsonb_object_agg(g.name, CASE WHEN g.open THEN g.capacity - coalesce(running.n, 0) ELSE 0 END), '{}')
    INTO room
    FROM gates g LEFT JOIN (
        SELECT name, count(*) AS n FROM leases, unnest(gates) AS name WHERE gates && names GROUP BY name
    ) AS running USING (name)
    WHERE g.name = ANY(names);

    FOR candidate IN
        SELECT w.ctid, w.gates FROM waiting w JOIN queues q ON q.id = w.queue_id
        WHERE w.gates && names AND w.state::text = 'held'
        ORDER BY q.paused, w.queue_id <> ALL(asking), w.rank, w.due, w.item_id
    LOOP
        CONTINUE WHEN EXISTS (SELECT FROM unnest(candidate.gates) AS name WHERE (room ->> name)::int <= 0);
        admitted := admitted || candidate.ctid;
        FOREACH gate IN ARRAY candidate.gates LOOP
            IF room ->> gate IS NOT NULL THEN
                room := room || jsonb_build_object(gate, (room ->> gate)::int - 1);
            END IF;
        END LOOP;
    END LOOP;
    UPDATE waiting SET state = 'ready' WHERE ctid = ANY(admitted);
END $$;

CREATE FUNCTION close_due_gates() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    names text[];
BEGIN
    PERFORM lock_gates('{0}');
    WITH closed AS (UPDATE gates SET open = false WHERE open AND closes_at <= now() RETURNING name)
    SELECT array_agg(name) INTO names FROM closed;
    IF names IS NOT NULL THEN PERFORM admit_at_gates(names); END IF;
END $$;

-- Deal the places again at the gates and groups of these items.
CREATE FUNCTION admit(ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    queue_ids int[];
    names text[];
BEGIN
    IF coalesce(cardinality(ids), 0) = 0 THEN RETURN; END IF;
    PERFORM lock_gates_of(ids);
    SELECT array_agg(queue_id), array_agg(group_name) INTO queue_ids, names
    FROM (SELECT DISTINCT queue_id, group_name FROM items WHERE id = ANY(ids) AND group_name IS NOT NULL) AS touched;
    IF names IS NOT NULL THEN PERFORM admit_groups(queue_ids, names); END IF;
    names := ARRAY(SELECT DISTINCT unnest(gates) FROM items WHERE id = ANY(ids));
    IF names <> '{}' THEN PERFORM admit_at_gates(names); END IF;
END $$;

-- Robots are idle on these queues. Places that other queues' items have reserved, and nobody has claimed, go to them.
CREATE FUNCTION ask_for_places(asking int[]) RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    needed text[] := ARRAY(
        SELECT DISTINCT unnest(gates) FROM waiting
        WHERE queue_id = ANY(asking) AND state = 'held' AND (gates IS NULL) = false
    );
BEGIN
    IF needed = '{}'
        OR NOT EXISTS (SELECT FROM waiting WHERE gates && needed AND state::text = 'ready' AND queue_id <> ALL(asking))
    THEN
        RETURN false;
    END IF;
    PERFORM admit_at_gates(needed, asking);
    RETURN true;
END $$;
