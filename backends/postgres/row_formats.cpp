#include "row_formats.hpp"

#include <algorithm>
#include <array>
#include <forward_list>

#include <fmt/core.h>

#include <weir/limits.hpp>
#include <weir/text.hpp>

namespace weir::postgres {
namespace {

using backend::Row;

// JSON has no bare control characters but white space, so this can't be in a payload.
constexpr char payload_separator = '\x1e';

std::int64_t to_number(std::string_view text) { return take_number(text); }
Time to_time(std::string_view text) { return Time(Duration(to_number(text))); }

// A column that most messages have as NULL. In a pack, each of the others adds "ID BYTES VALUE".
struct SparseColumn {
    std::string_view value;
    void (*set)(Row& row, std::string_view value);
    std::string_view condition{};  // for having it, if not that `value` isn't NULL
};

constexpr std::array<SparseColumn, 11> sparse_columns{{
    {"key", [](Row& r, std::string_view v) { r.key = v; }},
    {"routing_key", [](Row& r, std::string_view v) { r.routing_key = v; }},
    {"(extras).idempotency_key", [](Row& r, std::string_view v) { r.idempotency_key = v; }},
    {"headers", [](Row& r, std::string_view v) { r.headers = v; }},
    {"(extras).options", [](Row& r, std::string_view v) { r.options = v; }},
    {"(extras).schema_version",
     [](Row& r, std::string_view v) {
         r.schema_version = static_cast<std::int32_t>(to_number(v));
     }},
    {"(extras).rank", [](Row& r, std::string_view v) { r.rank = to_number(v); }},
    {"(extras).deliver_at", [](Row& r, std::string_view v) { r.deliver_at = to_time(v); }},
    {"(extras).schedule_id",
     [](Row& r, std::string_view v) { r.schedule = ScheduleId{to_number(v)}; }},
    {"(extras).scheduled_at", [](Row& r, std::string_view v) { r.scheduled_at = to_time(v); }},
    {"1", [](Row& r, std::string_view /*one*/) { r.superseded = true; },
     "(extras).rank IS NOT NULL AND routine.superseded(stream_id, key, id)"},
}};

constexpr std::size_t dense_columns = 3;

// A bigint[] in its binary form, in hex. The server makes that far quicker than decimal text.
class HexArray {
  public:
    explicit HexArray(std::string_view hex)
        : hex_(hex.substr(std::min(header_digits, hex.size()))) {}

    [[nodiscard]] std::size_t size() const { return hex_.size() / (length_digits + value_digits); }

    std::int64_t operator[](std::size_t index) const {
        std::uint64_t value = 0;
        for (const char digit :
             hex_.substr(index * (length_digits + value_digits) + length_digits, value_digits)) {
            value = value << 4U |
                    static_cast<std::uint64_t>(digit <= '9' ? digit - '0' : digit - 'a' + 10);
        }
        return static_cast<std::int64_t>(value);
    }

  private:
    static constexpr std::size_t header_digits = 40;
    static constexpr std::size_t length_digits = 8;
    static constexpr std::size_t value_digits = 16;

    std::string_view hex_;
};

// Every aggregate of a pack saw its messages in the same order.
void unpack_one(const std::vector<Cell>& pack, std::vector<Row>& rows) {
    const std::size_t first = rows.size();
    const HexArray ids(pack[0].text);
    const HexArray times(pack[1].text);
    std::string_view payloads = pack[2].text;

    for (std::size_t i = 0; i < ids.size(); ++i) {
        Row& row = rows.emplace_back();
        row.id = ids[i];
        row.produced_at = Time(Duration(times[i]));
        row.payload = payloads.substr(0, payloads.find(payload_separator));
        payloads.remove_prefix(std::min(row.payload.size() + 1, payloads.size()));
    }
    for (std::size_t column = 0; column < sparse_columns.size(); ++column) {
        std::size_t at = first;
        for (std::string_view rest = pack[dense_columns + column].text; !rest.empty();) {
            const MessageId id = take_number(rest);
            const auto bytes = static_cast<std::size_t>(take_number(rest));
            while (rows.at(at).id != id) {
                ++at;
            }
            sparse_columns.at(column).set(rows[at], rest.substr(0, bytes));
            rest = rest.substr(bytes);
        }
    }
}

std::string_view text_in(const Value& value) {
    return value.is_null() ? std::string_view() : value.get<std::string>();
}

std::int64_t number_in(const Value& value, std::int64_t otherwise) {
    return value.is_null() ? otherwise : value.get<std::int64_t>();
}

std::optional<Time> time_in(const Value& value) {
    return value.is_null() ? std::nullopt : std::optional(Time(Duration(number_in(value, 0))));
}

// Release 1 let an application store any bytes in a database in SQL_ASCII. The core gets only
// UTF-8, and is told which messages had to be altered.
backend::Rows checked(backend::Rows found, const Result& result) {
    if (!result.any_bytes) {
        return found;
    }
    const auto mended =
        std::make_shared<std::pair<std::shared_ptr<const void>, std::forward_list<std::string>>>();
    mended->first = std::exchange(found.storage, mended);
    for (Row& row : found.rows) {
        for (std::string_view* text :
             {&row.payload, &row.headers, &row.key, &row.routing_key, &row.idempotency_key}) {
            if (!is_storable_text(*text)) {
                row.damaged = true;
                *text = mended->second.emplace_front(
                    text == &row.key ? to_storable_text(*text, limits::key_bytes_max)
                                     : to_valid_utf8(*text));
            }
        }
    }
    return found;
}

}  // namespace

std::string row_query(std::string_view source) {
    static const std::string select = [] {
        std::string sql = "SELECT id, produced_at, payload";
        for (const SparseColumn& column : sparse_columns) {
            sql += column.condition.empty()
                       ? fmt::format(", {}", column.value)
                       : fmt::format(", CASE WHEN {} THEN {} END", column.condition, column.value);
        }
        return sql + " FROM ";
    }();
    return select + std::string(source);
}

backend::Rows from_rows(const Result& result) {
    backend::Rows found{.storage = result.storage};
    found.rows.reserve(result.rows.size());
    for (const std::vector<Cell>& cells : result.rows) {
        Row& row = found.rows.emplace_back();
        row.id = cells[0].number();
        row.produced_at = cells[1].time();
        row.payload = cells[2].text;
        for (std::size_t column = 0; column < sparse_columns.size(); ++column) {
            if (const Cell& cell = cells[dense_columns + column]; !cell.null) {
                sparse_columns.at(column).set(row, cell.text);
            }
        }
    }
    return checked(std::move(found), result);
}

std::string packing_query(std::string_view source) {
    static const std::string select = [] {
        std::string sql =
            "SELECT encode(array_send(array_agg(id)), 'hex'), "
            "encode(array_send(array_agg(produced_at)), 'hex'), "
            "string_agg(payload, E'\\x1e')";
        for (const SparseColumn& column : sparse_columns) {
            sql += fmt::format(
                ", string_agg(concat(id, ' ', octet_length({0}::text), ' ', {0}), '') "
                "FILTER (WHERE {1})",
                column.value,
                column.condition.empty() ? fmt::format("{} IS NOT NULL", column.value)
                                         : column.condition);
        }
        return sql + " FROM ";
    }();
    return select + std::string(source);
}

backend::Rows from_packs(const Result& result) {
    backend::Rows unpacked{.storage = result.storage};
    std::size_t count = 0;
    for (const std::vector<Cell>& pack : result.rows) {
        count += HexArray(pack[0].text).size();
    }
    unpacked.rows.reserve(count);
    for (const std::vector<Cell>& pack : result.rows) {
        unpack_one(pack, unpacked.rows);
    }
    if (!std::ranges::is_sorted(unpacked.rows, {}, &Row::id)) {
        std::ranges::sort(unpacked.rows, {}, &Row::id);
    }
    return checked(std::move(unpacked), result);
}

backend::Rows from_json(const Cell& cell) {
    const auto messages = std::make_shared<const Value>(cell.json());
    backend::Rows found{.storage = messages};
    for (const Value& message : messages->get<Array>()) {
        const Value& extras = message["extras"];
        Row& row = found.rows.emplace_back();
        row.id = message["id"].get<std::int64_t>();
        row.produced_at = Time(Duration(message["produced_at"].get<std::int64_t>()));
        row.payload = text_in(message["payload"]);
        row.key = text_in(message["key"]);
        row.routing_key = text_in(message["routing_key"]);
        row.headers = text_in(message["headers"]);
        row.idempotency_key = text_in(extras["idempotency_key"]);
        row.options = text_in(extras["options"]);
        row.schema_version = static_cast<std::int32_t>(number_in(extras["schema_version"], 1));
        row.deliver_at = time_in(extras["deliver_at"]);
        row.schedule = ScheduleId{number_in(extras["schedule_id"], 0)};
        row.scheduled_at = time_in(extras["scheduled_at"]);
    }
    return found;
}

}  // namespace weir::postgres
