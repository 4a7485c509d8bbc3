
-- Producing from an application's own transaction, and moving what it committed into the log.

CREATE FUNCTION weir.require(holds boolean, problem text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF NOT holds THEN
        RAISE 'SQL0202: %', problem USING ERRCODE = 'invalid_parameter_value';
    END IF;
END $$;

-- As the config writes it.
CREATE FUNCTION weir.checked_duration(field text, duration interval) RETURNS text
LANGUAGE plpgsql STRICT AS $$
BEGIN
    PERFORM weir.require(extract(epoch FROM duration) BETWEEN 0 AND 36500 * 86400::numeric,
                         field || ' must be from 0s to 36500d');
    RETURN trim_scale(extract(epoch FROM duration)) || 's';
END $$;

CREATE FUNCTION weir.checked_headers(headers json) RETURNS text LANGUAGE plpgsql STRICT AS $$
BEGIN
    PERFORM weir.require(json_typeof(headers) = 'object', 'headers must be an object of strings');
    PERFORM weir.require(bool_and(json_typeof(value) = 'string'), 'headers must be an object of strings'),
            weir.require(count(*) <= 64, 'headers are more than 64'),
            weir.require(bool_and(key <> ''), 'headers must each have a name'),
            weir.require(count(DISTINCT key) = count(*), 'headers have the same name twice'),
            weir.require(sum(octet_length(key) + octet_length(value #>> '{}')) <= 16384,
                         'headers are over 16384 bytes')
    FROM json_each(headers);
    RETURN (SELECT json_object_agg(key, value) FROM json_each_text(headers));
END $$;

-- How deeply valid JSON nests. Its strings are removed first, since they may hold brackets.
CREATE FUNCTION weir.json_depth(payload text) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
    SELECT max(depth) FROM (
        SELECT sum(CASE WHEN bracket IN ('[', '{') THEN 1 ELSE -1 END)
                   OVER (ROWS UNBOUNDED PRECEDING) AS depth
        FROM string_to_table(regexp_replace(regexp_replace(payload, E'\\\\.', '', 'g'),
                                            '"[^"]*"|[^][{}"]+', '', 'g'), NULL) bracket) levels
$$;

-- Produces any message, or says what is wrong with it. The rules are those of weir::check_message.
CREATE FUNCTION weir.check_and_produce(
    stream text, payload text, key text, routing_key text, idempotency_key text, compact boolean,
    rank bigint, schema_version integer, headers json, deliver_at timestamptz, delay interval,
    timeout interval, max_retries integer, base_delay interval, exponent double precision,
    max_delay interval, concurrency text)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    v_stream integer;
    v_bytes_max bigint;
    v_json json;
    v_headers text;
    v_options text;
    v_deliver_at bigint;
    v_problem text;
BEGIN
    SELECT id, max_payload_bytes INTO v_stream, v_bytes_max FROM weir.streams WHERE name = stream;
    IF NOT FOUND THEN
        RAISE 'SQL0005: there is no stream %', to_json(left(stream, 200))
        USING ERRCODE = 'undefined_object', HINT = 'Declare it in the config, and run `runner apply`.';
    END IF;
    IF octet_length(payload) > v_bytes_max THEN
        RAISE 'SQL0203: the payload has % bytes, and the stream''s max_payload_bytes is %',
              octet_length(payload), v_bytes_max USING ERRCODE = 'program_limit_exceeded';
    END IF;
    BEGIN
        v_json := coalesce(payload, '');
    EXCEPTION WHEN data_exception OR statement_too_complex THEN
        RAISE 'SQL0097: the payload is not JSON' USING ERRCODE = 'invalid_text_representation';
    END;
    IF octet_length(payload) > 1024
       AND octet_length(payload) - octet_length(replace(replace(payload, '[', ''), '{', '')) > 512 THEN
        IF weir.json_depth(payload) > 512 THEN
            RAISE 'SQL0097: the payload is not JSON: it is nested over 512 levels deep'
            USING ERRCODE = 'invalid_text_representation';
        END IF;
    END IF;

    key := nullif(key, '');
    v_problem := CASE
        WHEN octet_length(key) > 1024 THEN 'key is over 1024 bytes'
        WHEN octet_length(routing_key) > 1024 THEN 'routing_key is over 1024 bytes'
        WHEN octet_length(idempotency_key) > 1024 THEN 'idempotency_key is over 1024 bytes' END;
    -- Most messages have none of these, and shouldn't pay for their checks.
    IF num_nonnulls(v_problem, compact, rank, schema_version, headers, deliver_at, delay, timeout,
                    max_retries, base_delay, exponent, max_delay, concurrency) > 0 THEN
        v_problem := coalesce(v_problem, CASE
            WHEN timeout <= '0' THEN 'timeout must be above 0s'
            WHEN max_retries NOT BETWEEN 0 AND 1000000 THEN 'max_retries must be from 0 to 1000000'
            WHEN exponent NOT BETWEEN 1 AND 100 THEN 'exponent must be from 1 to 100'
            WHEN deliver_at < '1970-01-01Z' OR deliver_at >= '10000-01-01Z'
                THEN 'deliver_at must be in the years 1970 to 9999'
            WHEN schema_version < 1 THEN 'schema_version must be 1 or more'
            WHEN compact AND key IS NULL THEN 'compact needs a key'
            WHEN rank IS NOT NULL AND compact IS NOT TRUE THEN 'rank needs compact'
            WHEN concurrency NOT IN ('parallel', 'exclusive', 'ordered')
                THEN 'concurrency must be parallel, exclusive or ordered'
            WHEN concurrency <> 'parallel' AND key IS NULL
                THEN 'concurrency ' || concurrency || ' needs a key'
            WHEN concurrency = 'ordered' AND compact THEN 'concurrency ordered excludes compact'
            WHEN delay IS NOT NULL AND deliver_at IS NOT NULL THEN 'delay excludes deliver_at' END);
        PERFORM weir.require(v_problem IS NULL, v_problem), weir.checked_duration('delay', delay);
        rank := CASE WHEN compact THEN coalesce(rank, 0) END;
        v_headers := weir.checked_headers(headers);
        v_deliver_at := coalesce(extract(epoch FROM deliver_at) * 1000000,
                                 weir.now() + extract(epoch FROM delay) * 1000000);
        v_options := nullif(json_strip_nulls(json_build_object(
            'timeout', weir.checked_duration('timeout', timeout), 'max_retries', max_retries,
            'base_delay', weir.checked_duration('base_delay', base_delay), 'exponent', exponent,
            'max_delay', weir.checked_duration('max_delay', max_delay),
            'concurrency', concurrency))::text, '{}');
    END IF;

    INSERT INTO weir.outbox (stream_id, payload, key, routing_key, idempotency_key, headers, options,
                             schema_version, rank, deliver_at)
    VALUES (v_stream, payload, key, routing_key, idempotency_key, v_headers, v_options,
            nullif(schema_version, 1), rank, v_deliver_at);
END $$;

-- Whether a message can break no rule but by its payload's syntax, or its stream's limit. A payload
-- this short can't nest too deeply.
CREATE FUNCTION weir.is_simple(payload text, key text, routing_key text, idempotency_key text,
                               other_fields integer) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN other_fields = 0 AND greatest(octet_length(payload), octet_length(key), octet_length(routing_key),
                                     octet_length(idempotency_key)) <= 1024;

CREATE FUNCTION weir.takes(s weir.streams, stream text, payload text) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN s.name = stream AND octet_length(payload) <= s.max_payload_bytes;

-- This runs with its owner's rights and its caller's search_path, since setting that would add a tenth
-- to each call. So every name in it must have its schema, and it must use no operator. The two
-- functions above are safe, because a RETURN body is bound when it is created.
CREATE FUNCTION weir.produce(
    stream text, payload text, key text DEFAULT NULL, routing_key text DEFAULT NULL,
    idempotency_key text DEFAULT NULL, compact boolean DEFAULT NULL, rank bigint DEFAULT NULL,
    schema_version integer DEFAULT NULL, headers json DEFAULT NULL,
    deliver_at timestamptz DEFAULT NULL, delay interval DEFAULT NULL, timeout interval DEFAULT NULL,
    max_retries integer DEFAULT NULL, base_delay interval DEFAULT NULL,
    exponent double precision DEFAULT NULL, max_delay interval DEFAULT NULL,
    concurrency text DEFAULT NULL)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
    <<simple>> BEGIN
        -- One expression, since each is set up afresh in every transaction.
        BEGIN
            EXIT simple WHEN CASE
                WHEN weir.is_simple(payload, key, routing_key, idempotency_key, pg_catalog.num_nonnulls(
                    compact, rank, schema_version, headers, deliver_at, delay, timeout, max_retries,
                    base_delay, exponent, max_delay, concurrency))
                THEN payload::pg_catalog.json END IS NULL;
        EXCEPTION WHEN data_exception OR statement_too_complex THEN
            EXIT simple;
        END;
        INSERT INTO weir.outbox (stream_id, payload, key, routing_key, idempotency_key)
        SELECT s.id, payload, key, routing_key, idempotency_key
        FROM weir.streams s WHERE weir.takes(s, stream, payload);
        IF FOUND THEN
            RETURN;
        END IF;
    END;
    PERFORM weir.check_and_produce(stream, payload, key, routing_key, idempotency_key, compact, rank,
                                   schema_version, headers, deliver_at, delay, timeout, max_retries,
                                   base_delay, exponent, max_delay, concurrency);
END $$;
REVOKE EXECUTE ON FUNCTION weir.produce FROM PUBLIC;

-- Moves those of `p_rows` that are the stream's, and says whether there were any. The caller holds the
-- stream's lock. Another runner may have moved some, and a newer row may since have taken the place, so
-- `p_ids` has their ids.
CREATE FUNCTION weir.move_rows(p_stream integer, p_rows tid[], p_ids bigint[]) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    v_payloads text[];
    v_marked boolean;
    v_wholes weir.outbox[];  -- NULL for a message with no fields
    v_with_fields bigint;
    fields weir.fields;
BEGIN
    WITH taken AS (
        DELETE FROM weir.outbox o
        WHERE ctid = ANY (p_rows) AND stream_id = p_stream AND (id IN (SELECT unnest(p_ids))) IS TRUE
        RETURNING id, payload,
                  weir.is_large(octet_length(payload) + coalesce(octet_length(headers), 0)) AS large,
                  CASE WHEN num_nonnulls(key, routing_key, idempotency_key, headers, options,
                                         schema_version, rank, deliver_at) > 0 THEN o END AS whole)
    SELECT array_agg(payload), bool_or(large), array_agg(whole), count(whole)
    INTO v_payloads, v_marked, v_wholes, v_with_fields FROM (SELECT * FROM taken ORDER BY id) in_order;
    IF v_payloads IS NULL OR NOT EXISTS (SELECT FROM weir.streams WHERE id = p_stream) THEN
        RETURN false;
    END IF;
    IF v_with_fields > 0 THEN
        SELECT array_agg(nullif(key, '')), array_agg(nullif(routing_key, '')),
               array_agg(nullif(idempotency_key, '')), array_agg(headers), array_agg(options),
               array_agg(schema_version), array_agg(rank), array_agg(deliver_at)
        INTO fields FROM unnest(v_wholes);
    END IF;
    PERFORM weir.store(p_stream, v_payloads, fields, v_marked, NULL);
    RETURN true;
END $$;

-- One pass. `p_seen` is the snapshot of the caller's last complete pass, or empty for a full scan: only
-- transactions that it couldn't see can have left rows, so the dead rows of all the others are skipped.
-- It comes back as this pass's snapshot, or NULL if the pass ended at a limit.
CREATE PROCEDURE weir.move_outbox(p_messages_max bigint, p_bytes_max bigint, INOUT p_seen text,
                                  INOUT p_streams bigint[] DEFAULT '{}')
LANGUAGE plpgsql AS $$
DECLARE
    seen pg_snapshot := coalesce(nullif(p_seen, ''), '1:1:');
    v_streams integer[];
    v_rows tid[];
    v_ids bigint[];
    v_found bigint;
    v_stream integer;
BEGIN
    IF p_seen = pg_current_snapshot()::text THEN
        RETURN;  -- no transaction has ended since
    END IF;
    CALL weir.begin_write();
    -- Transactions that don't overlap have their xids in order.
    SELECT pg_current_snapshot(), count(*), array_agg(stream_id) FILTER (WHERE fits),
           array_agg(ctid) FILTER (WHERE fits), array_agg(id) FILTER (WHERE fits)
    INTO p_seen, v_found, v_streams, v_rows, v_ids
    FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes < p_bytes_max AS fits
          FROM ((SELECT stream_id, ctid, id, octet_length(payload) AS bytes FROM weir.outbox
                 WHERE xid = ANY (ARRAY(SELECT pg_snapshot_xip(seen))) ORDER BY xid, id)
                UNION ALL
                (SELECT stream_id, ctid, id, octet_length(payload) FROM weir.outbox
                 WHERE xid >= pg_snapshot_xmax(seen) ORDER BY xid, id)
                LIMIT p_messages_max) oldest) sized;
    IF v_found = 0 THEN
        RETURN;
    END IF;
    IF v_found = p_messages_max OR v_found > cardinality(v_rows) THEN
        p_seen := NULL;
    END IF;

    FOREACH v_stream IN ARRAY ARRAY(SELECT DISTINCT unnest(v_streams)) LOOP
        PERFORM weir.lock('weir.streams', v_stream);
        IF weir.move_rows(v_stream, v_rows, v_ids) THEN
            p_streams := p_streams || v_stream::bigint;
        END IF;
        COMMIT;
        PERFORM weir.announce_append(v_stream);
        COMMIT;
        CALL weir.begin_write();
    END LOOP;
END $$;
