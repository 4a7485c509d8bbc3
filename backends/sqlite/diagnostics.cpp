#include "diagnostics.hpp"

namespace weir::sqlite {

std::vector<Diagnostic> diagnostics() {
    return {
        {.label = "Where the group stands",
         .codes = {"SQL0108", "SQL0105", "SQL0019", "SQL0230"},
         .sql = R"(SELECT paused, head, claimed, committed, backlog, open_leases
FROM weir_groups
WHERE stream = :stream AND group_name = :group;)"},

        {.label = "The group's ranges and their leases",
         .codes = {"SQL0108", "SQL0105", "SQL0026", "SQL0027", "SQL0003", "SQL0019"},
         .sql = R"(SELECT r.low, r.high, r.token IS NOT NULL AS owned, r.reclaims,
       datetime(nullif(r.expires_at, 0) / 1e6, 'unixepoch') AS expires_at
FROM weir_range r JOIN weir_groups g USING (group_id)
WHERE g.stream = :stream AND g.group_name = :group
ORDER BY r.low;)"},

        {.label = "Runners, and when each was last seen",
         .codes = {"SQL0108", "SQL0026", "SQL0031", "SQL0003"},
         .sql = R"(SELECT id, host, pid, version,
       datetime(started_at / 1e6, 'unixepoch') AS started_at,
       datetime(seen_at / 1e6, 'unixepoch') AS seen_at
FROM weir_runner
ORDER BY started_at;)"},

        {.label = "The group's stored config",
         .codes = {"SQL0105", "SQL0039", "SQL0032", "SQL0060"},
         .sql = R"(SELECT revision, config
FROM weir_groups
WHERE stream = :stream AND group_name = :group;)"},

        {.label = "Suspects, which run alone",
         .codes = {"SQL0027", "SQL0031"},
         .sql = R"(SELECT message_id, state, attempts, failures, last_error
FROM weir_exceptions
WHERE stream = :stream AND group_name = :group AND suspect
ORDER BY message_id LIMIT 100;)"},

        {.label = "Dead letters, by error",
         .codes = {"SQL0028", "SQL0029", "SQL0030", "SQL0031", "SQL0249"},
         .sql = R"(SELECT last_error, count(*) AS messages, min(message_id) AS first_id,
       max(updated_at) AS last_at
FROM weir_exceptions
WHERE stream = :stream AND group_name = :group AND state = 'dead'
GROUP BY last_error ORDER BY messages DESC LIMIT 20;)"},

        {.label = "The group's latest delivery events",
         .codes = {"SQL0039", "SQL0029", "SQL0030", "SQL0031", "SQL0003", "SQL0019"},
         .sql = R"(SELECT at, message_id, attempt, event, error
FROM weir_delivery_log
WHERE stream = :stream AND group_name = :group
ORDER BY at DESC, message_id DESC LIMIT 20;)"},

        {.label = "The options that the last 10,000 messages ask for",
         .codes = {"SQL0032"},
         .sql = R"(SELECT m.options, count(*) AS messages
FROM weir_stream s CROSS JOIN weir_log m
WHERE s.name = :stream AND m.options IS NOT NULL
  AND m.position BETWEEN (s.id << 44) + max(s.head - 9999, 0) AND (s.id << 44) + s.head
GROUP BY m.options ORDER BY messages DESC LIMIT 20;)"},

        {.label = "The stream's newest messages",
         .codes = {"SQL0019"},
         .sql = R"(SELECT m.position - (s.id << 44) AS message_id,
       datetime(m.produced_at / 1e6, 'unixepoch') AS produced_at, m.key, m.idempotency_key
FROM weir_stream s CROSS JOIN weir_log m
WHERE s.name = :stream
  AND m.position BETWEEN (s.id << 44) + max(s.head - 19, 0) AND (s.id << 44) + s.head
ORDER BY message_id DESC;)"},
    };
}

}  // namespace weir::sqlite
