// The life of a message in a group, through a real runner.
#include <algorithm>
#include <filesystem>
#include <map>

#include "support/catch.hpp"
#include "support/drills.hpp"
#include "support/eventually.hpp"

namespace consume_test {

using namespace std::chrono_literals;
using namespace weir;
using namespace weir::test;
using Ids = std::vector<MessageId>;
using Events = std::vector<std::string>;

TEST_CASE("each outcome leaves what it should") {
    ON_BOTH_BACKENDS(database);
    const Drill weir(database, R"(message = { base_delay = "1ms", max_retries = 2 })");
    weir.put({{"{}"},
              {probe(R"("outcome":"retry","times":2)")},
              {probe(R"("outcome":"throw","error":"thrown")")},
              {probe(R"("outcome":"terminal","error":"no good")")},
              {probe(R"("outcome":"delay","delay_ms":1,"times":4)")}});
    const std::string log = weir.drain();

    CHECK(weir.events(1) == Events{"1 success"});
    CHECK(weir.events(2) == Events{"1 failure", "2 failure", "3 success"});
    CHECK(weir.events(3) == Events{"1 failure", "2 failure", "3 failure"});
    CHECK(weir.events(4) == Events{"1 failure"});
    CHECK(weir.events(5) ==
          Events{"1 delayed", "2 delayed", "3 delayed", "4 delayed", "5 success"});
    const auto dead = weir.jobs().group("workers").exceptions({}, {}, 10);
    REQUIRE(weir.dead_ids() == Ids{3, 4});
    CHECK(dead.at(0).last_error == "thrown");
    CHECK(dead.at(1).last_error == "no good");
    CHECK(weir.status().committed == 5);
    CHECK(masked(parse_log(log, "SQL0041").at(0), {"duration"}) ==
          R"(time=* level=INFO msg="consumer stopped" code=SQL0041 group=workers stream_id=1 )"
          "duration=* claimed_count=13 success_count=3 superseded_count=0 ready_count=8 "
          "deferred_count=0 dead_count=2 reclaimed_count=0 quarantined_count=0 abandoned_count=0 "
          "lease_lost_count=0 stream=jobs session=*");
}

TEST_CASE("a retry is never early") {
    ON_BOTH_BACKENDS(database);
    const Drill weir(database, R"(message = { base_delay = "100ms", exponent = 3 })");
    weir.put(probe(R"("outcome":"retry","times":2)"));
    weir.drain();
    const std::vector<LedgerLine> ledger = weir.ledger();
    REQUIRE(ledger.size() == 6);
    CHECK(ledger[2].at_us - ledger[1].at_us >= 90'000);
    CHECK(ledger[4].at_us - ledger[3].at_us >= 270'000);
}

TEST_CASE("a success writes no row, and the delivery log follows its mode") {
    ON_BOTH_BACKENDS(database);
    const auto [mode, rows] = GENERATE(table<std::string, int>({{"off", 0}, {"failures", 1}}));
    const Deployment weir(database,
                          stream_toml("jobs", "delivery_log_mode = '" + mode + "'") +
                              probe_toml("jobs", "workers", "message.base_delay = '1ms'"));
    weir.ok({"apply"});
    weir.produce("jobs", {"1", probe(R"("outcome":"retry","times":1)"), "3"});
    weir.ok({"--drain"});
    CHECK(database.session().number("SELECT count(*) FROM " + database.table("delivery_log")) ==
          rows);
    CHECK(database.session().number("SELECT count(*) FROM " + database.table("exceptions")) == 0);
}

TEST_CASE("a call that outlasts its timeout fails, and its neighbours carry on") {
    ON_BOTH_BACKENDS(database);
    const Drill weir(database, R"(
        timeout_grace = "500ms"
        message = { timeout = "100ms", base_delay = "1ms", max_retries = 1 })");
    weir.put({{probe(R"("outcome":"hang")")}, {probe(R"("sleep_ms":600000,"times":1)")}, {"3"}});
    const std::string log = weir.drain();

    CHECK(weir.succeeded_ids() == std::set<MessageId>{3});
    CHECK(weir.events(1) == Events{"1 failure", "2 failure"});
    for (const ExceptionInfo& dead : weir.jobs().group("workers").exceptions({}, {}, 10)) {
        CHECK_THAT(dead.last_error, Catch::Matchers::StartsWith("timed out after 100ms"));
    }
    CHECK(parse_log(log, "SQL0041").at(0)["abandoned_count"] == "2");
}

TEST_CASE("any error text is stored and logged, and the attempt counts") {
    ON_BOTH_BACKENDS(database);
    const Drill weir(database, "message.base_delay = '1ms'");
    weir.put(
        probe(R"("outcome":"retry","error":"a\u0000b\n'\u001b)" + std::string(900'000, 'x') + '"'));
    weir.drain();
    const ExceptionInfo dead = weir.jobs().group("workers").exceptions({}, {}, 1).at(0);
    CHECK(dead.attempts == 4);
    CHECK(dead.last_error.starts_with("a\uFFFDb\n'\x1bxxx"));
    CHECK(dead.last_error.size() == limits::error_text_bytes_max);
}

TEST_CASE("parallelism is how many calls run at once") {
    ON_BOTH_BACKENDS(database);
    const Drill weir(database, "parallelism = 3\nshutdown_timeout = '1ms'");
    weir.put(probe(R"("outcome":"hang")"), 8);
    Process runner = weir.start();
    for (const MessageId id : {1, 2, 3}) {
        weir.wait_for_start(id);
    }
    CHECK(runner.stop().status == 0);
    CHECK(weir.ledger().size() == 3);
}

TEST_CASE("a new group starts at the beginning or at the head") {
    ON_BOTH_BACKENDS(database);
    const Drill weir(database, "");
    weir.put("1", 2);
    weir.configure(probe_toml("jobs", "early") + probe_toml("jobs", "late", "start = 'head'"));
    weir.ok({"apply"});
    weir.put("3");
    weir.drain();
    CHECK(weir.ends("early").size() == 3);
    REQUIRE(weir.ends("late").size() == 1);
    CHECK(weir.ends("late")[0].message_id == 3);
}

TEST_CASE("a produce wakes a consumer that would not poll for an hour") {
    ON_BOTH_BACKENDS(database);
    const Drill weir(database, "poll_interval = '1h'");
    Process runner = weir.start();
    for (MessageId id = 1; id <= 3; ++id) {
        weir.put("{}");
        CHECK(weir.wait_for_start(id).attempt == 1);
    }
}

TEST_CASE("a handler that can't be created is tried again, and no message is charged") {
    ON_BOTH_BACKENDS(database);
    const Drill weir(database, "");
    const std::string in_the_way = weir.folder().file("ledger.jsonl");
    std::filesystem::create_directory(in_the_way);
    weir.put("{}");
    Process runner = weir.start({"--drain"});
    runner.wait_for_code("SQL0245");
    CHECK(weir.status().claimed == 0);
    std::filesystem::remove(in_the_way);
    CHECK(runner.wait().status == 0);
    CHECK(weir.events(1) == Events{"1 success"});
}

TEST_CASE("a group's stored config reaches a running consumer, unless its revision is older") {
    ON_BOTH_BACKENDS(database);
    const Drill weir(database,
                     "bindings = ['old']\nrevision = 1\nconfig_refresh_interval = '10ms'");
    Process runner = weir.start();
    runner.wait_for_line("consumer started");
    weir.jobs().declare(
        {}, {.name = "workers", .config = {.filter = {.bindings = {"new"}}}, .revision = 2});
    CHECK(eventually([&] {
        weir.put({{"{}", {.routing_key = "new"}}});
        return !weir.ends().empty();
    }));

    CHECK(parse_log(weir.ok({"apply"}).err, "SQL0209").size() == 1);
    CHECK(weir.status().group.config.filter.bindings == std::vector<std::string>{"new"});
}

TEST_CASE("two runners share a group over 100,000 messages, and a second group gets them all") {
    constexpr MessageId count = 100'000;
    const TestDatabase database(Engine::postgres);
    const Drill weir(database, "batch_limit = 1000", probe_toml("jobs", "audit"));
    Process first = weir.start();
    Process second = weir.start();
    first.wait_for_line("consumer started");
    second.wait_for_line("consumer started");
    for (int batch = 0; batch < 10; ++batch) {
        weir.put("{}", count / 10);
    }
    REQUIRE(eventually([&] {
        return std::ranges::all_of(weir.jobs().groups({}),
                                   [](auto& g) { return g.committed == count; });
    }));
    CHECK(first.stop().status == 0);
    CHECK(second.stop().status == 0);

    std::map<std::string, std::vector<int>> runs;
    std::set<std::int64_t> pids;
    for (const LedgerLine& line : weir.ends()) {
        ++runs.try_emplace(line.group, count).first->second.at(line.message_id - 1);
        if (line.group == "workers") {
            pids.insert(line.pid);
        }
    }
    CHECK(std::ranges::count(runs["workers"], 1) == count);
    CHECK(std::ranges::count(runs["audit"], 1) == count);
    CHECK(pids.size() == 2);
}

}  // namespace consume_test
