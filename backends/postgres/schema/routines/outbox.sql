-- Moving the committed rows of the outbox into the log.

-- Moves those of `p_rows` that are the stream's, and says whether there were any. The caller holds the
-- stream's lock. Another runner may have moved some, and a newer row may since have taken the place, so
-- `p_ids` has their ids.
CREATE FUNCTION routine.move_rows(p_stream integer, p_rows tid[], p_ids bigint[]) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    v_payloads text[];
    v_marked boolean;
    v_wholes weir.outbox[];  -- NULL for a message with no fields
    v_with_fields bigint;
    fields routine.fields;
BEGIN
    WITH taken AS (
        DELETE FROM weir.outbox o
        WHERE ctid = ANY (p_rows) AND stream_id = p_stream AND (id IN (SELECT unnest(p_ids))) IS TRUE
        RETURNING id, payload,
                  routine.is_large(octet_length(payload) + coalesce(octet_length(headers), 0)) AS large,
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
    PERFORM routine.store(p_stream, v_payloads, fields, v_marked, NULL);
    RETURN true;
END $$;

-- One pass. `p_seen` is the snapshot of the caller's last complete pass, or empty for a full scan: only
-- transactions that it couldn't see can have left rows, so the dead rows of all the others are skipped.
-- It comes back as this pass's snapshot, or NULL if the pass ended at a limit.
CREATE PROCEDURE routine.move_outbox(p_messages_max bigint, p_bytes_max bigint, INOUT p_seen text,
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
    CALL routine.begin_write();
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
        PERFORM routine.lock('weir.streams', v_stream);
        IF routine.move_rows(v_stream, v_rows, v_ids) THEN
            p_streams := p_streams || v_stream::bigint;
        END IF;
        COMMIT;
        PERFORM weir.announce_append(v_stream);
        COMMIT;
        CALL routine.begin_write();
    END LOOP;
END $$;
