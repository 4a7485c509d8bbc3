#include <algorithm>

#include <fmt/core.h>

#include <weir/limits.hpp>

#include "packed_rows.hpp"
#include "subjects.hpp"

namespace weir::postgres {
namespace {

using namespace std::chrono_literals;

static_assert(limits::small_message_bytes_max == 2048, "the schema's indexes have this number");

// Now and then the mover forgets its snapshot, in case the server is no longer the one that gave
// it.
constexpr Duration full_scan_interval = 30s;

// Small packs reuse the server's memory, where one large pack has the kernel map megabytes afresh.
constexpr MessageId ids_per_pack = 400;
constexpr MessageId packs_max = 250;

// A binding as a pattern for LIKE.
std::string to_like(std::string_view binding) {
    std::string pattern;
    for (const char c : binding) {
        if (c == '%' || c == '_' || c == '\\') {
            pattern += '\\';
        }
        pattern += c == '*' ? '%' : c;
    }
    return pattern;
}

class MessageLog final : public backend::MessageLog {
  public:
    explicit MessageLog(Pool& pool) : pool_(pool) {}

    std::vector<Produced> append(const Context& context, StreamId stream, backend::Token token,
                                 std::span<const backend::NewRow> rows) override {
        static const std::string sql =
            fmt::format("CALL weir.append({}, $12, $13, $14)", batch_sql);
        const Result stored = pool_.write(
            context, sql, batch_parameters(rows) + Parameters{rows.size(), stream, token});
        std::vector<Produced> produced;
        produced.reserve(rows.size());
        for (const std::int64_t answer : stored.row()[1].numbers()) {
            produced.push_back({.message_id = std::abs(answer), .duplicate = answer < 0});
        }
        for (MessageId id = stored.row()[0].number() - std::ssize(rows);
             produced.size() < rows.size();) {
            produced.push_back({.message_id = ++id});
        }
        return produced;
    }

    backend::Rows read(const Context& context, StreamId stream, backend::IdRange ids,
                       const Filter& filter) override {
        // A pack for every $6 ids. Planning folds the two filters away when they are empty. The
        // last condition is always true, and makes the planner expect one pack: on a new partition,
        // its estimate for all of them would start the JIT compiler for every read.
        static const std::string sql =
            "SELECT pack.* FROM generate_series($2::bigint, $3::bigint - 1, $6::bigint) low, "
            "LATERAL (" +
            packing_query(R"(weir.log
            WHERE stream_id = $1::bigint::integer AND id > $2 AND id <= $3
              AND id > low AND id <= low + $6
              AND ($4::text[] = '{}' OR '.' || coalesce(routing_key, '') LIKE ANY ($4))
              AND ($5::bigint[] = '{}' OR coalesce(schema_version, 1) = ANY ($5))) pack
            WHERE low - low = 0)");
        const MessageId step = std::max(ids_per_pack, (ids.high - ids.low) / packs_max + 1);
        std::vector<std::string> patterns;
        patterns.reserve(filter.bindings.size());
        for (const std::string& binding : filter.bindings) {
            patterns.push_back('.' + to_like(binding));  // an empty one would be sent as NULL
        }
        return unpack(pool_.read(context, sql,
                                 {stream, ids.low, ids.high, Parameter::texts(patterns),
                                  Parameter::numbers(filter.schema_versions), step}));
    }

    backend::Rows browse(const Context& context, StreamId stream,
                         const backend::Browse& browse) override {
        // One pack for each message, since together they might be over the size of a value.
        const std::string sql = packing_query(fmt::format(R"((
            SELECT * FROM weir.log WHERE stream_id = $1::bigint::integer AND id > $2 AND id <= $3
            ORDER BY id {} LIMIT $4) chosen GROUP BY id)",
                                                          browse.newest_first ? "DESC" : ""));
        backend::Rows found = unpack(pool_.read(
            context, sql,
            {stream, browse.ids.low, browse.ids.high, Parameter::limit(browse.messages_max)}));
        if (browse.newest_first) {
            std::ranges::reverse(found.rows);
        }
        return found;
    }

    std::vector<MessageId> heads(const Context& context, StreamId stream,
                                 std::span<const std::string_view> keys) override {
        std::vector<MessageId> ids = pool_
                                         .read(context, R"(
            SELECT ARRAY(SELECT coalesce((SELECT id FROM weir.heads
                                          WHERE stream_id = $1::bigint AND key = wanted), 0)
                         FROM unnest($2::text[]) wanted))",
                                               {stream, Parameter::texts(keys)})
                                         .row()[0]
                                         .numbers();
        ids.resize(keys.size());
        return ids;
    }

    backend::Moved move_outbox(const Context& context, std::size_t messages_max) override {
        std::unique_lock lock(mutex_);
        if (steady_now() >= full_scan_at_ || pool_.breaks() != breaks_) {
            seen_.clear();
            breaks_ = pool_.breaks();
            full_scan_at_ = steady_now() + full_scan_interval;
        }
        const std::string seen = seen_;
        lock.unlock();

        const Result pass = pool_.write(context, "CALL weir.move_outbox($1, $2, $3)",
                                        {messages_max, limits::shared_batch_bytes_max, seen});
        backend::Moved moved{.more = pass.row()[0].null};
        for (const std::int64_t stream : pass.row()[1].numbers()) {
            moved.streams.push_back(StreamId{stream});
        }
        lock.lock();
        if (!moved.more) {
            seen_ = pass.row()[0].text;
        }
        return moved;
    }

    OutboxStatus outbox(const Context& context) override {
        const Result found = pool_.read(context, R"(
            SELECT count(*), (extract(epoch FROM clock_timestamp() - min(at)) * 1000000)::bigint
            FROM weir.outbox)");
        return {.depth = found.row()[0].number(),
                .oldest_age = found.row()[1].optional<Duration>()};
    }

  private:
    Pool& pool_;

    std::mutex mutex_;
    std::string seen_;  // the snapshot of the last complete pass over the outbox
    std::uint64_t breaks_ = 0;
    Instant full_scan_at_;
};

}  // namespace

std::unique_ptr<backend::MessageLog> make_message_log(Pool& pool) {
    return std::make_unique<MessageLog>(pool);
}

}  // namespace weir::postgres
