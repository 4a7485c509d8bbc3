-- Drops the routines of earlier releases. Every write of theirs is a call of one, so from here on
-- their writes fail. Without CASCADE, an application's object that depends on one stops the step.

-- Release 1's have no version in their names. retired_append.sql deals with its append.
DROP ROUTINE IF EXISTS
    weir.add_marks, weir.announce_runner, weir.arm, weir.begin_write, weir.blocked,
    weir.byte_limit, weir.check_and_produce, weir.checked_duration, weir.checked_headers,
    weir.choose_by_key, weir.claim_exceptions, weir.claim_range, weir.cursor_of, weir.declare_group,
    weir.declare_stream, weir.delete_expired, weir.destroy_group, weir.destroy_schedule,
    weir.destroy_stream, weir.discard, weir.displace_autovacuum, weir.drop_orphans, weir.due_rows,
    weir.evidence, weir.expire, weir.few_messages, weir.fire, weir.first_due, weir.first_live,
    weir.followers, weir.group_json, weir.head, weir.held_keys, weir.is_large,
    weir.is_read_committed, weir.is_simple, weir.json_depth, weir.lock, weir.lock_group,
    weir.lock_stream, weir.make_partitions, weir.message_after, weir.messages_with,
    weir.move_cursor, weir.move_outbox, weir.move_rows, weir.new_range_end, weir.partitions_in,
    weir.places, weir.poll, weir.put_schedule, weir.raise_heads, weir.record_exceptions,
    weir.record_range, weir.relist_partitions, weir.remove_exceptions, weir.remove_group,
    weir.remove_runner, weir.rename_stream, weir.renew_lease, weir.require, weir.reserve_keys,
    weir.retry, weir.rewind, weir.rows_of, weir.scan, weir.schedule_json, weir.selected,
    weir.set_paused, weir.step_end, weir.store, weir.stream_json, weir.stream_of, weir.superseded,
    weir.sweep_dropped, weir.table_of, weir.take_idempotency_keys, weir.take_lease, weir.takes,
    weir.tidy, weir.timed_rows, weir.try_drop, weir.use_settings, weir.users_pass,
    weir.write_results;
DROP TYPE IF EXISTS weir.selector, weir.results;

-- Release 1 left these rows behind when it destroyed a stream or a group, or dropped a partition.
DELETE FROM weir.exception_summaries WHERE group_id NOT IN (SELECT id FROM weir.group_rows);
DELETE FROM weir.freed_ids f WHERE NOT EXISTS (
    SELECT FROM weir.partitions p WHERE p.stream_id = f.stream_id AND f.id > p.low AND f.id <= p.high);
DELETE FROM weir.retention_positions WHERE stream_id NOT IN (SELECT id FROM weir.streams);
