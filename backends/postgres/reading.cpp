#include "reading.hpp"

#include <algorithm>
#include <functional>

#include <fmt/core.h>

#include "row_formats.hpp"

namespace weir::postgres {
namespace {

// Packing takes several times as long to plan, which only this many messages make up for.
constexpr MessageId ids_worth_packing = 300;

// Small packs reuse the server's memory, where one large pack has the kernel map megabytes afresh.
constexpr MessageId ids_per_pack = 400;
constexpr MessageId packs_max = 250;

// Bounds on both sides let the planner leave out the other partitions.
constexpr std::string_view in_range =
    " WHERE stream_id = $1::bigint::integer AND id > $2::bigint AND id <= $3::bigint";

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

// A session that builds its list of partitions while one is being attached can keep a list without
// it, and the messages there would pass for filtered or removed. So if a partition gave no row, the
// read is made again from the partitions by name.
backend::Rows read_whole(Pool& pool, const Context& context, StreamId stream, backend::IdRange ids,
                         std::int64_t rows_max,
                         const std::function<backend::Rows(const std::string&)>& read_from) {
    backend::Rows found = read_from("weir.log");
    if (std::ssize(found.rows) == rows_max) {
        return found;
    }
    const Result partitions =
        pool.read(context,
                  R"(SELECT stream_id, low, high FROM weir.partitions WHERE stream_id = $1::bigint
           AND high > $2::bigint AND low < $3::bigint AND NOT dropped)",
                  {stream, ids.low, ids.high});
    bool doubtful = false;
    std::string tables;
    for (const std::vector<Cell>& partition : partitions.rows) {
        const MessageId low = partition[1].number();
        const auto first = std::ranges::upper_bound(found.rows, low, {}, &backend::Row::id);
        doubtful = doubtful || first == found.rows.end() || first->id > partition[2].number();
        tables += fmt::format("{}TABLE weir.log_{}_{}", tables.empty() ? "" : " UNION ALL ",
                              partition[0].number(), low);
    }
    if (doubtful) {
        found = read_from("(" + tables + ") log");
    }
    return found;
}

backend::Rows read_range(Pool& pool, const Context& context, const std::string& table,
                         StreamId stream, backend::IdRange ids, const Filter& filter) {
    std::string source = table + std::string(in_range);
    Parameters parameters{stream, ids.low, ids.high};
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
        R"(SELECT pack.* FROM generate_series($2::bigint, $3::bigint - 1, {}) low,
           LATERAL ({}) pack WHERE low - low = 0)",
        step, pack);
    return from_packs(pool.read(context, sql, parameters));
}

}  // namespace

backend::Rows read_messages(Pool& pool, const Context& context, StreamId stream,
                            backend::IdRange ids, const Filter& filter) {
    return read_whole(pool, context, stream, ids, ids.high - ids.low,
                      [&](const std::string& table) {
                          return read_range(pool, context, table, stream, ids, filter);
                      });
}

backend::Rows read_messages(Pool& pool, const Context& context, StreamId stream,
                            const backend::Browse& browse) {
    const std::string source = fmt::format("weir.log{} ORDER BY id {} LIMIT $4", in_range,
                                           browse.newest_first ? "DESC" : "");
    return from_rows(pool.read(
        context, row_query(source),
        {stream, browse.ids.low, browse.ids.high, Parameter::limit(browse.messages_max)}));
}

backend::Rows read_messages(Pool& pool, const Context& context, StreamId stream,
                            std::span<const MessageId> ids) {
    const backend::IdRange range{.low = ids.front() - 1, .high = ids.back()};
    const Parameters parameters{stream, range.low, range.high, Parameter::numbers(ids)};
    return read_whole(pool, context, stream, range, std::ssize(ids), [&](const std::string& table) {
        // The subquery hides the ids from the planner, which would weigh them one by one.
        const std::string source =
            table + std::string(in_range) + " AND id = ANY ((SELECT $4::bigint[])::bigint[])";
        return std::ssize(ids) < ids_worth_packing
                   ? from_rows(pool.read(context, row_query(source + " ORDER BY id"), parameters))
                   : from_packs(pool.read(context, packing_query(source), parameters));
    });
}

}  // namespace weir::postgres
