-- What users read. docs/transactional-produce.md describes each column.

CREATE VIEW weir_messages AS
SELECT s.name AS stream, s.id AS stream_id, m.position - (s.id << 44) AS message_id,
       strftime('%Y-%m-%dT%H:%M:%fZ', m.produced_at / 1e6, 'unixepoch') AS produced_at,
       m.key, m.routing_key, m.idempotency_key, m.rank IS NOT NULL AS compact, m.rank,
       m.rank IS NOT NULL AND NOT EXISTS (
           SELECT 1 FROM weir_head h
           WHERE h.stream_id = s.id AND h.key = m.key AND h.message_id = m.position - (s.id << 44)
       ) AS superseded,
       m.schema_version, m.headers, m.options,
       strftime('%Y-%m-%dT%H:%M:%fZ', m.deliver_at / 1e6, 'unixepoch') AS deliver_at,
       strftime('%Y-%m-%dT%H:%M:%fZ', m.scheduled_at / 1e6, 'unixepoch') AS scheduled_at,
       m.payload
FROM weir_stream s
CROSS JOIN weir_log m ON m.position BETWEEN s.id << 44 AND (s.id << 44) + s.head;

CREATE VIEW weir_groups AS
SELECT s.name AS stream, s.id AS stream_id, g.name AS group_name, g.id AS group_id, g.paused,
       s.head, g.claimed, c.committed, s.head - c.committed AS backlog, c.open_leases,
       g.revision, g.config
FROM weir_stream s
JOIN weir_group g ON g.stream_id = s.id
JOIN weir_cursor c ON c.group_id = g.id;

CREATE VIEW weir_exceptions AS
SELECT s.name AS stream, s.id AS stream_id, g.name AS group_name, g.id AS group_id, e.message_id,
       e.state, e.attempts, e.failures, e.suspect, e.key, e.concurrency,
       CASE WHEN e.state <> 'deferred'
            THEN strftime('%Y-%m-%dT%H:%M:%fZ', e.due_at / 1e6, 'unixepoch') END AS due_at,
       e.last_error,
       strftime('%Y-%m-%dT%H:%M:%fZ', e.updated_at / 1e6, 'unixepoch') AS updated_at
FROM weir_stream s
JOIN weir_group g ON g.stream_id = s.id
JOIN weir_exception e ON e.group_id = g.id;

CREATE VIEW weir_delivery_log AS
SELECT s.name AS stream, s.id AS stream_id, g.name AS group_name, g.id AS group_id,
       d.position - (s.id << 44) AS message_id, d.attempt, d.event, d.error,
       strftime('%Y-%m-%dT%H:%M:%fZ', d.at / 1e6, 'unixepoch') AS at
FROM weir_stream s
CROSS JOIN weir_delivery d ON d.position BETWEEN s.id << 44 AND (s.id << 44) + s.head
JOIN weir_group g ON g.id = d.group_id;
