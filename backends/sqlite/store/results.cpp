#include "store/results.hpp"

#include "store/log.hpp"
#include "store/outbox.hpp"

namespace weir::sqlite {
namespace {

std::optional<Time> due_time(const Unfinished& row, Time now) {
    if (row.state == ExceptionState::ready) {
        return std::max(now + row.delay, row.not_before.value_or(now));
    }
    // With no key, a deferred row has nothing to wait for.
    return row.state == ExceptionState::deferred && row.key.empty() ? std::optional(now)
                                                                    : std::nullopt;
}

}  // namespace

void write_results(Transaction& tx, const Cursor& cursor, const Results& results, KeySet changed) {
    for (const Unfinished& row : results.unfinished) {
        tx.run(R"(INSERT INTO weir_exception (group_id, message_id, state, due_at, attempts,
                      failures, suspect, concurrency, updated_at, key, last_error)
                  VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
                  ON CONFLICT DO UPDATE SET state = ?3, due_at = ?4, attempts = ?5, failures = ?6,
                      suspect = ?7, concurrency = ?8, updated_at = ?9, key = ?10,
                      last_error = coalesce(?11, last_error), token = NULL, expired = 0,
                      reclaims = iif(?5 > attempts, 0, reclaims))",
               cursor.group, row.id, row.state, due_time(row, tx.now()), row.attempts, row.failures,
               row.suspect, row.concurrency, tx.now(), row.key, row.error);
        if (!row.key.empty()) {
            changed.emplace(row.key);
        }
    }
    arm(tx, cursor.group, changed);
    for (const Delivery& delivery : results.deliveries) {
        log_delivery(tx, cursor, delivery);
    }
    for (const Emit& emit : results.emits) {
        add_to_outbox(tx, emit);
    }
}

void log_delivery(Transaction& tx, const Cursor& cursor, const Delivery& delivery) {
    tx.run(R"(INSERT INTO weir_delivery (position, group_id, attempt, event, at, error)
              SELECT position, ?2, ?3, ?4, ?5, ?6 FROM weir_log WHERE position = ?1)",
           position(cursor.stream, delivery.id), cursor.group, delivery.attempt, delivery.event,
           tx.now(), delivery.error);
}

void remove_exception(Transaction& tx, GroupId group, MessageId id, KeySet& changed) {
    if (auto key = tx.value<std::string>(
            "SELECT key FROM weir_exception WHERE group_id = ?1 AND message_id = ?2", group, id)) {
        changed.insert(std::move(*key));
    }
    tx.run("DELETE FROM weir_exception WHERE group_id = ?1 AND message_id = ?2", group, id);
}

}  // namespace weir::sqlite
