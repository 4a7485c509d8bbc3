-- Retention and tidying. The lock on weir.heads makes passes over one stream take turns.

-- Removes what refers to the messages of dropped partitions. Returns whether some is left.
CREATE FUNCTION routine.sweep_dropped(p_stream integer, p_rows_max bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    part weir.partitions;
    v_heads bigint;
    v_deliveries bigint;
    v_marks bigint;
BEGIN
    FOR part IN SELECT * FROM weir.partitions WHERE stream_id = p_stream AND dropped LOOP
        DELETE FROM weir.heads WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM weir.heads WHERE id > part.low AND id <= part.high AND stream_id = p_stream
            ORDER BY id LIMIT p_rows_max FOR UPDATE SKIP LOCKED));
        GET DIAGNOSTICS v_heads = ROW_COUNT;
        DELETE FROM weir.deliveries WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM weir.deliveries
            WHERE stream_id = p_stream AND message_id > part.low AND message_id <= part.high
            LIMIT p_rows_max));
        GET DIAGNOSTICS v_deliveries = ROW_COUNT;
        DELETE FROM weir.marks WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM weir.marks WHERE stream_id = p_stream AND id > part.low AND id <= part.high
            LIMIT p_rows_max));
        GET DIAGNOSTICS v_marks = ROW_COUNT;
        IF p_rows_max IN (v_heads, v_deliveries, v_marks) THEN
            RETURN true;
        END IF;
        DELETE FROM weir.partitions WHERE stream_id = p_stream AND high = part.high;
    END LOOP;
    RETURN false;
END $$;

-- Deletes a partition's first expired messages one by one, with all that refers to them.
CREATE FUNCTION routine.delete_expired(part weir.partitions, p_groups integer[], p_committed bigint,
                                    p_cutoff bigint, p_drop_unfinished boolean, p_rows_max bigint,
                                    p_bytes_max bigint, OUT removed bigint, OUT unfinished bigint,
                                    OUT more boolean) LANGUAGE plpgsql AS $$
DECLARE
    v_ids bigint[];
    v_excepted bigint[];
    v_last bigint;
    v_running bigint[];
BEGIN
    EXECUTE format(
        'SELECT array_agg(id), array_agg(id) FILTER (WHERE excepted)
         FROM (SELECT * FROM (
                   SELECT id, produced_at,
                          (SELECT true FROM weir.exception_rows e
                           WHERE e.group_id = ANY ($1) AND e.id = m.id LIMIT 1) IS NOT NULL AS excepted
                   FROM %s m WHERE $4 OR id <= $2 ORDER BY id OFFSET 0) retained
               WHERE $4 OR NOT excepted LIMIT $5) oldest
         WHERE produced_at < $3', routine.table_of(part))
    INTO v_ids, v_excepted USING p_groups, p_committed, p_cutoff, p_drop_unfinished, p_rows_max;
    v_last := routine.byte_limit(part.stream_id, v_ids[1] - 1, v_ids[cardinality(v_ids)], v_ids, p_bytes_max);
    IF v_last IS NOT NULL THEN
        v_ids := ARRAY(SELECT id FROM unnest(v_ids) id WHERE id <= v_last);
        v_excepted := (SELECT array_agg(id) FROM unnest(v_excepted) id WHERE id <= v_last);
    END IF;
    more := coalesce(cardinality(v_ids) = p_rows_max, false) OR v_last IS NOT NULL;
    IF v_excepted IS NOT NULL THEN
        -- Removing a row that is under a lease would make its holder lose the whole batch.
        PERFORM routine.lock('weir.group_rows', id) FROM unnest(p_groups) id;
        v_running := ARRAY(SELECT id FROM weir.exception_rows
                           WHERE token IS NOT NULL AND group_id + 0 = ANY (p_groups)
                             AND due_at + 0 > weir.now());
        v_ids := ARRAY(SELECT unnest(v_ids) EXCEPT SELECT unnest(v_running));
        v_excepted := ARRAY(SELECT unnest(v_excepted) EXCEPT SELECT unnest(v_running));
    END IF;
    removed := coalesce(cardinality(v_ids), 0);
    unfinished := (SELECT count(*) FROM unnest(v_ids) id WHERE id > p_committed)
                + (SELECT count(*) FROM unnest(v_excepted) id WHERE id <= p_committed);
    IF removed = 0 THEN
        more := false;
        RETURN;
    END IF;

    EXECUTE format('DELETE FROM %s WHERE id = ANY ($1)', routine.table_of(part)) USING v_ids;
    UPDATE weir.partitions SET deleted = deleted + removed
    WHERE stream_id = part.stream_id AND high = part.high;
    DELETE FROM weir.deliveries WHERE stream_id = part.stream_id AND message_id = ANY (v_ids);
    DELETE FROM weir.marks WHERE stream_id = part.stream_id AND id = ANY (v_ids);
    PERFORM routine.remove_exceptions(id, v_excepted, weir.now()) FROM unnest(p_groups) id
    WHERE v_excepted IS NOT NULL;
    -- A locked head is being replaced by an append, which must not be kept waiting.
    DELETE FROM weir.heads WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM weir.heads WHERE id = ANY (v_ids) AND stream_id + 0 = part.stream_id
        FOR UPDATE SKIP LOCKED));
END $$;

CREATE PROCEDURE routine.expire(p_stream bigint, p_retention bigint, p_drop_unfinished boolean,
                             p_rows_max bigint, p_bytes_max bigint, INOUT p_removed bigint DEFAULT 0,
                             INOUT p_unfinished bigint DEFAULT 0, INOUT p_more boolean DEFAULT false)
LANGUAGE plpgsql AS $$
DECLARE
    -- A partition with this many messages is left to expire whole, and be dropped, for so long.
    worth_dropping CONSTANT bigint := 50000;
    grace CONSTANT bigint := 60000000 + p_retention / 10;
    v_cutoff bigint := weir.now() - p_retention;
    v_room bigint := p_rows_max;
    v_groups integer[];
    v_committed bigint;
    v_head bigint;
    v_oldest bigint;
    v_newest bigint;
    part weir.partitions;
    deleted record;
BEGIN
    CALL routine.begin_write();
    PERFORM routine.lock('weir.heads', p_stream);
    v_head := routine.head(p_stream);
    SELECT coalesce(array_agg(g.id ORDER BY g.id), '{}'), coalesce(min(c.committed), v_head)
    INTO v_groups, v_committed
    FROM weir.group_rows g, routine.cursor_of(g.id) c WHERE g.stream_id = p_stream;

    FOR part IN SELECT * FROM routine.partitions_in(p_stream, 0, v_head) LOOP
        EXIT WHEN part.low >= v_committed AND NOT p_drop_unfinished;
        EXECUTE format('SELECT (SELECT produced_at FROM %1$s ORDER BY id LIMIT 1),
                               (SELECT produced_at FROM %1$s ORDER BY id DESC LIMIT 1)',
                       routine.table_of(part)) INTO v_oldest, v_newest;
        EXIT WHEN v_oldest >= v_cutoff;

        IF part.high <= v_committed AND coalesce(v_newest < v_cutoff, true) AND NOT EXISTS (
            SELECT FROM weir.exception_rows
            WHERE group_id = ANY (v_groups) AND id > part.low AND id <= part.high)
        THEN
            EXIT WHEN NOT routine.try_drop(part);
            p_removed := p_removed + part.high - part.low - part.deleted;
            -- The drop's lock stops the stream's appends, so it is let go at once.
            COMMIT;
            CALL routine.begin_write();
            PERFORM routine.lock('weir.heads', p_stream);
            p_more := true;
            EXIT;
        ELSIF least(part.high, v_head) - part.low - part.deleted < worth_dropping
              OR v_oldest < v_cutoff - grace OR (part.high <= v_head AND v_newest < v_cutoff) THEN
            deleted := routine.delete_expired(part, v_groups, v_committed, v_cutoff, p_drop_unfinished,
                                           v_room, p_bytes_max);
            p_removed := p_removed + deleted.removed;
            p_unfinished := p_unfinished + deleted.unfinished;
            v_room := v_room - deleted.removed;
            p_more := deleted.more;
            EXIT WHEN p_more;
        END IF;
    END LOOP;
    p_more := routine.sweep_dropped(p_stream::integer, p_rows_max) OR p_more;
    COMMIT;
END $$;

CREATE PROCEDURE routine.tidy(p_stream bigint, p_rows_max bigint, p_token_lifetime bigint,
                           INOUT p_more boolean DEFAULT false) LANGUAGE plpgsql AS $$
DECLARE
    stream weir.streams;
    v_now bigint := weir.now();
    v_head bigint;
    v_keys bigint;
    v_appends bigint;
BEGIN
    CALL routine.begin_write();
    PERFORM routine.lock('weir.heads', p_stream);
    SELECT * INTO stream FROM weir.streams WHERE id = p_stream;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    v_head := routine.head(p_stream);

    DELETE FROM weir.idempotency_keys WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM weir.idempotency_keys
        WHERE stream_id = stream.id AND at <= v_now - stream.idempotency_key_ttl
        ORDER BY at LIMIT p_rows_max FOR UPDATE SKIP LOCKED));
    GET DIAGNOSTICS v_keys = ROW_COUNT;
    DELETE FROM weir.appends WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM (SELECT ctid, at, token FROM weir.appends
                          WHERE stream_id = stream.id AND head < v_head
                          ORDER BY head LIMIT p_rows_max) oldest
        WHERE token IS NULL OR at < v_now - p_token_lifetime));
    GET DIAGNOSTICS v_appends = ROW_COUNT;
    p_more := routine.sweep_dropped(stream.id, p_rows_max) OR p_rows_max IN (v_keys, v_appends);
    COMMIT;

    -- The next partition is made once the last is half full.
    CALL routine.begin_write();
    IF v_head > 0 AND NOT EXISTS (SELECT FROM weir.partitions WHERE stream_id = stream.id
                                  AND high > v_head + stream.partition_size / 2) THEN
        PERFORM routine.make_partitions(stream.id, v_head, v_head + stream.partition_size / 2 + 1);
    END IF;
    COMMIT;
END $$;
