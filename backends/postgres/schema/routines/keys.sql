-- The rules for keys, as weir/backend/consuming.hpp states them. All run under the group's lock.
--
-- A key is compared with BETWEEN and named in ORDER BY. With =, the primary key would give the same
-- order, and on stale statistics the planner might walk a whole group to find one key.

-- Where these rows are, found one at a time. Given `id = ANY`, a planner that thinks the table small
-- walks the whole group. The places stay valid while the group's lock is held.
CREATE FUNCTION routine.places(p_group integer, p_ids bigint[]) RETURNS SETOF tid
LANGUAGE sql STABLE AS $$
    SELECT place FROM unnest(p_ids) wanted, LATERAL (
        SELECT ctid AS place FROM weir.exception_rows WHERE group_id = p_group AND id = wanted LIMIT 1) e
$$;

CREATE FUNCTION routine.first_live(p_group integer, p_key text) RETURNS SETOF bigint
LANGUAGE sql STABLE AS $$
    SELECT id FROM weir.exception_rows
    WHERE group_id = p_group AND key BETWEEN p_key AND p_key AND state <> 'dead'
    ORDER BY key, id LIMIT 1
$$;

-- A key's rows in one state that have a due time, the earliest first.
CREATE FUNCTION routine.timed_rows(p_group integer, p_key text, p_state text)
RETURNS SETOF weir.exception_rows LANGUAGE sql STABLE AS $$
    SELECT * FROM weir.exception_rows
    WHERE group_id = p_group AND key = p_key AND state BETWEEN p_state AND p_state
      AND due_at IS NOT NULL
    ORDER BY state, due_at
$$;

-- Maps each key that the group's ranges below `p_below` hold to its lowest pending id, or to 0 if a
-- reserved range holds it.
CREATE FUNCTION routine.held_keys(grp weir.group_rows, p_below bigint) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    range weir.ranges;
    held jsonb := '{}';
    its jsonb;
BEGIN
    -- In an order that lets the lowest value be written last.
    FOR range IN SELECT r.* FROM routine.cursor_of(grp.id) c, weir.ranges r
                 WHERE r.group_id = grp.id AND r.low >= c.committed AND r.low < p_below
                 ORDER BY r.reserved, r.low DESC
    LOOP
        SELECT jsonb_object_agg(key, CASE WHEN range.reserved THEN 0 ELSE first END) INTO its
        FROM (SELECT key, min(first) AS first
              FROM routine.partitions_in(grp.stream_id, range.low, range.high) p,
                   routine.scan(p, 'SELECT key, min(id) FROM %s
                                 WHERE id > $1 AND id <= $2 AND key IS NOT NULL
                                   AND ($3 IS NULL OR id = ANY ($3)) GROUP BY key',
                             range.low, range.high, range.pending) AS (key text COLLATE "C", first bigint)
              GROUP BY key) keys;
        held := held || coalesce(its, '{}');
    END LOOP;
    RETURN held;
END $$;

-- `p_held` is what held_keys has for the row's key.
CREATE FUNCTION routine.blocked(e weir.exception_rows, p_held bigint) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF e.concurrency = 'parallel' OR e.state = 'inflight' THEN
        RETURN false;
    END IF;
    RETURN coalesce(p_held < e.id, false)
        OR (e.concurrency = 'ordered' AND e.id > (SELECT * FROM routine.first_live(e.group_id, e.key)))
        OR EXISTS (SELECT FROM routine.timed_rows(e.group_id, e.key, 'inflight'));
END $$;

-- After a change to the rows of these keys: arms the deferred rows that are next, and no others.
CREATE FUNCTION routine.arm(p_group integer, p_keys text[], p_now bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_next bigint[];
    v_no_longer bigint[];
BEGIN
    p_keys := ARRAY(SELECT DISTINCT k FROM unnest(p_keys) k WHERE k IS NOT NULL);
    IF p_keys = '{}' OR (SELECT id FROM weir.exception_rows
                         WHERE group_id = p_group AND state = 'deferred'
                         ORDER BY key, concurrency, id LIMIT 1) IS NULL THEN
        RETURN;
    END IF;
    v_next := ARRAY(
        SELECT id FROM unnest(p_keys) k, routine.first_live(p_group, k) id
        UNION
        SELECT id FROM unnest(p_keys) k, LATERAL (
            SELECT id FROM weir.exception_rows
            WHERE group_id = p_group AND key = k AND state = 'deferred'
              AND concurrency BETWEEN 'exclusive' AND 'exclusive'
            ORDER BY concurrency, id LIMIT 1) first_exclusive);
    v_no_longer := ARRAY(
        SELECT id FROM unnest(p_keys) k, routine.timed_rows(p_group, k, 'deferred')
        EXCEPT SELECT unnest(v_next));
    UPDATE weir.exception_rows SET due_at = NULL
    WHERE ctid = ANY (ARRAY(SELECT * FROM routine.places(p_group, v_no_longer)));
    -- IS TRUE keeps the partial indexes out of it.
    UPDATE weir.exception_rows SET due_at = p_now
    WHERE ctid = ANY (ARRAY(SELECT * FROM routine.places(p_group, v_next)))
      AND (state = 'deferred' AND due_at IS NULL) IS TRUE;
END $$;

-- `p_states` comes back with two numbers for each key: whether it is taken, and its first exception.
-- It is NULL if the lease is fenced.
CREATE PROCEDURE routine.reserve_keys(p_group bigint, p_token bigint, p_keys text[],
                                   INOUT p_states bigint[] DEFAULT NULL)
LANGUAGE plpgsql AS $$
DECLARE
    grp weir.group_rows;
    range weir.ranges;
    held jsonb;
    v_now bigint;
BEGIN
    CALL routine.begin_write();
    grp := routine.lock_group(p_group);
    v_now := weir.now();
    UPDATE weir.ranges SET reserved = true
    WHERE group_id = grp.id AND low >= (SELECT committed FROM routine.cursor_of(grp.id))
      AND token = p_token
    RETURNING * INTO range;
    IF FOUND THEN
        held := routine.held_keys(grp, range.low);
        p_states := ARRAY(
            SELECT unnest(ARRAY[
                (held ? k OR (first IS NOT NULL AND (
                    EXISTS (SELECT FROM routine.timed_rows(grp.id, k, 'inflight'))
                    OR EXISTS (SELECT FROM unnest('{ready,deferred}'::text[]) s,
                                           routine.timed_rows(grp.id, k, s) e
                               WHERE e.due_at <= v_now AND e.concurrency <> 'parallel'
                                 AND e.id <= range.high))))::integer,
                coalesce(first, 0)])
            FROM (SELECT k, (SELECT * FROM routine.first_live(grp.id, k)) AS first
                  FROM unnest(p_keys) k OFFSET 0) keys);
    END IF;
    COMMIT;
END $$;
