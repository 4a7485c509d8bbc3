-- Finding messages in the log's partitions. owner.sql makes and drops those.
--
-- A session that lists a table's partitions just as one is attached can keep a list without it, until
-- the table next changes. A query through weir.log would then miss messages, with no error. So every
-- read names its partition, and a write that finds none is tried again after relist_partitions.

-- The name gives both bounds, so whoever remembers one knows what it holds, on any server.
CREATE FUNCTION routine.table_of(part weir.partitions) RETURNS text LANGUAGE sql STABLE
RETURN format('weir.log_%s_%s_%s', part.stream_id, part.low, part.high);

-- Changes nothing, but every session forgets which partitions it knew of.
CREATE PROCEDURE routine.relist_partitions() LANGUAGE plpgsql AS $$
DECLARE
    v_stream integer;
BEGIN
    FOREACH v_stream IN ARRAY NULL::integer || ARRAY(SELECT id FROM weir.streams) LOOP
        CALL routine.begin_write();
        PERFORM routine.touch_log_table(v_stream);
        COMMIT;
    END LOOP;
END $$;

-- Those that hold any of the ids (p_low, p_high].
CREATE FUNCTION routine.partitions_in(p_stream bigint, p_low bigint, p_high bigint)
RETURNS SETOF weir.partitions LANGUAGE sql STABLE AS $$
    SELECT * FROM weir.partitions
    WHERE stream_id = p_stream AND high > p_low AND low < p_high AND NOT dropped ORDER BY high
$$;

-- Runs a query on a partition, for which %s stands. One that has just been dropped gives no rows.
CREATE FUNCTION routine.scan(part weir.partitions, p_query text, p_low bigint, p_high bigint,
                          p_ids bigint[]) RETURNS SETOF record LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY EXECUTE format(p_query, routine.table_of(part)) USING p_low, p_high, p_ids;
EXCEPTION WHEN undefined_table THEN
    RETURN;
END $$;

-- The first retained message above an id.
CREATE FUNCTION routine.message_after(p_stream bigint, p_after bigint, OUT id bigint,
                                   OUT produced_at bigint) LANGUAGE plpgsql STABLE AS $$
DECLARE
    part weir.partitions;
BEGIN
    FOR part IN SELECT * FROM routine.partitions_in(p_stream, p_after, routine.head(p_stream)) LOOP
        SELECT * INTO id, produced_at
        FROM routine.scan(part, 'SELECT id, produced_at FROM %s WHERE id > $1 ORDER BY id LIMIT 1',
                       p_after, NULL, NULL) AS (id bigint, produced_at bigint);
        EXIT WHEN FOUND;
    END LOOP;
END $$;

-- A short range's messages as a JSON array, if they are small, in one partition, and none is compacted
-- or gone. Else NULL, and so after an error too: the read that then follows will report it.
CREATE FUNCTION routine.few_messages(p_stream integer, p_low bigint, p_high bigint) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    part weir.partitions;
    message record;  -- naming the log's type would wait for its lock
    found_ones text[];
    ignored text;
BEGIN
    IF routine.takes_any_bytes() THEN
        RETURN NULL;  -- JSON can't carry what such a database may hold
    END IF;
    ignored := routine.use_settings() || set_config('lock_timeout', '10ms', true);
    SELECT * INTO part FROM routine.partitions_in(p_stream, p_low, p_high) LIMIT 1;
    FOR message IN EXECUTE format('SELECT * FROM %s WHERE id > $1 AND id <= $2 ORDER BY id',
                                  routine.table_of(part)) USING p_low, p_high LOOP
        EXIT WHEN (message.extras).rank IS NOT NULL
               OR routine.is_large(octet_length(message.payload) + coalesce(octet_length(message.headers), 0));
        found_ones := found_ones || to_json(message)::text;
    END LOOP;
    RETURN CASE WHEN cardinality(found_ones) = p_high - p_low
                THEN '[' || array_to_string(found_ones, ',') || ']' END;
EXCEPTION WHEN OTHERS THEN
    RETURN NULL;
END $$;

-- Those of `p_ids` that are retained.
CREATE FUNCTION routine.messages_with(p_stream integer, p_ids bigint[]) RETURNS SETOF weir.log
LANGUAGE sql STABLE AS $$
    SELECT (found.message).*
    FROM (SELECT min(id) - 1 AS low, max(id) AS high FROM unnest(p_ids) id) span,
         routine.partitions_in(p_stream, span.low, span.high) p,
         LATERAL (SELECT array_agg(id) AS ids FROM unnest(p_ids) id
                  WHERE id > p.low AND id <= p.high HAVING count(*) > 0) its,
         routine.scan(p, 'SELECT ROW(m.*)::weir.log FROM %s m WHERE id = ANY ($3)', NULL, NULL, its.ids)
             AS found (message weir.log)
$$;
