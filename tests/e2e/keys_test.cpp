// Which messages a group gets, and in what order: bindings, keys, compaction and deliver_at.
#include <algorithm>
#include <map>
#include <random>

#include <fmt/core.h>

#include "support/catch.hpp"
#include "support/drills.hpp"
#include "support/eventually.hpp"

namespace keys_test {

using namespace std::chrono_literals;
using namespace weir;
using namespace weir::test;
using Ids = std::vector<MessageId>;
using Events = std::vector<std::string>;

TEST_CASE("a group gets what its bindings and versions admit") {
    ON_BOTH_BACKENDS(database);
    const Drill weir(database, R"(
        bindings = ['pay-*-eu', '100%_\']
        schema_versions = [1, 3])",
                     probe_toml("jobs", "all"));
    weir.put({{"1", {.routing_key = "pay-card-eu"}},
              {"2", {.routing_key = "PAY-card-eu"}},
              {"3", {.routing_key = "pay--eu", .schema_version = 3}},
              {"4", {.routing_key = "pay--eu", .schema_version = 2}},
              {"5"},
              {"6", {.routing_key = "100%_\\"}},
              {"7", {.routing_key = "1000x\\"}}});
    weir.drain();
    CHECK(weir.ended_ids() == Ids{1, 3, 6});
    CHECK(weir.ends("all").size() == 7);
    CHECK(weir.status().committed == 7);
}

TEST_CASE("a retry that the bindings no longer admit is not run") {
    ON_BOTH_BACKENDS(database);
    const Drill weir(database, "");
    weir.put({{probe(R"("outcome":"terminal")"), {.routing_key = "old"}}});
    weir.drain();
    weir.configure(probe_toml("jobs", "workers", "bindings = ['new']"));
    weir.jobs().group("workers").retry({}, {});
    weir.drain();
    CHECK(weir.events(1) == Events{"1 failure", "1 filtered"});
    CHECK(weir.status().exceptions == ExceptionCounts{.dead = 1});
    CHECK(weir.ends().size() == 1);
}

TEST_CASE("behind a retry, an ordered message waits and an exclusive one runs") {
    ON_BOTH_BACKENDS(database);
    const auto [policy, order] = GENERATE(table<std::string, Ids>(
        {{"ordered", {1, 3, 1, 2}}, {"exclusive", {1, 2, 3, 1}}, {"parallel", {1, 2, 3, 1}}}));
    const Drill weir(database, "message = { base_delay = '1ms', concurrency = '" + policy + "' }");
    weir.put({{probe(R"("outcome":"retry","times":1)"), {.key = "a"}},
              {"2", {.key = "a"}},
              {"3", {.key = "b"}}});
    weir.drain();
    CHECK(weir.ended_ids() == order);
    CHECK(weir.events(2) ==
          (policy == "ordered" ? Events{"0 deferred", "1 success"} : Events{"1 success"}));
}

TEST_CASE("a dead letter frees its ordered key") {
    ON_BOTH_BACKENDS(database);
    const Drill weir(database,
                     "message = { base_delay = '1ms', max_retries = 1, concurrency = 'ordered' }");
    weir.put(
        {{probe(R"("outcome":"retry")"), {.key = "a"}}, {"2", {.key = "a"}}, {"3", {.key = "a"}}});
    weir.drain();
    CHECK(weir.ended_ids() == Ids{1, 1, 2, 3});
}

TEST_CASE("one stuck key holds up no other") {
    ON_BOTH_BACKENDS(database);
    const std::string policy = GENERATE("ordered", "exclusive");
    const Drill weir(database,
                     "parallelism = 2\nshutdown_timeout = '1ms'\n"
                     "message = { timeout = '1h', concurrency = '" +
                         policy + "' }");
    std::vector<Message> messages{{probe(R"("outcome":"hang")"), {.key = "k0"}}};
    for (int i = 1; i < 400; ++i) {
        messages.push_back({"{}", {.key = fmt::format("k{}", i % 4)}});
    }
    weir.put(messages);
    Process runner = weir.start();
    weir.wait_for_ends(300);
    CHECK(runner.stop().status == 0);
    CHECK(std::ranges::count(weir.ledger(), "k0", &LedgerLine::key) == 1);
}

TEST_CASE("deliver_at holds up its own message, and only later ones of its ordered key") {
    ON_BOTH_BACKENDS(database);
    const Drill weir(database, "message.concurrency = 'ordered'");
    weir.put({{"1", {.key = "a", .delay = 1h}}, {"2", {.key = "a"}}, {"3", {.key = "b"}}, {"4"}});
    weir.drain();
    CHECK(weir.ended_ids() == Ids{3, 4});
    CHECK(weir.status().exceptions == ExceptionCounts{.ready = 1, .deferred = 1});

    const Time due = system_now() + 300ms;
    weir.put({{"5", {.deliver_at = due}}});
    Process runner = weir.start();
    CHECK(weir.wait_for_start(5).at_us >= due.time_since_epoch().count());
    weir.jobs().group("workers").retry({}, {.ids = {1}});
    weir.wait_for_ends(5);
    CHECK(weir.ended_ids() == Ids{3, 4, 5, 1, 2});
}

TEST_CASE("only a key's head runs, by version, then rank, then id") {
    ON_BOTH_BACKENDS(database);
    const Drill weir(database, "");
    weir.put({{"1", {.key = "a", .compact = true, .rank = 5}},
              {"2", {.key = "a", .compact = true, .rank = 4}},
              {"3", {.key = "b", .compact = true, .schema_version = 2}},
              {"4", {.key = "b", .compact = true, .rank = 9}},
              {"5", {.key = "c", .compact = true}},
              {"6", {.key = "c", .compact = true}},
              {"7", {.key = "c"}}});
    CHECK(parse_log(weir.drain(), "SQL0041").at(0)["superseded_count"] == "3");
    CHECK(weir.ended_ids() == Ids{1, 3, 6, 7});
    CHECK(weir.jobs().head({}, "c").id == 6);
    CHECK(weir.jobs().messages({}, {}).size() == 7);
}

TEST_CASE("a message that is superseded while it waits is neither started nor retried") {
    ON_BOTH_BACKENDS(database);
    const Drill weir(database, "message.base_delay = '1ms'");
    weir.put({{probe(R"("outcome":"retry","sleep_ms":1500)"), {.key = "a", .compact = true}},
              {"2", {.key = "b", .compact = true}}});
    Process runner = weir.start({"--drain"});
    weir.wait_for_start(1);
    weir.put({{"3", {.key = "a", .compact = true}}, {"4", {.key = "b", .compact = true}}});
    CHECK(runner.wait().status == 0);
    CHECK(weir.ended_ids() == Ids{1, 3, 4});
    CHECK(weir.events(1) == Events{"1 failure", "1 superseded"});
    CHECK(weir.events(2).empty());
}

namespace {

// Follows the ledger, and describes the first break of the ordered policy. The runner `killed` died
// at `killed_at_us`: its calls ended then, and what it had not recorded may run again.
std::string first_violation(const std::vector<LedgerLine>& ledger,
                            const std::vector<Message>& messages, std::int64_t killed,
                            std::int64_t killed_at_us) {
    std::map<std::string, MessageId> last_of_key;
    std::map<MessageId, MessageId> predecessor;
    for (MessageId id = 1; id <= std::ssize(messages); ++id) {
        predecessor[id] = std::exchange(last_of_key[messages[id - 1].fields.key], id);
    }
    std::map<std::string, LedgerLine> running;
    std::map<MessageId, std::int64_t> settled_by{{0, 0}};
    for (const LedgerLine& line : ledger) {
        if (line.event == "end") {
            running.erase(line.key);
            if (line.outcome != "retry") {
                settled_by[line.message_id] = line.pid;
            }
            continue;
        }
        const auto other = running.find(line.key);
        if (other != running.end() && (other->second.pid != killed || line.at_us < killed_at_us)) {
            return fmt::format("{} started while {} ran", line.message_id,
                               other->second.message_id);
        }
        if (!settled_by.contains(predecessor[line.message_id])) {
            return fmt::format("{} started before its predecessor was through", line.message_id);
        }
        if (settled_by.contains(line.message_id) && settled_by[line.message_id] != killed) {
            return fmt::format("{} ran again", line.message_id);
        }
        settled_by.erase(line.message_id);
        running[line.key] = line;
    }
    return std::cmp_equal(settled_by.size(), messages.size() + 1) ? ""
                                                                  : "some message never finished";
}

}  // namespace

TEST_CASE("100 ordered keys keep their order across three runners, failures and a SIGKILL") {
    ON_BOTH_BACKENDS(database);
    const Drill weir(database, R"(
        parallelism = 4
        batch_limit = 50
        poll_interval = "20ms"
        queue_margin = "3s"
        record_margin = "200ms"
        message = { timeout = "2s", base_delay = "2ms", concurrency = "ordered" })");
    std::mt19937 random(20260301);
    std::vector<Message> messages;
    for (int i = 0; i < 3000; ++i) {
        const auto fate = random() % 100;
        const char* outcome = fate < 2    ? R"("terminal")"
                              : fate < 12 ? R"("retry","times":2)"
                                          : R"("ok")";
        messages.push_back(
            {probe(fmt::format(R"("outcome":{},"sleep_ms":{})", outcome, random() % 3)),
             {.key = fmt::format("key-{}", random() % 100)}});
    }
    weir.put(messages);

    std::vector<Process> runners;
    runners.reserve(3);
    for (int i = 0; i < 3; ++i) {
        runners.push_back(weir.start({"--drain"}));
    }
    const std::int64_t victim = weir.wait_for_ends(600).back().pid;
    const std::int64_t killed_at_us = system_now().time_since_epoch().count();
    std::ranges::find(runners, victim, &Process::pid)->signal(SIGKILL);
    for (Process& runner : runners) {
        CHECK(runner.wait().status == (runner.pid() == victim ? 128 + SIGKILL : 0));
    }
    CHECK_THAT(first_violation(weir.ledger(), messages, victim, killed_at_us),
               Catch::Matchers::Equals(""));
}

}  // namespace keys_test
