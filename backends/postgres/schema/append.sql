
-- Appending. Ids are given out under the stream's lock, which is held until the commit is visible, so
-- id order is commit order.

-- Messages, a column at a time. An array may be short or empty: what it lacks is NULL.
CREATE TYPE weir.batch AS (
    payloads         text[],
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

CREATE FUNCTION weir.raise_heads(p_stream integer, batch weir.batch, p_ids bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    -- A schedule's message displaces whatever came before it.
    DELETE FROM weir.heads
    WHERE stream_id = p_stream AND key = ANY (ARRAY(
        SELECT k FROM unnest(batch.keys, batch.ranks, batch.schedule_ids) m (k, rank, schedule)
        WHERE rank IS NOT NULL AND schedule IS NOT NULL));

    INSERT INTO weir.heads AS h
    SELECT DISTINCT ON (key) p_stream, key, coalesce(version, 1), rank, id
    FROM (SELECT *, max(id) FILTER (WHERE schedule IS NOT NULL) OVER (PARTITION BY key) AS displacer
          FROM unnest(p_ids, batch.keys, batch.schema_versions, batch.ranks, batch.schedule_ids)
               m (id, key, version, rank, schedule)
          WHERE id > 0 AND rank IS NOT NULL) compacted
    WHERE id >= coalesce(displacer, 0)
    ORDER BY key, coalesce(version, 1) DESC, rank DESC, id DESC
    ON CONFLICT (stream_id, key) DO UPDATE
    SET schema_version = excluded.schema_version, rank = excluded.rank, id = excluded.id
    WHERE (excluded.schema_version, excluded.rank) >= (h.schema_version, h.rank);
END $$;

-- Stores a batch. The caller holds the stream's lock.
CREATE FUNCTION weir.store(stream weir.streams, batch weir.batch, p_count integer, p_token bigint,
                           OUT head bigint, OUT answers bigint[])
LANGUAGE plpgsql AS $$
DECLARE
    v_now bigint := weir.now();
    v_after bigint := weir.head(stream.id);
    part weir.partitions;
BEGIN
    head := v_after + p_count;
    IF array_remove(batch.idempotency_keys, NULL) <> '{}' THEN
        answers := weir.take_idempotency_keys(stream, batch.idempotency_keys, p_count, v_after, v_now);
        head := (SELECT greatest(max(id), v_after) FROM unnest(answers) id);
    END IF;
    IF head = v_after THEN
        RETURN;
    END IF;

    IF NOT EXISTS (SELECT FROM weir.partitions WHERE stream_id = stream.id AND high >= head) THEN
        PERFORM weir.make_partitions(stream, v_after, head);
    END IF;
    -- Straight into each partition, which spares routing every row.
    FOR part IN SELECT * FROM weir.partitions
                WHERE stream_id = stream.id AND high > v_after AND low < head ORDER BY high
    LOOP
        EXECUTE format(
            'INSERT INTO weir.log_%s_%s
             SELECT * FROM (
                 SELECT %s AS id, $4, $5, unnest(($6).payloads), unnest(($6).keys),
                        unnest(($6).routing_keys), unnest(($6).idempotency_keys), unnest(($6).headers),
                        unnest(($6).options), unnest(($6).schema_versions), unnest(($6).ranks),
                        unnest(($6).deliver_ats), unnest(($6).schedule_ids), unnest(($6).scheduled_ats)
             ) m WHERE id > $7 AND id <= $8',
            stream.id, part.low,
            CASE WHEN answers IS NULL THEN 'generate_series($1 + 1, $2)' ELSE 'unnest($3)' END)
        USING v_after, head, answers, v_now, stream.id, batch, part.low, part.high;
    END LOOP;

    IF array_remove(batch.ranks, NULL) <> '{}' THEN
        PERFORM weir.raise_heads(stream.id, batch,
                                 coalesce(answers, ARRAY(SELECT generate_series(v_after + 1, head))));
    END IF;
    IF head - v_after = p_count THEN
        answers := NULL;
    END IF;
    INSERT INTO weir.appends VALUES (stream.id, head, p_token, v_now, answers);
END $$;

-- Wakes listeners, in a transaction of its own after an append's. NOTIFY holds a lock on the whole
-- cluster through its commit, and this way that commit has nothing to flush.
CREATE PROCEDURE weir.announce_append(p_stream bigint) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('weir.appended', p_stream::text);
    COMMIT;
END $$;

CREATE PROCEDURE weir.append(batch weir.batch, p_count bigint, p_stream bigint, p_token bigint,
                             INOUT p_head bigint DEFAULT NULL, INOUT p_answers bigint[] DEFAULT NULL)
LANGUAGE plpgsql AS $$
DECLARE
    stream weir.streams;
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
    SELECT * INTO p_head, p_answers FROM weir.store(stream, batch, p_count::integer, p_token);
    COMMIT;
    CALL weir.announce_append(p_stream);
END $$;
