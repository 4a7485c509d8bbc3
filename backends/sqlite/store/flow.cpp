#include "store/flow.hpp"

#include "store/exceptions.hpp"
#include "store/gate_json.hpp"
#include "store/log.hpp"
#include "store/migration.hpp"
#include "store/ranges.hpp"
#include "store/results.hpp"

namespace weir::sqlite {
namespace {

GroupConfig stored_config(Transaction& tx, GroupId group) {
    return to_group_config(
        parse_json(*tx.value<std::string>("SELECT config FROM weir_group WHERE id = ?1", group)));
}

// Empty text would otherwise be bound as NULL.
std::optional<std::string_view> never_null(std::string_view text) { return text; }

std::int64_t as_limit(std::size_t rows) {
    return static_cast<std::int64_t>(std::min<std::size_t>(rows, INT64_MAX));
}

void count_queued(Transaction& tx, GroupId group, std::int64_t change) {
    if (change != 0) {
        tx.run("UPDATE weir_gate SET queued = queued + ?2 WHERE group_id = ?1", group, change);
    }
}

}  // namespace

Flow::Flow(Transaction& tx, const Cursor& cursor, const ExceptionClaim* request)
    : tx_(tx),
      cursor_(cursor),
      request_(request),
      config_(stored_config(tx, cursor.group)),
      tally_(tx, cursor.group),
      keeper_(*this, config_, tx.now()) {}

void Flow::lease_exceptions() {
    keeper_.lease_exceptions(*request_);
    count_queued(tx_, cursor_.group, std::exchange(queued_change_, 0));
    tally_.save();
    arm_changed();
}

std::optional<GroupGate> Flow::gate() {
    const auto row = tx_.row<Time, std::string>(
        "SELECT turn_at, state FROM weir_gate WHERE group_id = ?1", cursor_.group);
    if (!row) {
        return std::nullopt;
    }
    GroupGate found{{.turn_at = std::get<0>(*row)}};
    read_state(std::get<1>(*row), found);
    return found;
}

void Flow::put_gate(const GroupGate& gate) {
    tx_.run(R"(INSERT INTO weir_gate (group_id, turn_at, state) VALUES (?1, ?2, ?3)
               ON CONFLICT DO UPDATE SET turn_at = ?2, state = ?3)",
            cursor_.group, gate.turn_at, to_state(gate));
}

void Flow::remove_gate() { tx_.run("DELETE FROM weir_gate WHERE group_id = ?1", cursor_.group); }

std::optional<TenantGate> Flow::tenant(const std::string& name) {
    const auto row = tx_.row<Time, std::int64_t, std::string>(
        "SELECT turn_at, place, state FROM weir_tenant WHERE group_id = ?1 AND tenant = ?2",
        cursor_.group, never_null(name));
    if (!row) {
        return std::nullopt;
    }
    TenantGate found{{.turn_at = std::get<0>(*row)}, name, std::get<1>(*row)};
    read_state(std::get<2>(*row), found);
    return found;
}

std::vector<TenantGate> Flow::tenants_in_turn(Time by, std::size_t max) {
    std::vector<TenantGate> found;
    for (const auto& [turn_at, name, place, state] :
         tx_.query<Time, std::string, std::int64_t, std::string_view>(
             R"(SELECT turn_at, tenant, place, state FROM weir_tenant INDEXED BY weir_tenant_turn
                WHERE group_id = ?1 AND turn_at <= ?2 ORDER BY turn_at, place LIMIT ?3)",
             cursor_.group, by, as_limit(max))) {
        found.push_back({{.turn_at = turn_at}, name, place});
        read_state(state, found.back());
    }
    return found;
}

void Flow::put_tenant(const TenantGate& gate) {
    tx_.run("INSERT OR REPLACE INTO weir_tenant VALUES (?1, ?2, ?3, ?4, ?5)", cursor_.group,
            never_null(gate.tenant), gate.turn_at, gate.place, to_state(gate));
}

void Flow::remove_tenant(const std::string& name) {
    tx_.run("DELETE FROM weir_tenant WHERE group_id = ?1 AND tenant = ?2", cursor_.group,
            never_null(name));
}

std::vector<Queued> Flow::first_queued(const std::string& name, std::size_t max) {
    std::vector<Queued> found;
    for (const auto [id, priority, attempts] :
         tx_.query<MessageId, std::int32_t, std::optional<std::int32_t>>(
             R"(SELECT message_id, priority, iif(has_row, attempts, NULL)
                FROM weir_queue INDEXED BY weir_queue_order WHERE group_id = ?1 AND tenant = ?2
                ORDER BY priority DESC, message_id LIMIT ?3)",
             cursor_.group, never_null(name), as_limit(max))) {
        found.push_back({id, priority, attempts});
    }
    return found;
}

void Flow::enqueue(const std::string& name, const Queued& message) {
    queued_change_ += tx_.run("INSERT OR IGNORE INTO weir_queue VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
                              cursor_.group, message.attempts.has_value(), message.id,
                              never_null(name), message.priority, message.attempts.value_or(0));
}

void Flow::unqueue(const std::string& /*name*/, const Queued& message) {
    queued_change_ -=
        tx_.run("DELETE FROM weir_queue WHERE group_id = ?1 AND has_row = ?2 AND message_id = ?3",
                cursor_.group, message.attempts.has_value(), message.id);
}

std::int64_t Flow::queued() {
    return tx_.value<std::int64_t>("SELECT queued FROM weir_gate WHERE group_id = ?1",
                                   cursor_.group)
               .value_or(0) +
           queued_change_;
}

std::map<Token, std::size_t> Flow::live_leases() {
    std::map<Token, std::size_t> leases;
    for (const auto [token, held] : tx_.query<Token, std::size_t>(
             R"(SELECT token, coalesce(json_array_length(pending), high - low) FROM weir_range
                WHERE group_id = ?1 AND expires_at > ?2
                UNION ALL
                SELECT token, count(*) FROM weir_exception INDEXED BY weir_exception_token
                WHERE group_id = ?1 AND token IS NOT NULL AND due_at > ?2 GROUP BY token)",
             cursor_.group, tx_.now())) {
        leases.emplace(token, held);
    }
    return leases;
}

std::optional<Time> Flow::lease_end(MessageId id) {
    return tx_.value<Time>(R"(SELECT due_at FROM weir_exception WHERE group_id = ?1
                              AND message_id = ?2 AND +state = 'inflight' AND +due_at > ?3)",
                           cursor_.group, id, tx_.now());
}

void Flow::set_claimed(MessageId id) {
    cursor_.claimed = id;
    tx_.run("UPDATE weir_group SET claimed = ?2 WHERE id = ?1", cursor_.group, id);
}

bool Flow::any_free_range() {
    return tx_.any("SELECT 1 FROM weir_range WHERE group_id = ?1 AND expires_at <= ?2",
                   cursor_.group, tx_.now());
}

std::vector<ClaimedRange> Flow::remove_free_ranges() {
    std::vector<ClaimedRange> free;
    for (Range& range : ranges_of(tx_, cursor_.group)) {
        if (range.expires_at <= tx_.now()) {
            free.push_back({.ids = range.ids, .pending = std::move(range.pending)});
            tx_.run("DELETE FROM weir_range WHERE group_id = ?1 AND low = ?2", cursor_.group,
                    range.ids.low);
        }
    }
    return free;
}

Rows Flow::fields(IdRange ids) {
    using Text = std::string_view;
    const auto text = std::make_shared<TextStore>();
    Rows found{.storage = text};
    for (const auto [at, key, routing_key, options, schema_version, rank, deliver_at] :
         tx_.query<std::int64_t, Text, Text, Text, std::int32_t, std::optional<std::int64_t>,
                   std::optional<Time>>(
             R"(SELECT position, key, routing_key, options, schema_version, rank, deliver_at
                FROM weir_log WHERE position > ?1 AND position <= ?2 ORDER BY 1)",
             position(cursor_.stream, ids.low), position(cursor_.stream, ids.high))) {
        found.rows.push_back({{.key = text->keep(key),
                               .routing_key = text->keep(routing_key),
                               .options = text->keep(options),
                               .schema_version = schema_version,
                               .rank = rank,
                               .deliver_at = deliver_at},
                              id_at(at),
                              {},
                              rank && head_of(tx_, cursor_.stream, key) != id_at(at)});
    }
    return found;
}

std::vector<MessageId> Flow::cancelled(IdRange ids) {
    return tx_.column<MessageId>(
        R"(SELECT position & ?4 FROM weir_job INDEXED BY weir_job_message
           WHERE position > ?1 AND position <= ?2 AND group_id = ?3 AND mark = 'cancelled'
           ORDER BY position)",
        position(cursor_.stream, ids.low), position(cursor_.stream, ids.high), cursor_.group,
        message_id_max);
}

std::vector<DueRow> Flow::choose_due(std::size_t max) {
    arm_changed();
    ExceptionClaim narrowed = *request_;
    narrowed.claim.messages_max = max;
    narrowed.followers = false;
    return choose_exceptions(tx_, cursor_, keys(), narrowed, false);
}

std::size_t Flow::lease_due(std::size_t max) {
    ExceptionClaim narrowed = *request_;
    narrowed.claim.messages_max = max;
    return choose_exceptions(tx_, cursor_, keys(), narrowed, true).size();
}

bool Flow::any_due() {
    return tx_.any(R"(SELECT 1 FROM weir_exception INDEXED BY weir_exception_due
                      WHERE group_id = ?1 AND suspect IN (0, 1) AND due_at <= ?2)",
                   cursor_.group, tx_.now());
}

void Flow::add_row(const Row& message, Concurrency concurrency, Time due_at) {
    tx_.run(R"(INSERT INTO weir_exception (group_id, message_id, state, due_at, attempts, failures,
                                           suspect, concurrency, updated_at, key)
               VALUES (?1, ?2, 'ready', ?3, 0, 0, 0, ?4, ?5, ?6))",
            cursor_.group, message.id, due_at, concurrency, tx_.now(), message.key);
    tally_.add({message.id, ExceptionState::ready, 0, ready_kind(0, due_at, tx_.now())});
    if (!message.key.empty()) {
        changed_.emplace(message.key);
    }
}

void Flow::make_ready(MessageId id, std::optional<Time> due_at) {
    note_change(id, ExceptionState::ready, due_at);
    tx_.run(R"(UPDATE weir_exception SET state = 'ready', due_at = ?3
               WHERE group_id = ?1 AND message_id = ?2)",
            cursor_.group, id, due_at);
}

void Flow::lease_row(MessageId id) {
    note_change(id, ExceptionState::inflight);
    lease_exception(tx_, id, request_->claim);
}

std::optional<std::size_t> Flow::lease_queued(const Queued& message) {
    const Claim& claim = request_->claim;
    const auto bytes =
        tx_.value<std::size_t>("SELECT coalesce(large_bytes, 0) FROM weir_log WHERE position = ?1",
                               position(cursor_.stream, message.id));
    if (!bytes) {
        return std::nullopt;
    }
    if (!message.attempts) {
        tx_.run(R"(INSERT INTO weir_exception (group_id, message_id, state, due_at, token, attempts,
                                               failures, suspect, concurrency, updated_at)
                   VALUES (?1, ?2, 'inflight', ?3, ?4, 0, 0, 0, 'parallel', ?5))",
                cursor_.group, message.id, tx_.now() + claim.lease, claim.token, tx_.now());
        return bytes;
    }
    const auto row = tx_.row<std::string, Concurrency>(
        R"(SELECT key, concurrency FROM weir_exception
           WHERE group_id = ?1 AND message_id = ?2 AND +state = 'ready' AND due_at IS NULL)",
        cursor_.group, message.id);
    if (!row) {
        return std::nullopt;
    }
    const auto& [key, concurrency] = *row;
    if (concurrency != Concurrency::parallel && keys().blocked(key, message.id, concurrency)) {
        note_change(message.id, ExceptionState::deferred);
        defer_exception(tx_, cursor_, message.id, *message.attempts, request_->log_deferrals);
        return std::nullopt;
    }
    lease_row(message.id);
    return bytes;
}

void Flow::note_change(MessageId id, ExceptionState next, std::optional<Time> due_at) {
    auto [state, attempts, key, failures, was_due_at, updated_at] =
        *tx_.row<ExceptionState, std::int32_t, std::string, std::int32_t, std::optional<Time>,
                 Time>(
            R"(SELECT state, attempts, key, failures, due_at, updated_at FROM weir_exception
               WHERE group_id = ?1 AND message_id = ?2)",
            cursor_.group, id);
    tally_.subtract({id, state, attempts, ready_kind(failures, was_due_at, updated_at)});
    tally_.add({id, next, attempts, ready_kind(failures, due_at, updated_at)});
    if (!key.empty()) {
        changed_.insert(std::move(key));
    }
}

void Flow::arm_changed() { arm(tx_, cursor_.group, std::exchange(changed_, {})); }

// Not before it is needed, since taking messages in removes ranges.
Keys& Flow::keys() { return keys_ ? *keys_ : keys_.emplace(tx_, cursor_, cursor_.claimed); }

void tell_gates(Transaction& tx, const Cursor& cursor, const Results& results) {
    // Release 1 would neither heed a pause nor see a queue.
    if (cursor.gated || (!results.news.empty() && release_1_is_shut_out(tx))) {
        Flow(tx, cursor)->hear(results);
    }
}

void remove_queued(Transaction& tx, GroupId group, bool have_rows, IdRange ids) {
    count_queued(tx, group,
                 -tx.run(R"(DELETE FROM weir_queue WHERE group_id = ?1 AND has_row = ?2
                            AND message_id > ?3 AND message_id <= ?4)",
                         group, have_rows, ids.low, ids.high));
}

void remove_queued_of_gone(Transaction& tx, StreamId stream, GroupId group, IdRange ids) {
    count_queued(tx, group,
                 -tx.run(R"(DELETE FROM weir_queue WHERE group_id = ?1 AND has_row = 0
                              AND message_id > ?2 AND message_id <= ?3
                              AND NOT EXISTS (SELECT 1 FROM weir_log WHERE position = ?4 + message_id))",
                         group, ids.low, ids.high, position(stream, 0)));
}

std::optional<MessageId> lowest_queued(Transaction& tx, GroupId group, bool tried_too) {
    return tx.value<MessageId>(
        R"(SELECT min((SELECT message_id FROM weir_queue
                       WHERE group_id = ?1 AND has_row = kind.column1 AND (?2 OR attempts = 0)
                       ORDER BY message_id LIMIT 1))
           FROM (VALUES (0), (1)) kind)",
        group, tried_too);
}

}  // namespace weir::sqlite
