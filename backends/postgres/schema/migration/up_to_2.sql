-- Adds format 2 to the tables of format 1, in one transaction.
--
-- Release 1 keeps running on the result. So nothing here may rewrite or scan a large table, or lock
-- one that an application's open transaction can hold: weir.outbox and weir.streams.

ALTER TABLE weir.format
    ADD PRIMARY KEY (version),
    ADD COLUMN routines bigint NOT NULL DEFAULT 1,
    ADD COLUMN routines_from bigint NOT NULL DEFAULT 1;

ALTER TABLE weir.named_leases ADD COLUMN renewed_at bigint;

-- Last, since every claim waits for it until the commit.
ALTER TABLE weir.group_rows ADD COLUMN longest_lease bigint;
