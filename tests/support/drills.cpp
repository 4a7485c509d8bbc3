#include "support/drills.hpp"

#include <stdexcept>

#include <fmt/core.h>

#include "support/eventually.hpp"

namespace weir::test {

std::string probe(const std::string& members) { return R"({"probe":{)" + members + "}}"; }

Drill::Drill(const TestDatabase& database, const std::string& consumer_lines,
             const std::string& more_toml)
    : Deployment(database, stream_toml("jobs", R"(delivery_log_mode = "all")") +
                               probe_toml("jobs", "workers", consumer_lines) + more_toml),
      jobs_(Client(database.config()).stream("jobs")) {
    ok({"apply"});
}

GroupStatus Drill::status() const { return jobs_.group("workers").get({}); }

void Drill::put(const std::vector<Message>& messages) const { jobs_.produce({}, messages); }

void Drill::put(const std::string& payload, std::size_t copies) const {
    put(std::vector<Message>(copies, {.payload = payload}));
}

std::string Drill::drain() const { return ok({"--drain"}).err; }

LedgerLine Drill::wait_for_start(MessageId id, std::size_t nth) const {
    std::vector<LedgerLine> starts;
    if (!eventually([&] {
            starts = ledger();
            std::erase_if(starts,
                          [&](const auto& l) { return l.event != "start" || l.message_id != id; });
            return starts.size() >= nth;
        })) {
        throw std::runtime_error(fmt::format("message {} started {} times", id, starts.size()));
    }
    return starts[nth - 1];
}

std::vector<std::string> Drill::events(MessageId id) const {
    std::vector<std::string> events;
    for (const GroupHistory& group : jobs_.message({}, id).groups) {
        for (const DeliveryInfo& delivery : group.deliveries) {
            if (group.group == "workers") {
                events.push_back(fmt::format("{} {}", delivery.attempt, to_string(delivery.event)));
            }
        }
    }
    return events;
}

std::vector<MessageId> Drill::ended_ids() const {
    std::vector<MessageId> ids;
    for (const LedgerLine& line : ends("workers")) {
        ids.push_back(line.message_id);
    }
    return ids;
}

std::set<MessageId> Drill::succeeded_ids() const {
    std::set<MessageId> ids;
    for (const LedgerLine& line : ends("workers")) {
        if (line.outcome == "ok") {
            ids.insert(line.message_id);
        }
    }
    return ids;
}

std::vector<MessageId> Drill::dead_ids() const {
    std::vector<MessageId> ids;
    for (const auto& row :
         jobs_.group("workers").exceptions({}, {.state = ExceptionState::dead}, 10'000)) {
        ids.push_back(row.message_id);
    }
    return ids;
}

std::string masked(const LogLine& line, std::vector<std::string> names) {
    names.insert(names.end(), {"time", "session"});
    std::string text = ' ' + line.text + ' ';
    for (const std::string& name : names) {
        const std::size_t found = text.find(' ' + name + '=');
        if (found == std::string::npos) {
            continue;
        }
        const std::size_t start = found + name.size() + 2;
        std::size_t end = start;
        for (bool quoted = false; quoted || text.at(end) != ' '; ++end) {
            quoted ^= text.at(end) == '"';
            end += text.at(end) == '\\' ? 1 : 0;
        }
        text.replace(start, end - start, "*");
    }
    return text.substr(1, text.size() - 2);
}

std::set<MessageId> ids_up_to(MessageId last) {
    std::set<MessageId> ids;
    for (MessageId id = 1; id <= last; ++id) {
        ids.insert(ids.end(), id);
    }
    return ids;
}

}  // namespace weir::test
