#include "chaos/harness/evidence.hpp"

#include <fmt/core.h>

namespace weir::chaos {

void read_views(const test::TestDatabase& database, Evidence& evidence) {
    const test::SqlSession session = database.session();
    const auto select = [&](const std::string& columns, const char* view, const char* rest) {
        return session.run(
            fmt::format("SELECT {} FROM {} {}", columns, database.table(view), rest));
    };
    // As RFC 3339, which on SQLite is rounded to a millisecond.
    const auto time = [&](const std::string& column) {
        return database.is_sqlite() ? column : "to_json(" + column + ") #>> '{}'";
    };
    const auto stamp = [](const std::string& text) {
        return parse_time(text).value().time_since_epoch().count();
    };

    for (const auto& row : select("stream, message_id, substr(payload, 1, 21)", "messages",
                                  "WHERE stream <> 'ticks' AND stream NOT LIKE '%.%' ORDER BY 2")) {
        (row[0] == "jobs" ? evidence.jobs : evidence.echoes)
            .push_back({.id = std::stoll(row[1]), .serial = serial_in(row[2])});
    }
    for (const auto& row : select("key, " + time("scheduled_at"), "messages",
                                  "WHERE stream = 'ticks' ORDER BY message_id")) {
        evidence.schedules.at(row[0]).fired.push_back(stamp(row[1]));
    }
    for (const auto& row :
         select("group_name, message_id, attempt, event, " + time("at"), "delivery_log",
                "WHERE event NOT IN ('deferred', 'superseded') ORDER BY attempt")) {
        evidence.recorded[{group_named(row[0]), std::stoll(row[1])}].push_back(
            {.attempt = std::stoi(row[2]),
             .event = from_string<DeliveryEvent>(row[3]).value(),
             .at = stamp(row[4])});
    }
    for (const auto& row : select("group_name, message_id", "exceptions", "WHERE state = 'dead'")) {
        evidence.dead.emplace(group_named(row[0]), std::stoll(row[1]));
    }
    for (const std::string& serial : session.column("SELECT serial FROM orders")) {
        evidence.orders.insert(std::stoll(serial));
    }
}

}  // namespace weir::chaos
