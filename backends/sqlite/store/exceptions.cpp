#include "store/exceptions.hpp"

#include <weir/limits.hpp>

#include "store/clock.hpp"
#include "store/flow.hpp"
#include "store/log.hpp"
#include "store/results.hpp"
#include "store/steps.hpp"
#include "store/tally.hpp"

namespace weir::sqlite {
namespace {

// How many rows one claim may defer or remove. The rest stay due, for the next claim.
constexpr std::size_t passed_over_max = 10'000;

struct Candidate {
    MessageId id = 0;
    ExceptionState state = ExceptionState::ready;
    Concurrency concurrency = Concurrency::parallel;
    std::string key;
    std::int32_t attempts = 0;
    bool suspect = false;
    ReadyKind kind = ReadyKind::due;
    std::optional<std::size_t> large_bytes;  // nothing if its message is gone

    [[nodiscard]] bool restricted() const {
        return concurrency != Concurrency::parallel && !key.empty();
    }

    // An inflight row is due only once it has expired, and that is never blocked.
    [[nodiscard]] bool blocked(Keys& keys) const {
        return restricted() && state != ExceptionState::inflight &&
               keys.blocked(key, id, concurrency);
    }
};

// Calls `visit` on the group's rows that `clause` chooses, until it returns false.
template <typename Visit, typename... Arguments>
void scan(Transaction& tx, const Cursor& cursor, const char* clause, Visit visit,
          const Arguments&... arguments) {
    const std::string sql = R"(
        SELECT message_id, state, concurrency, key, attempts, suspect,)" +
                            kind_sql + R"(,
               (SELECT coalesce(large_bytes, 0) FROM weir_log WHERE position = ?2 + message_id)
        FROM weir_exception )";
    for (auto&& row : tx.query<MessageId, ExceptionState, Concurrency, std::string, std::int32_t,
                               bool, ReadyKind, std::optional<std::size_t>>(
             sql + clause, cursor.group, position(cursor.stream, 0), arguments...)) {
        if (!visit(std::make_from_tuple<Candidate>(std::move(row)))) {
            return;
        }
    }
}

template <typename Visit>
void scan_due(Transaction& tx, const Cursor& cursor, bool suspects, Visit visit) {
    scan(tx, cursor,
         R"(INDEXED BY weir_exception_due WHERE group_id = ?1 AND suspect = ?3 AND due_at <= ?4
            ORDER BY due_at, message_id)",
         visit, suspects, tx.now());
}

// Decides what one claim takes, and then writes it.
class Selection {
  public:
    Selection(Transaction& tx, const Cursor& cursor, Keys& keys, const ExceptionClaim& request,
              bool lease)
        : tx_(tx), cursor_(cursor), keys_(keys), request_(request), lease_(lease) {
        scan_due(tx, cursor, request.suspects, [this](Candidate row) {
            consider(std::move(row));
            return room() > 0 && deferred_.size() + gone_.size() < passed_over_max;
        });
        std::size_t leaders_left = request.followers && !request.suspects ? leaders_.size() : 0;
        for (auto leader = leaders_.begin(); leaders_left > 0 && room() > 0; ++leader) {
            // Each key gets an even share, so that the workers all have something to run.
            add_followers(leader->first, leader->second, (room() - 1) / leaders_left-- + 1);
        }
    }

    std::vector<DueRow> write() {
        std::vector<DueRow> chosen;
        chosen.reserve(taken_.size());
        for (const Candidate& row : taken_) {
            chosen.push_back({row.id, row.attempts, row.state == ExceptionState::inflight});
        }
        if (!lease_) {
            taken_.clear();
        }
        KeySet changed = remove_exceptions(tx_, cursor_.group, gone_);
        ExceptionTally tally(tx_, cursor_.group);
        if (!taken_.empty()) {
            note_group_lease(tx_, request_.claim);
        }
        for (const Candidate& row : taken_) {
            lease_exception(tx_, row.id, request_.claim);
            tally.subtract({row.id, row.state, row.attempts, row.kind});
            if (row.restricted()) {
                changed.insert(row.key);
            }
        }
        for (const Candidate& row : deferred_) {
            defer_exception(tx_, cursor_, row.id, row.attempts, request_.log_deferrals);
            tally.subtract({row.id, row.state, row.attempts, row.kind});
            tally.add({row.id, ExceptionState::deferred, row.attempts});
            changed.insert(row.key);
        }
        tally.save();
        arm(tx_, cursor_.group, changed);
        return chosen;
    }

  private:
    [[nodiscard]] std::size_t room() const {
        return lease_ && bytes_ >= limits::range_bytes_max
                   ? 0
                   : request_.claim.messages_max - taken_.size();
    }

    void take(Candidate row) {
        bytes_ += *row.large_bytes;
        taken_.push_back(std::move(row));
    }

    void pass_over(Candidate row) {
        if (row.state == ExceptionState::ready) {
            deferred_.push_back(std::move(row));
        }
    }

    void consider(Candidate row) {
        if (!row.large_bytes) {
            gone_.push_back(row.id);
        } else if (row.blocked(keys_)) {
            pass_over(std::move(row));
        } else if (!row.restricted() || leaders_.try_emplace(row.key, taken_.size()).second) {
            take(std::move(row));
        } else {
            Candidate& leader = taken_[leaders_.at(row.key)];
            if (row.id < leader.id) {
                bytes_ += *row.large_bytes - *leader.large_bytes;
                std::swap(row, leader);
            }
            pass_over(std::move(row));
        }
    }

    void add_followers(const std::string& key, std::size_t leader, std::size_t count) {
        const MessageId id = taken_[leader].id;
        if (taken_[leader].state == ExceptionState::inflight || keys_.first_live(key) != id) {
            return;
        }
        const Keys::Hold* held = keys_.hold(key);
        const auto follow = [&](Candidate row) {
            if (row.state != ExceptionState::deferred || row.suspect || !row.restricted() ||
                !row.large_bytes || (held != nullptr && held->first < row.id)) {
                return false;
            }
            take(std::move(row));
            return --count > 0 && room() > 0;
        };
        scan(tx_, cursor_,
             R"(INDEXED BY weir_exception_key_live
                WHERE group_id = ?1 AND key = ?3 AND state <> 'dead' AND message_id > ?4
                ORDER BY message_id)",
             follow, key, id);
    }

    Transaction& tx_;
    const Cursor& cursor_;
    Keys& keys_;
    const ExceptionClaim& request_;
    bool lease_;

    std::vector<Candidate> taken_;
    std::map<std::string, std::size_t> leaders_;  // each key's restricted row, within `taken_`
    std::size_t bytes_ = 0;
    std::vector<Candidate> deferred_;
    std::vector<MessageId> gone_;
};

ClaimedExceptions held_under(Transaction& tx, const Cursor& cursor, Token token) {
    ClaimedExceptions claimed{.now = tx.now()};
    RowReader reader(tx, cursor.stream);
    for (const auto [id, attempts, failures, concurrency, suspect, expired, reclaims, failing_since,
                     lost_leases] :
         tx.query<MessageId, std::int32_t, std::int32_t, Concurrency, bool, bool, std::int32_t,
                  std::optional<Time>, std::int32_t>(
             R"(SELECT message_id, attempts, failures, concurrency, suspect, expired, reclaims,
                       failing_since, lost_leases
                FROM weir_exception INDEXED BY weir_exception_token
                WHERE group_id = ?1 AND token = ?2 ORDER BY message_id)",
             cursor.group, token)) {
        if (reader.add(id)) {
            claimed.rows.push_back({attempts, failures, concurrency, suspect, expired, reclaims,
                                    failing_since, lost_leases});
        }
    }
    claimed.messages = reader.take();
    const std::vector<Row>& rows = claimed.messages.rows;
    claimed.has_jobs = !rows.empty() && has_jobs(tx, cursor, {rows.front().id - 1, rows.back().id});
    return claimed;
}

}  // namespace

std::vector<DueRow> choose_exceptions(Transaction& tx, const Cursor& cursor, Keys& keys,
                                      const ExceptionClaim& request, bool lease) {
    return Selection(tx, cursor, keys, request, lease).write();
}

void lease_exception(Transaction& tx, MessageId id, const Claim& claim) {
    tx.run(R"(UPDATE weir_exception
              SET expired = expired OR state = 'inflight', state = 'inflight', token = ?3,
                  reclaims = reclaims + (state = 'inflight'), due_at = ?4, updated_at = ?5
              WHERE group_id = ?1 AND message_id = ?2)",
           claim.group, id, claim.token, tx.now() + claim.lease, tx.now());
}

void defer_exception(Transaction& tx, const Cursor& cursor, MessageId id, std::int32_t attempts,
                     bool log) {
    tx.run(R"(UPDATE weir_exception SET state = 'deferred', due_at = NULL, updated_at = ?3
              WHERE group_id = ?1 AND message_id = ?2)",
           cursor.group, id, tx.now());
    if (log) {
        log_delivery(tx, cursor, {.id = id, .attempt = attempts, .event = DeliveryEvent::deferred});
    }
}

ClaimedExceptions take_exceptions(Transaction& tx, const ExceptionClaim& request) {
    const Cursor cursor = cursor_for_claim(tx, request.claim);
    // Another may have taken the rows that these follow. None has run, so they are chosen afresh.
    note_released(
        tx, cursor.group,
        tx.query<MessageId, std::int32_t, ReadyKind>(
            R"(UPDATE weir_exception INDEXED BY weir_exception_token SET state = 'ready', token = NULL
           WHERE group_id = ?1 AND token = ?2 AND due_at <= ?3 RETURNING message_id, attempts,)" +
                kind_sql,
            cursor.group, request.claim.token, tx.now()));
    ClaimedExceptions claimed = held_under(tx, cursor, request.claim.token);
    if (cursor.paused) {
        claimed.grant.starts = cursor.gated ? 0 : unlimited;
        return claimed;
    }
    Keys keys(tx, cursor, cursor.claimed);
    std::optional<Flow> flow;
    if (cursor.gated) {
        flow.emplace(tx, cursor, &request);
    }
    if (claimed.rows.empty()) {
        // As many as a choice can reach, so that it meets no row that is still waiting.
        time_out_waits(tx, cursor,
                       std::max(request.claim.messages_max, intake_rows_max) + passed_over_max);
        if (flow) {
            flow->lease_exceptions();
        } else {
            choose_exceptions(tx, cursor, keys, request, true);
        }
        claimed = held_under(tx, cursor, request.claim.token);
        if (flow && !claimed.rows.empty()) {
            note_group_lease(tx, request.claim);
        }
    }
    scan_due(tx, cursor, true, [&](const Candidate& row) {
        claimed.suspects_due = !row.blocked(keys);
        return !claimed.suspects_due;
    });
    claimed.next_due = tx.value<Duration>(
        R"(SELECT min((SELECT min(due_at) FROM weir_exception INDEXED BY weir_exception_due
                       WHERE group_id = ?1 AND suspect = kind.column1 AND due_at > ?2)) - ?2
           FROM (VALUES (0), (1)) kind)",
        cursor.group, tx.now());
    if (flow) {
        (*flow)->finish_exceptions(claimed);
    }
    return claimed;
}

}  // namespace weir::sqlite
