-- Creating and dropping the tables of the log.
--
-- The SECURITY DEFINER functions here run as the role that owns Weir's tables. So their caller needs
-- to own nothing, and whatever they create has that one owner. grants.sql says who may call them.

-- Gives each role the privileges on `target` that it has on `source`.
CREATE FUNCTION routine.copy_grants(source regclass, target regclass) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    granted record;
BEGIN
    FOR granted IN
        SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role,
               string_agg(DISTINCT privilege_type, ', ') AS privileges
        FROM pg_class, aclexplode(relacl) WHERE oid = source AND grantee <> relowner GROUP BY grantee
    LOOP
        EXECUTE format('GRANT %s ON %s TO %s', granted.privileges, target, granted.role);
    END LOOP;
END $$;

CREATE FUNCTION routine.create_log_table(p_stream integer) RETURNS void LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format('CREATE TABLE weir.log_%1$s (LIKE weir.log) PARTITION BY RANGE (id);
                    ALTER TABLE weir.log ATTACH PARTITION weir.log_%1$s FOR VALUES IN (%1$s)', p_stream);
    PERFORM routine.copy_grants('weir.log', format('weir.log_%s', p_stream)::regclass);
END $$;

-- Alters nothing in a stream's table, or with NULL in weir.log, but makes sessions read it afresh.
CREATE FUNCTION routine.touch_log_table(p_stream integer) RETURNS void LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format('ALTER TABLE IF EXISTS ONLY weir.log%s ALTER id SET STATISTICS -1', '_' || p_stream);
END $$;

-- Makes the partitions that the ids (p_low, p_high] need. CREATE and then ATTACH waits for no reader,
-- as PARTITION OF would. Reads name a partition, so each needs the grants of the log.
CREATE FUNCTION routine.make_partitions(p_stream integer, p_low bigint, p_high bigint) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- Each new table takes locks, of which a transaction has only so many. The last takes what is left.
    partitions_max CONSTANT integer := 32;
    stream weir.streams := routine.stream_of(p_stream);
    v_low bigint;
    v_high bigint;
    part weir.partitions;
BEGIN
    PERFORM routine.lock('weir.partitions', stream.id);
    SELECT greatest(max(high), p_low) INTO v_low FROM weir.partitions WHERE stream_id = stream.id;
    FOR made IN 1 .. partitions_max LOOP
        EXIT WHEN v_low >= p_high;
        v_high := greatest(v_low + stream.partition_size,
                           CASE WHEN made = partitions_max THEN p_high END);
        INSERT INTO weir.partitions (stream_id, low, high) VALUES (stream.id, v_low, v_high)
        RETURNING * INTO part;
        EXECUTE format(
            'CREATE TABLE %1$s (LIKE weir.log, PRIMARY KEY (id) WITH (fillfactor = 100));
             ALTER TABLE weir.log_%2$s ATTACH PARTITION %1$s FOR VALUES FROM (%3$s) TO (%4$s)',
            routine.table_of(part), stream.id, v_low + 1, v_high + 1);
        PERFORM routine.copy_grants('weir.log', routine.table_of(part)::regclass);
        v_low := v_high;
    END LOOP;
END $$;

-- Whether all who use a table now are done with it within a moment. Unlike a request for its lock,
-- watching holds nobody up.
CREATE FUNCTION routine.users_pass(tab regclass) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    v_users text[];
BEGIN
    FOR look IN 1 .. 20 LOOP
        v_users := ARRAY(
            SELECT virtualtransaction FROM pg_locks
            WHERE relation = tab AND pid IS DISTINCT FROM pg_backend_pid()
              AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
              AND (look = 1 OR virtualtransaction = ANY (v_users)));
        EXIT WHEN v_users = '{}';
        PERFORM pg_sleep(0.01);
    END LOOP;
    RETURN v_users = '{}';
END $$;

-- Autovacuum is often at work on the partition that is next to go. It gives way only to one who has
-- waited for deadlock_timeout, which is 1s by default. Waiting for this mode holds up no append or read.
CREATE FUNCTION routine.displace_autovacuum(part weir.partitions) RETURNS void LANGUAGE plpgsql
SET lock_timeout = '3s' AS $$
BEGIN
    EXECUTE format('LOCK TABLE %s IN SHARE UPDATE EXCLUSIVE MODE', routine.table_of(part));
END $$;

-- Drops a partition, unless that would wait for a long reader. While it waits, so do the stream's
-- appends.
CREATE FUNCTION routine.try_drop(part weir.partitions) RETURNS boolean LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = '50ms' AS $$
BEGIN
    PERFORM routine.displace_autovacuum(part);
    IF NOT routine.users_pass(format('weir.log_%s', part.stream_id)::regclass) THEN
        RETURN false;
    END IF;
    EXECUTE format('LOCK TABLE %1$s NOWAIT; DROP TABLE %1$s', routine.table_of(part));
    UPDATE weir.partitions SET dropped = true WHERE stream_id = part.stream_id AND high = part.high;
    RETURN true;
EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
    RETURN false;
END $$;

-- Drops a destroyed stream's table once it has no partitions, unless that would wait for a long reader.
-- While it waits, so do the appends of every stream.
CREATE FUNCTION routine.try_drop_log_table(p_stream integer) RETURNS boolean LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = '50ms' AS $$
BEGIN
    IF NOT routine.users_pass('weir.log') THEN
        RETURN false;
    END IF;
    EXECUTE format('DROP TABLE weir.log_%s', p_stream);
    RETURN true;
EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
    RETURN false;
END $$;
