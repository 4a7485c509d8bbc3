-- Release 1's append, with a body that refuses. It can't be dropped like that release's other
-- routines: a call that is in progress looks its procedure up again after its commit, so it would
-- store its messages and then report a failure. Replacing the body lets such a call end normally.
-- A new database gets this too, so that it equals a migrated one.
DO $$ BEGIN
    CREATE TYPE weir.fields AS (
        keys text[], routing_keys text[], idempotency_keys text[], headers text[], options text[],
        schema_versions bigint[], ranks bigint[], deliver_ats bigint[], schedule_ids bigint[],
        scheduled_ats bigint[]);
EXCEPTION WHEN duplicate_object THEN
    NULL;
END $$;

CREATE OR REPLACE PROCEDURE weir.append(p_stream bigint, p_token bigint, p_marked boolean,
                                        INOUT p_covered bigint, p_payloads text[], fields weir.fields,
                                        OUT p_head bigint, OUT p_answers bigint[])
LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'SQL0023: this database has been upgraded, and release 1 of Weir can no longer write to it';
END $$;
