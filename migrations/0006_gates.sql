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

CREATE FUNCTION group_front(queue int, name text, at_most bigint) RETURNS SETOF waiting STABLE LANGUAGE sql AS $$
    SELECT * FROM waiting WHERE group_key(queue_id, group_name) = group_key(queue, name) COLLATE "C" AND group_name IS NOT NULL
    ORDER BY place LIMIT at_most
$$;

CREATE FUNCTION group_head(queue int, name text) RETURNS SETOF bigint STABLE LANGUAGE sql AS $$
    SELECT item_id FROM group_front(queue, name, 1)
$$;

CREATE FUNCTION set_waiting_state(queue_ids int[], ids bigint[], new_state waiting_state) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF ids IS NULL THEN RETURN; END IF;
    UPDATE waiting w SET state = new_state FROM unnest(queue_ids, ids) AS given (queue_id, id)
    WHERE (w.queue_id, w.item_id) = (given.queue_id, given.id);
END $$;

-- Only a group's head is ever ready, so after `changed` of its items came or went, a ready one is near the front.
CREATE FUNCTION admit_groups(queue_ids int[], names text[], changed bigint[]) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off
SET jit = off AS $$
BEGIN
    PERFORM set_waiting_state(array_agg(front.queue_id), array_agg(front.item_id), 'held')
    FROM unnest(queue_ids, names, changed) AS g (queue_id, name, changed),
        LATERAL (SELECT * FROM group_front(g.queue_id, g.name, g.changed + 1) OFFSET 1) AS front
    WHERE front.state = 'ready';

    PERFORM set_waiting_state(array_agg(head.queue_id), array_agg(head.item_id), 'ready')
    FROM unnest(queue_ids, names) AS g (queue_id, name), group_front(g.queue_id, g.name, 1) AS head
    WHERE head.state = 'held' AND NOT EXISTS (
        SELECT FROM leases l
        WHERE group_key(l.queue_id, l.group_name) = group_key(g.queue_id, g.name) AND l.group_name IS NOT NULL OFFSET 0
    );
END $$;

-- One gate at a time: an index search for many at once costs their number squared.
CREATE FUNCTION waiting_at(name text) RETURNS SETOF waiting STABLE LANGUAGE sql AS $$
    SELECT * FROM waiting WHERE gates @> ARRAY[name] OFFSET 0
$$;

-- `asking` are queues whose robots are idle: they get a place before queues that nobody is claiming from.
CREATE FUNCTION admit_at_gates(names text[], asking int[] DEFAULT '{}') RETURNS void LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = on
SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    reached text[] := ARRAY(SELECT DISTINCT unnest(names));
    room int[];  -- For each of `names`; null for no limit.
    candidate record;
    gate int;
    queue_ids int[];
    admitted bigint[];
BEGIN
    PERFORM lock_gates('{0}');
    names := '{}';
    WHILE reached <> '{}' LOOP  -- An item that needs two gates ties their lines together.
        names := names || reached;
        reached := ARRAY(SELECT unnest(w.gates) FROM unnest(reached) AS name, waiting_at(name) w EXCEPT SELECT unnest(names));
    END LOOP;

    PERFORM set_waiting_state(array_agg(w.queue_id), array_agg(w.item_id), 'held')
    FROM unnest(names) AS name, waiting_at(name) w WHERE w.state = 'ready' AND w.gates[1] = name;

    room := ARRAY(
        SELECT (
            SELECT CASE WHEN NOT open THEN 0 WHEN capacity IS NOT NULL
                THEN capacity - (SELECT count(*) FROM leases l WHERE l.gates @> ARRAY[g.name]) END
            FROM gates g WHERE g.name = wanted
        ) FROM unnest(names) AS wanted
    );

    <<candidates>>
    FOR candidate IN
        SELECT w.queue_id, w.item_id, array_agg(g.nth::int) AS needs
        FROM unnest(names) WITH ORDINALITY AS g (name, nth), waiting_at(g.name) w
        WHERE w.state = 'held' GROUP BY w.queue_id, w.item_id, w.rank, w.due
        ORDER BY (SELECT paused FROM queues WHERE id = w.queue_id), w.queue_id <> ALL(asking), w.rank, w.due, w.item_id
    LOOP
        FOREACH gate IN ARRAY candidate.needs LOOP
            CONTINUE candidates WHEN room[gate] <= 0;
        END LOOP;
        FOREACH gate IN ARRAY candidate.needs LOOP
            room[gate] := room[gate] - 1;
        END LOOP;
        queue_ids := queue_ids || candidate.queue_id;
        admitted := admitted || candidate.item_id;
    END LOOP;
    PERFORM set_waiting_state(queue_ids, admitted, 'ready');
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
    changed bigint[];
    names text[];
BEGIN
    IF coalesce(cardinality(ids), 0) = 0 THEN RETURN; END IF;
    PERFORM lock_gates_of(ids);
    SELECT array_agg(queue_id), array_agg(group_name), array_agg(n) INTO queue_ids, names, changed FROM (
        SELECT queue_id, group_name, count(*) AS n FROM items WHERE id = ANY(ids) AND group_name IS NOT NULL GROUP BY 1, 2
    ) AS touched;
    IF names IS NOT NULL THEN PERFORM admit_groups(queue_ids, names, changed); END IF;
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
