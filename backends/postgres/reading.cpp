#include "reading.hpp"

#include <algorithm>
#include <limits>

#include <fmt/core.h>

#include "row_formats.hpp"

namespace weir::postgres {
namespace {

// Packing takes several times as long to plan, which only this many messages make up for.
constexpr MessageId ids_worth_packing = 300;

// Small packs reuse the server's memory, where one large pack has the kernel map megabytes afresh.
constexpr MessageId ids_per_pack = 400;
constexpr MessageId packs_max = 250;

constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

constexpr std::string_view in_range = " WHERE id > $1::bigint AND id <= $2::bigint";

// A binding as a pattern for LIKE, after a dot, since an empty one would be sent as NULL.
std::string to_like(std::string_view binding) {
    std::string pattern = ".";
    for (const char c : binding) {
        if (c == '%' || c == '_' || c == '\\') {
            pattern += '\\';
        }
        pattern += c == '*' ? '%' : c;
    }
    return pattern;
}

backend::Rows read_range(Pool& pool, const Context& context, const std::string& table,
                         backend::IdRange ids, const Filter& filter) {
    std::string source = table + std::string(in_range);
    Parameters parameters{ids.low, ids.high};
    if (!filter.bindings.empty()) {
        std::vector<std::string> patterns;
        std::ranges::transform(filter.bindings, std::back_inserter(patterns), to_like);
        parameters.push_back(Parameter::texts(patterns));
        source += fmt::format(" AND '.' || coalesce(routing_key, '') LIKE ANY (${}::text[])",
                              parameters.size());
    }
    if (!filter.schema_versions.empty()) {
        parameters.push_back(Parameter::numbers(filter.schema_versions));
        source += fmt::format(" AND coalesce((extras).schema_version, 1) = ANY (${}::bigint[])",
                              parameters.size());
    }
    if (ids.high - ids.low < ids_worth_packing) {
        return from_rows(pool.read(context, row_query(source + " ORDER BY id"), parameters));
    }

    // A limit that the planner can't see makes it choose a plain index scan. Until a partition is
    // analyzed it would take a bitmap scan, which asks the disk for one page at a time.
    const MessageId step = std::max(ids_per_pack, (ids.high - ids.low) / packs_max + 1);
    const std::string pack = packing_query(fmt::format(
        "(SELECT * FROM {0} AND id > low AND id <= low + {1} ORDER BY id LIMIT (SELECT {1})) m",
        source, step));
    // The last condition is always true, and makes the planner expect one pack: on a new partition,
    // its estimate for all of them would start the JIT compiler for every read.
    const std::string sql = fmt::format(
        R"(SELECT pack.* FROM generate_series($1::bigint, $2::bigint - 1, {}) low,
           LATERAL ({}) pack WHERE low - low = 0)",
        step, pack);
    return from_packs(pool.read(context, sql, parameters));
}

backend::Rows read_ids(Pool& pool, const Context& context, const std::string& table,
                       std::span<const MessageId> ids) {
    // The subquery hides the ids from the planner, which would weigh them one by one.
    const std::string source =
        table + std::string(in_range) + " AND id = ANY ((SELECT $3::bigint[])::bigint[])";
    const Parameters parameters{ids.front() - 1, ids.back(), Parameter::numbers(ids)};
    return std::ssize(ids) < ids_worth_packing
               ? from_rows(pool.read(context, row_query(source + " ORDER BY id"), parameters))
               : from_packs(pool.read(context, packing_query(source), parameters));
}

}  // namespace

backend::Rows Reader::read(const Context& context, StreamId stream, backend::IdRange ids,
                           const Filter& filter) {
    return gather(context, stream, {.ids = ids, .messages_max = unlimited},
                  [&](const Partition& part, std::size_t /*room*/) {
                      return read_range(pool_, context, part.table, part.share_of(ids), filter);
                  });
}

backend::Rows Reader::browse(const Context& context, StreamId stream,
                             const backend::Browse& browse) {
    return gather(context, stream, browse, [&](const Partition& part, std::size_t room) {
        const std::string source = fmt::format("{}{} ORDER BY id {} LIMIT $3", part.table, in_range,
                                               browse.newest_first ? "DESC" : "");
        return from_rows(pool_.read(context, row_query(source),
                                    {browse.ids.low, browse.ids.high, Parameter::limit(room)}));
    });
}

backend::Rows Reader::read(const Context& context, StreamId stream,
                           std::span<const MessageId> ids) {
    return gather(
        context, stream, {.ids = {ids.front() - 1, ids.back()}, .messages_max = unlimited},
        [&](const Partition& part, std::size_t /*room*/) {
            const std::span its(std::ranges::upper_bound(ids, part.ids.low),
                                std::ranges::upper_bound(ids, part.ids.high));
            return its.empty() ? backend::Rows{} : read_ids(pool_, context, part.table, its);
        });
}

backend::Rows Reader::gather(const Context& context, StreamId stream, const backend::Browse& wanted,
                             const ReadOne& read_one) {
    std::vector<Partition> partitions = recall(stream, wanted.ids);
    if (partitions.empty()) {
        partitions = look_up(context, stream, wanted.ids);
    }
    for (;;) {
        try {
            return read_each(partitions, wanted, read_one);
        } catch (const Error& error) {
            if (!has_sqlstate(error, "42P01")) {  // undefined table
                throw;
            }
            const std::vector<Partition> before =
                std::exchange(partitions, look_up(context, stream, wanted.ids));
            if (partitions == before) {
                throw;
            }
        }
    }
}

backend::Rows Reader::read_each(std::vector<Partition> partitions, const backend::Browse& wanted,
                                const ReadOne& read_one) {
    if (partitions.size() == 1) {
        return read_one(partitions[0], wanted.messages_max);
    }
    if (wanted.newest_first) {
        std::ranges::reverse(partitions);
    }
    const auto storage = std::make_shared<std::vector<std::shared_ptr<const void>>>();
    backend::Rows all{.storage = storage};
    for (const Partition& partition : partitions) {
        if (all.rows.size() == wanted.messages_max) {
            break;
        }
        const backend::Rows its = read_one(partition, wanted.messages_max - all.rows.size());
        all.rows.insert(all.rows.end(), its.rows.begin(), its.rows.end());
        storage->push_back(its.storage);
    }
    return all;
}

std::vector<Reader::Partition> Reader::recall(StreamId stream, backend::IdRange ids) {
    const std::scoped_lock lock(mutex_);
    const auto last = last_.find(stream);
    if (last == last_.end() || last->second.share_of(ids) != ids) {
        return {};
    }
    return {last->second};
}

std::vector<Reader::Partition> Reader::look_up(const Context& context, StreamId stream,
                                               backend::IdRange ids) {
    // None beyond the head: it could fill while the one before is read, which would leave a gap.
    const Result found = pool_.read(context, R"(
        SELECT routine.table_of(p), low, high FROM routine.partitions_in($1, $2, least($3, routine.head($1))) p
        ORDER BY high)",
                                    {stream, ids.low, ids.high});
    std::vector<Partition> partitions;
    partitions.reserve(found.rows.size());
    for (const std::vector<Cell>& row : found.rows) {
        partitions.push_back({.table = row[0].string(), .ids = {row[1].number(), row[2].number()}});
    }
    const std::scoped_lock lock(mutex_);
    if (partitions.empty()) {
        last_.erase(stream);
    } else {
        last_[stream] = partitions.back();
    }
    return partitions;
}

}  // namespace weir::postgres
