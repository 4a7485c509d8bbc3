#include <fmt/core.h>

#include <weir/limits.hpp>

#include "store/clock.hpp"
#include "store/keys.hpp"
#include "store/log.hpp"

namespace weir::sqlite {
namespace {

// What one transaction removes at most, so that producers get their turn.
constexpr std::size_t step_rows_max = limits::shared_batch_messages_max;
constexpr std::int64_t step_pages_max = 2'000;
constexpr int vacuum_steps_max = 16;

// Free pages that are kept, since a steady load would only ask for them again.
constexpr std::int64_t spare_pages = 256;

// Whether the message `m` of stream ?1 has an exception row `e` that meets the condition.
std::string has_exception(std::string_view condition) {
    return fmt::format(R"(EXISTS (
        SELECT 1 FROM weir_group g CROSS JOIN weir_exception e
        WHERE g.stream_id = ?1 AND e.group_id = g.id AND e.message_id = m.position - (?1 << 44)
          AND {}))",
                       condition);
}

// The messages `m` of stream ?1 at the positions (?2, ?3] that may go at the time ?4. Removing a
// row that is under a lease would make its holder lose the whole batch.
std::string removable(bool drop_unfinished) {
    return fmt::format(
        " FROM weir_log AS m WHERE position > ?2 AND position <= ?3 AND NOT {} ",
        has_exception(drop_unfinished ? "e.state = 'inflight' AND e.due_at > ?4" : "?4"));
}

struct Step {
    IdRange ids;
    bool at_byte_limit = false;
};

// One pass of retention over a stream.
class Sweep {
  public:
    explicit Sweep(const Expiry& expiry)
        : expiry_(expiry), doomed_(removable(expiry.drop_unfinished)) {}

    // The next ids to remove, above `after`. It may pass many survivors, so it runs as a reader.
    std::optional<Step> find(Transaction& tx, MessageId after, std::size_t rows_max) const {
        const auto [first, last] = *tx.row<std::int64_t, std::int64_t>(
            "SELECT min(position), max(position) FROM (SELECT position" + doomed_ +
                "ORDER BY 1 LIMIT ?5)",
            expiry_.stream, at(after), at(last_expired(tx, after, limit(tx))), tx.now(), rows_max);
        if (first == 0) {
            return std::nullopt;
        }
        const IdRange ids{.low = id_at(first) - 1, .high = id_at(last)};
        const MessageId end = end_within_bytes(tx, expiry_.stream, ids, expiry_.bytes_max);
        return Step{.ids = {ids.low, end}, .at_byte_limit = end < ids.high};
    }

    // A group may have been declared or rewound since `find`, so its conditions are checked again.
    Expired remove(Transaction& tx, IdRange ids) const {
        ids.high = std::min(ids.high, limit(tx));
        const auto run = [&](const std::string& sql) {
            return tx.run(sql, expiry_.stream, at(ids.low), at(ids.high), tx.now());
        };
        Expired expired{.unfinished = expiry_.drop_unfinished ? count_unfinished(tx, ids) : 0};
        run(R"(DELETE FROM weir_head WHERE stream_id = ?1 AND (key, message_id) IN (
               SELECT key, position - (?1 << 44))" +
            doomed_ + "AND rank IS NOT NULL)");
        expired.removed = run("DELETE" + doomed_);
        tx.run(R"(DELETE FROM weir_delivery AS d WHERE position > ?1 AND position <= ?2
                  AND NOT EXISTS (SELECT 1 FROM weir_log WHERE position = d.position))",
               at(ids.low), at(ids.high));
        if (expiry_.drop_unfinished) {
            drop_exceptions(tx, ids);
        }
        return expired;
    }

  private:
    [[nodiscard]] std::int64_t at(MessageId id) const { return position(expiry_.stream, id); }

    [[nodiscard]] MessageId committed_by_all(Transaction& tx) const {
        return tx
            .value<MessageId>("SELECT min(committed) FROM weir_cursor WHERE stream_id = ?1",
                              expiry_.stream)
            .value_or(message_id_max);
    }

    [[nodiscard]] MessageId limit(Transaction& tx) const {
        return expiry_.drop_unfinished ? message_id_max : committed_by_all(tx);
    }

    // Times rise with ids, so a binary search finds the last message in (low, high] that is too
    // old.
    [[nodiscard]] MessageId last_expired(Transaction& tx, MessageId low, MessageId high) const {
        while (low < high) {
            const MessageId middle = low + (high - low) / 2;
            const auto next = tx.row<std::int64_t, Time>(
                R"(SELECT position, produced_at FROM weir_log
                   WHERE position > ?1 AND position <= ?2 ORDER BY 1 LIMIT 1)",
                at(middle), at(high));
            if (next && std::get<1>(*next) < tx.now() - expiry_.retention) {
                low = id_at(std::get<0>(*next));
            } else {
                high = middle;
            }
        }
        return low;
    }

    // How many of the messages that may go some group has not finished.
    std::int64_t count_unfinished(Transaction& tx, IdRange ids) const {
        return *tx.value<std::int64_t>(
            "SELECT count(*)" + doomed_ + "AND (position > ?5 OR " + has_exception("1") + ")",
            expiry_.stream, at(ids.low), at(ids.high), tx.now(), at(committed_by_all(tx)));
    }

    // Removes the rows whose messages are gone.
    void drop_exceptions(Transaction& tx, IdRange ids) const {
        for (const GroupId group :
             tx.column<GroupId>("SELECT id FROM weir_group WHERE stream_id = ?1", expiry_.stream)) {
            const auto keys = tx.column<std::string>(
                R"(DELETE FROM weir_exception
                   WHERE group_id = ?1 AND message_id > ?2 AND message_id <= ?3
                     AND NOT EXISTS (SELECT 1 FROM weir_log WHERE position = ?4 + message_id)
                   RETURNING key)",
                group, ids.low, ids.high, at(0));
            arm(tx, group, KeySet(keys.begin(), keys.end()));
        }
    }

    const Expiry& expiry_;
    std::string doomed_;
};

std::int64_t pages_to_free(Transaction& tx) {
    constexpr int incremental = 2;
    return tx.value<int>("PRAGMA auto_vacuum") == incremental
               ? *tx.value<std::int64_t>("PRAGMA freelist_count") - spare_pages
               : 0;
}

class SqliteUpkeep final : public Part<Upkeep> {
  public:
    using Part::Part;

    Expired expire(const Context& context, const Expiry& expiry) override {
        const Sweep sweep(expiry);
        Expired total;
        for (MessageId after = 0;;) {
            const std::size_t left = expiry.rows_max - static_cast<std::size_t>(total.removed);
            const auto step = file().read(context, [&](Transaction& tx) {
                require_stream(tx, expiry.stream);
                return sweep.find(tx, after, std::clamp<std::size_t>(left, 1, step_rows_max));
            });
            if (!step || total.removed >= static_cast<std::int64_t>(expiry.rows_max)) {
                total.more = step.has_value();
                return total;
            }
            const Expired expired =
                file().write(context, [&](Transaction& tx) { return sweep.remove(tx, step->ids); });
            total.removed += expired.removed;
            total.unfinished += expired.unfinished;
            if (step->at_byte_limit) {
                total.more = true;
                return total;
            }
            after = step->ids.high;
        }
    }

    bool tidy(const Context& context, StreamId stream, std::size_t rows_max) override {
        const std::string lapsed = R"(
            SELECT key FROM weir_idempotency INDEXED BY weir_idempotency_age
            WHERE stream_id = ?1
              AND taken_at <= ?2 - (SELECT idempotency_key_ttl FROM weir_stream WHERE id = ?1))";
        const auto any_lapsed = [&](Transaction& tx) {
            require_stream(tx, stream);
            return tx.any(lapsed, stream, tx.now());
        };
        return file().read(context, any_lapsed) && file().write(context, [&](Transaction& tx) {
            tx.run("DELETE FROM weir_idempotency WHERE stream_id = ?1 AND key IN (" + lapsed +
                       " LIMIT ?3)",
                   stream, tx.now(), rows_max);
            return any_lapsed(tx);
        });
    }

    std::size_t shorten_waits(const Context& context, std::size_t rows_max) override {
        return sqlite::shorten_waits(file(), context, rows_max);
    }

    void compact(const Context& context) override {
        for (int step = 0; step < vacuum_steps_max; ++step) {
            const std::int64_t pages =
                std::min(file().read(context, pages_to_free), step_pages_max);
            if (pages <= 0) {
                break;
            }
            file().write(context, [&](Transaction& tx) {
                tx.connection().run_script(fmt::format("PRAGMA incremental_vacuum({})", pages));
            });
        }
        file().shrink_wal(context);
    }
};

}  // namespace

std::unique_ptr<Upkeep> make_upkeep(File& file) { return std::make_unique<SqliteUpkeep>(file); }

}  // namespace weir::sqlite
