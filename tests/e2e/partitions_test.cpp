// PostgreSQL's partitions come and go under readers and writers, and no message is passed over.
#include <future>
#include <set>

#include <fmt/core.h>

#include <weir/client.hpp>

#include "support/catch.hpp"
#include "support/deployment.hpp"

namespace partitions_test {

using namespace weir;
using namespace weir::test;

namespace {

void produce(const Stream& stream, std::size_t count, const std::string& payload = "{}") {
    stream.produce({}, std::vector<Message>(count, {payload}));
}

// A session that lists partitions during an ATTACH can keep a list without the new one. This takes
// one off every session's list.
void unlist(const TestDatabase& database, std::size_t low, std::size_t high) {
    database.sql(
        fmt::format("ALTER TABLE weir.log_1 DETACH PARTITION weir.log_1_{}_{}", low, high));
}

}  // namespace

TEST_CASE("a partition that a session's list lacks is handled, retried and browsed") {
    const std::size_t size = GENERATE(10, 400);  // read as rows, and as packs
    const TestDatabase database(Engine::postgres);
    const Deployment weir(database,
                          stream_toml("jobs", fmt::format("partition_size = {}", size)) +
                              probe_toml("jobs", "workers", R"(message = { base_delay = "1ms" })"));
    weir.ok({"apply"});
    const Stream jobs = Client(database.config()).stream("jobs");
    const std::string fatal = R"({"probe":{"outcome":"terminal"}})";
    produce(jobs, size);
    produce(jobs, size - 1, R"({"probe":{"outcome":"retry","times":1}})");
    produce(jobs, 1, fatal);
    produce(jobs, size);
    unlist(database, size, 2 * size);

    Process runner = weir.start();
    const std::vector<LedgerLine> ends = weir.wait_for_ends(4 * size - 1);
    CHECK(std::ranges::count(ends, "ok", &LedgerLine::outcome) == 3 * std::int64_t(size) - 1);
    CHECK(runner.stop().status == 0);
    CHECK(jobs.messages({}, {.limit = 10'000}).size() == 3 * size);
    CHECK(weir.json({"dead", "list", "jobs", "workers"}).get<Array>().at(0)["payload"] ==
          parse_json(fatal));
}

TEST_CASE("a partition that a session's list lacks holds its keys") {
    const TestDatabase database(Engine::postgres);
    const Deployment weir(
        database, stream_toml("jobs", "partition_size = 2") + probe_toml("jobs", "workers"));
    weir.ok({"apply"});
    const Stream jobs = Client(database.config()).stream("jobs");
    for (const char* key : {"a", "b", "c", "a", "d"}) {
        jobs.produce({}, std::vector<Message>{{"{}", {.key = key}}});
    }
    unlist(database, 2, 4);
    database.sql(
        "INSERT INTO weir.ranges (group_id, low, high, expires_at) VALUES (1, 0, 5, weir.now())");
    CHECK(database.session().number(R"(
        SELECT count(*) FROM weir.group_rows g
        WHERE weir.r2_held_keys(g, 5) = '{"a": 1, "b": 2, "c": 3, "d": 5}')") == 1);
}

TEST_CASE("a session whose list lacks a partition still appends to it") {
    TestDatabase database(Engine::postgres);
    database.set("pool_size", 1);
    const Deployment weir(database, stream_toml("jobs", "partition_size = 10"));
    weir.ok({"apply"});
    database.sql("SELECT weir.r2_make_partitions(1, 0, 20)");
    const Stream jobs = Client(database.config()).stream("jobs");

    // No session is told of a direct change to this catalog, so the list outlives it.
    const auto set_parent = [&](const std::string& parent) {
        database.sql("UPDATE pg_inherits SET inhparent = " + parent +
                     " WHERE inhrelid = 'weir.log_1_10_20'::regclass");
    };
    set_parent("0");
    produce(jobs, 1);
    set_parent("'weir.log_1'::regclass");

    produce(jobs, 19);
    CHECK(jobs.messages({}, {.limit = 100}).size() == 20);
}

TEST_CASE("every message is handled while tiny partitions are made and dropped") {
    const TestDatabase database(Engine::postgres);
    const std::vector<std::string> groups{"a", "b", "c"};
    std::string toml = "[upkeep]\ninterval = \"10ms\"\n" +
                       stream_toml("jobs", "retention = \"1ms\"\npartition_size = 3");
    for (const std::string& group : groups) {
        toml += probe_toml("jobs", group);
    }
    const Deployment weir(database, toml);
    weir.ok({"apply"});
    const Process runner = weir.start();

    constexpr std::size_t rounds = 300;
    const auto producing = [&] {
        const Stream jobs = Client(database.config()).stream("jobs");
        std::size_t browsed_max = 0;
        for (std::size_t round = 0; round < rounds; ++round) {
            produce(jobs, 2);
            browsed_max = std::max(browsed_max, jobs.messages({}, {.limit = 10}).size());
        }
        return browsed_max;
    };
    std::future<std::size_t> other = std::async(std::launch::async, producing);
    CHECK(producing() <= 10);
    CHECK(other.get() <= 10);

    for (const std::string& group : groups) {
        std::set<MessageId> handled;
        for (const LedgerLine& line : weir.wait_for_ends(4 * rounds, group)) {
            handled.insert(line.message_id);
        }
        CHECK(handled.size() == 4 * rounds);
    }
}

}  // namespace partitions_test
