
-- Appending. Ids are given out under the stream's lock, which is held until the commit is visible, so
-- id order is commit order.

-- What messages have beside their payloads, a column at a time. An array may be short or empty: what it
-- lacks is NULL. The payloads travel apart, since a composite is copied whole wherever it goes.
CREATE TYPE weir.fields AS (
    keys             text[],
    routing_keys     text[],
    idempotency_keys text[],
    headers          text[],
    options          text[],
    schema_versions  bigint[],
    ranks            bigint[],
    deliver_ats      bigint[],
    schedule_ids     bigint[],
    scheduled_ats    bigint[]
);

-- Makes the partitions that the ids (p_low, p_high] need. CREATE and then ATTACH waits for no reader,
-- as PARTITION OF would.
CREATE FUNCTION weir.make_partitions(stream weir.streams, p_low bigint, p_high bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    -- Each new table takes locks, of which a transaction has only so many. The last takes what is left.
    partitions_max CONSTANT integer := 32;
    v_low bigint;
    v_high bigint;
BEGIN
    PERFORM weir.lock('weir.partitions', stream.id);
    SELECT greatest(max(high), p_low) INTO v_low FROM weir.partitions WHERE stream_id = stream.id;
    FOR made IN 1 .. partitions_max LOOP
        EXIT WHEN v_low >= p_high;
        v_high := greatest(v_low + stream.partition_size,
                           CASE WHEN made = partitions_max THEN p_high END);
        EXECUTE format(
            'CREATE TABLE weir.log_%1$s_%2$s (LIKE weir.log, PRIMARY KEY (id));
             CREATE INDEX ON weir.log_%1$s_%2$s (id)
                 WHERE octet_length(payload) + coalesce(octet_length(headers), 0) > 2048;
             CREATE INDEX ON weir.log_%1$s_%2$s (schedule_id, id) WHERE schedule_id IS NOT NULL;
             ALTER TABLE weir.log_%1$s ATTACH PARTITION weir.log_%1$s_%2$s
                 FOR VALUES FROM (%3$s) TO (%4$s)',
            stream.id, v_low, v_low + 1, v_high + 1);
        INSERT INTO weir.partitions (stream_id, low, high) VALUES (stream.id, v_low, v_high);
        v_low := v_high;
    END LOOP;
END $$;

-- Gives each message the next id after `p_head`, or if its idempotency key is taken, the negative of
-- the id that has it. Takes the free keys.
CREATE FUNCTION weir.take_idempotency_keys(stream weir.streams, p_keys text[], p_count integer,
                                           p_head bigint, p_now bigint) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    answers bigint[];
BEGIN
    WITH given AS (
        SELECT n, k, CASE WHEN k IS NULL THEN n ELSE min(n) OVER (PARTITION BY k) END = n AS first,
               (SELECT CASE WHEN i.at > p_now - stream.idempotency_key_ttl THEN i.id END
                FROM weir.idempotency_keys i WHERE i.stream_id = stream.id AND i.key = k) AS taken_by
        FROM (SELECT generate_series(1, p_count) AS n, unnest(p_keys) COLLATE "C" AS k) keys
    ), numbered AS (
        SELECT *, first AND taken_by IS NULL AS fresh,
               p_head + count(*) FILTER (WHERE first AND taken_by IS NULL) OVER (ORDER BY n) AS id
        FROM given
    ), taken AS (
        INSERT INTO weir.idempotency_keys
        SELECT stream.id, k, id, p_now FROM numbered WHERE fresh AND k IS NOT NULL
        ON CONFLICT (stream_id, key) DO UPDATE SET id = excluded.id, at = excluded.at
    )
    SELECT array_agg(answer ORDER BY n) INTO answers
    FROM (SELECT n, CASE WHEN fresh THEN id
                         ELSE -coalesce(taken_by, min(id) OVER (PARTITION BY k)) END AS answer
          FROM numbered) answered;
    RETURN answers;
END $$;

CREATE FUNCTION weir.raise_heads(p_stream integer, fields weir.fields, p_ids bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    -- A schedule's message displaces whatever came before it.
    DELETE FROM weir.heads
    WHERE stream_id = p_stream AND key = ANY (ARRAY(
        SELECT k FROM unnest(fields.keys, fields.ranks, fields.schedule_ids) m (k, rank, schedule)
        WHERE rank IS NOT NULL AND schedule IS NOT NULL));

    INSERT INTO weir.heads AS h
    SELECT DISTINCT ON (key) p_stream, key, coalesce(version, 1), rank, id
    FROM (SELECT *, max(id) FILTER (WHERE schedule IS NOT NULL) OVER (PARTITION BY key) AS displacer
          FROM unnest(p_ids, fields.keys, fields.schema_versions, fields.ranks, fields.schedule_ids)
               m (id, key, version, rank, schedule)
          WHERE id > 0 AND rank IS NOT NULL) compacted
    WHERE id >= coalesce(displacer, 0)
    ORDER BY key, coalesce(version, 1) DESC, rank DESC, id DESC
    ON CONFLICT (stream_id, key) DO UPDATE
    SET schema_version = excluded.schema_version, rank = excluded.rank, id = excluded.id
    WHERE (excluded.schema_version, excluded.rank) >= (h.schema_version, h.rank);
END $$;

-- The statement that puts messages straight into a partition, which spares routing every row. It is
-- planned each time, so it has only what these messages need.
CREATE FUNCTION weir.insert_sql(part weir.partitions, with_fields boolean, with_duplicates boolean,
                                all_inside boolean) RETURNS text LANGUAGE sql STABLE
RETURN concat(
    'INSERT INTO weir.log_', part.stream_id, '_', part.low,
    CASE WHEN with_duplicates OR NOT all_inside THEN ' SELECT * FROM (' END,
    CASE WHEN with_duplicates THEN ' SELECT unnest($3)' ELSE ' SELECT generate_series($1, $2)' END,
    ' AS id, $4, $5, unnest($6)',
    CASE WHEN with_fields THEN
        ', unnest(($7).keys), unnest(($7).routing_keys), unnest(($7).idempotency_keys),
           unnest(($7).headers), unnest(($7).options), unnest(($7).schema_versions),
           unnest(($7).ranks), unnest(($7).deliver_ats), unnest(($7).schedule_ids),
           unnest(($7).scheduled_ats)' END,
    CASE WHEN with_duplicates OR NOT all_inside THEN ') m WHERE id > $8 AND id <= $9' END);

-- Stores a batch, and gives its row in weir.appends. `fields` is NULL if no message has any. The caller
-- holds the stream's lock.
CREATE FUNCTION weir.store(stream weir.streams, p_payloads text[], fields weir.fields, p_token bigint)
RETURNS weir.appends LANGUAGE plpgsql AS $$
DECLARE
    v_count integer := coalesce(cardinality(p_payloads), 0);
    v_after bigint := weir.head(stream.id);
    v_head bigint := v_after + v_count;
    v_now bigint := weir.now();
    v_fields boolean := num_nonnulls(fields) = 1;
    v_answers bigint[];
    v_stored bigint := v_after;
    part weir.partitions;
BEGIN
    IF v_fields THEN
        IF array_remove(fields.idempotency_keys, NULL) <> '{}' THEN
            v_answers := weir.take_idempotency_keys(stream, fields.idempotency_keys, v_count, v_after,
                                                    v_now);
            v_head := (SELECT greatest(max(id), v_after) FROM unnest(v_answers) id);
        END IF;
        IF array_remove(fields.ranks, NULL) <> '{}' THEN
            PERFORM weir.raise_heads(
                stream.id, fields, coalesce(v_answers, ARRAY(SELECT generate_series(v_after + 1, v_head))));
        END IF;
        IF v_head - v_after = v_count THEN
            v_answers := NULL;
        END IF;
    END IF;

    WHILE v_stored < v_head LOOP
        SELECT * INTO part FROM weir.partitions
        WHERE stream_id = stream.id AND high > v_stored ORDER BY high LIMIT 1;
        IF NOT FOUND THEN
            PERFORM weir.make_partitions(stream, v_stored, v_head);
            CONTINUE;
        END IF;
        EXECUTE weir.insert_sql(part, v_fields, v_answers IS NOT NULL,
                                v_stored = v_after AND v_head <= part.high)
        USING v_after + 1, v_head, v_answers, v_now, stream.id, p_payloads, fields, part.low, part.high;
        v_stored := part.high;
    END LOOP;

    IF v_head > v_after THEN
        INSERT INTO weir.appends VALUES (stream.id, v_head, p_token, v_now, v_answers);
    END IF;
    RETURN ROW(stream.id, v_head, p_token, v_now, v_answers)::weir.appends;
END $$;

-- Wakes listeners. It belongs in a transaction of its own after an append's: NOTIFY holds a lock on the
-- whole cluster through its commit, and that way the commit has nothing to flush.
CREATE FUNCTION weir.announce_append(p_stream bigint) RETURNS void LANGUAGE sql
RETURN pg_notify('weir.appended', p_stream::text);

CREATE PROCEDURE weir.append(p_stream bigint, p_token bigint, p_payloads text[], fields weir.fields,
                             OUT p_head bigint, OUT p_answers bigint[])
LANGUAGE plpgsql AS $$
DECLARE
    stream weir.streams;
    stored weir.appends;
BEGIN
    CALL weir.begin_write();
    stream := weir.lock_stream(p_stream);
    -- A repeat writes too, so that its commit waits for a standby that the first may not have reached.
    UPDATE weir.appends SET at = at WHERE token = p_token
    RETURNING head, answers INTO p_head, p_answers;
    IF FOUND THEN
        COMMIT;
        RETURN;  -- the announcement may be what failed the first time
    END IF;
    stored := weir.store(stream, p_payloads, fields, p_token);
    p_head := stored.head;
    p_answers := stored.answers;
    COMMIT;
    PERFORM weir.announce_append(p_stream);
END $$;
