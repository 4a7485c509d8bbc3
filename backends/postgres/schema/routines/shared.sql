-- The functions that keep their names in every release. Installing the routines replaces them in
-- place, so each must go on serving the earlier releases that still run.
--
-- The views and the diagnostics use the first two. An append calls the others after its commit, when
-- it must not fail even if a migration has just dropped its release's routines.

CREATE OR REPLACE FUNCTION weir.now() RETURNS bigint LANGUAGE sql VOLATILE
RETURN (date_part('epoch', clock_timestamp()) * 1e6)::bigint;

CREATE OR REPLACE FUNCTION weir.to_time(micros bigint) RETURNS timestamptz LANGUAGE sql STABLE
RETURN to_timestamp(micros / 1000000) + (micros % 1000000) * interval '1 microsecond';

-- Wakes listeners. It belongs in a transaction of its own after an append's: NOTIFY holds a lock on the
-- whole cluster through its commit, and that way the commit has nothing to flush. `p_again` asks them
-- to look once more after that many microseconds.
CREATE OR REPLACE FUNCTION weir.announce_append(p_stream bigint, p_again bigint DEFAULT 0) RETURNS void
LANGUAGE sql RETURN pg_notify('weir.appended', p_stream::text || ' ' || p_again::text);

-- Lets appends that come back to back share announcements. Listeners are known to look at the stream at
-- or after `p_covered`, so whatever has committed by then needs none. Gives the next such time.
CREATE OR REPLACE FUNCTION weir.announce_unless_covered(p_stream bigint, p_covered bigint, p_began bigint)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    span CONSTANT bigint := 4000;
    gap_max CONSTANT bigint := 500;  -- between appends that count as back to back
    v_now bigint := weir.now();
    v_again bigint;
    ignored text;
BEGIN
    -- Bounded on both sides, since a clock can be set back.
    IF v_now BETWEEN p_covered - span AND p_covered - 1 THEN
        RETURN p_covered;
    END IF;
    v_again := CASE WHEN p_began < p_covered + gap_max THEN span ELSE 0 END;
    ignored := weir.announce_append(p_stream, v_again);
    RETURN v_now + v_again;
END $$;
