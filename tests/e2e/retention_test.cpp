#include <numeric>
#include <set>

#include <fmt/core.h>

#include <weir/client.hpp>

#include "support/catch.hpp"
#include "support/deployment.hpp"
#include "support/postgres_server.hpp"

namespace retention_test {

using namespace std::chrono_literals;
using namespace weir;
using namespace weir::test;

namespace {

using Ids = std::vector<MessageId>;

std::string short_lived(const std::string& more = {}) {
    return "[upkeep]\ninterval = \"20ms\"\n" + stream_toml("jobs", "retention = \"1ms\"\n" + more);
}

Ids retained(const Stream& stream) {
    Ids ids;
    for (const StoredMessage& message : stream.messages({}, {.limit = 10'000})) {
        ids.push_back(message.id);
    }
    return ids;
}

void produce(const Stream& stream, std::size_t count, const std::string& payload = "{}") {
    stream.produce({}, std::vector<Message>(count, {payload}));
}

std::int64_t size_of(const TestDatabase& database) {
    return database.is_sqlite()
               ? static_cast<std::int64_t>(file_size(database.path()) +
                                           file_size(database.path() + "-wal"))
               : database.session().number("SELECT pg_database_size(current_database())");
}

}  // namespace

TEST_CASE("under steady load with a short retention, the database's size levels off") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database,
                          short_lived("partition_size = 2000\ndelivery_log_mode = \"all\"") +
                              "[[consumer]]\nstream = \"jobs\"\ngroup = \"workers\"\n"
                              "handler = \"discard\"\n");
    weir.ok({"apply"});
    const Process runner = weir.start();
    const Stream jobs = Client(database.config()).stream("jobs");

    // Each round is a megabyte, and waits only for the round before it to be gone.
    constexpr MessageId round_messages = 1'000;
    std::array<std::int64_t, 3> peaks{};
    for (MessageId round = 0; round < 60; ++round) {
        produce(jobs, round_messages, '"' + std::string(1'000, 'x') + '"');
        REQUIRE(eventually([&] {
            const auto first = jobs.extent({}).first;
            return !first || *first > round * round_messages;
        }));
        std::int64_t& peak = peaks.at(round / 20);
        peak = std::max(peak, size_of(database));
    }
    CAPTURE(peaks);
    CHECK(peaks[2] < peaks[0] + 10'000'000);
}

TEST_CASE("on PostgreSQL, a large message's mark goes with it, whether deleted or dropped") {
    const TestDatabase database(Engine::postgres);
    const Deployment weir(database, short_lived("partition_size = 10"));
    weir.ok({"apply"});
    produce(Client(database.config()).stream("jobs"), 25, '"' + std::string(3'000, 'x') + '"');
    const auto marks = [&] { return database.session().number("SELECT count(*) FROM weir.marks"); };
    CHECK(marks() == 25);
    const Process runner = weir.start();
    CHECK(eventually([&] { return marks() == 0; }));
}

TEST_CASE("a stopped group and a slow group miss nothing") {
    ON_BOTH_BACKENDS(database);
    const std::string running = short_lived("partition_size = 50") + probe_toml("jobs", "slow") +
                                probe_toml("jobs", "fast", "parallelism = 8");
    const std::string all = running + probe_toml("jobs", "stopped");
    const Deployment weir(database, stream_toml("clock", "retention = \"1ms\"") + all);
    weir.ok({"apply"});
    weir.configure(running);
    Process runner = weir.start();
    const Client client(database.config());
    const Stream jobs = client.stream("jobs");
    produce(jobs, 200, R"({"probe":{"sleep_ms":2}})");
    weir.wait_for_ends(400);

    // Two whole passes have run once two later messages of another stream have gone in turn.
    for (int pass = 0; pass < 2; ++pass) {
        produce(client.stream("clock"), 1);
        REQUIRE(eventually([&] { return retained(client.stream("clock")).empty(); }));
    }
    CHECK(retained(jobs).size() == 200);

    // Now the last group works through them, with retention at its heels.
    CHECK(runner.stop().status == 0);
    weir.configure(all);
    runner = weir.start();
    REQUIRE(eventually([&] { return retained(jobs).empty(); }));
    Ids expected(200);
    std::iota(expected.begin(), expected.end(), 1);
    for (const char* group : {"slow", "fast", "stopped"}) {
        Ids handled;
        for (const LedgerLine& line : weir.ends(group)) {
            handled.push_back(line.message_id);
        }
        std::ranges::sort(handled);
        CHECK(handled == expected);
    }
}

TEST_CASE("dead, delayed and retrying messages outlive retention, until they are finished") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(
        database,
        short_lived("partition_size = 10") +
            probe_toml("jobs", "workers", R"(message = { base_delay = "1h", max_delay = "1h" })"));
    weir.ok({"apply"});
    const Stream jobs = Client(database.config()).stream("jobs");
    produce(jobs, 2);
    jobs.produce(R"({"probe":{"outcome":"terminal","times":1}})");
    jobs.produce(R"({"probe":{"outcome":"retry","times":1}})");
    produce(jobs, 20);
    jobs.produce(R"({"probe":{"outcome":"delay","delay_ms":3600000,"times":1}})");
    jobs.produce("{}", {.delay = 1h});
    produce(jobs, 10);
    const Process runner = weir.start();
    REQUIRE(eventually([&] { return retained(jobs).size() <= 4; }));
    CHECK(retained(jobs) == Ids{3, 4, 25, 26});

    const Group workers = jobs.group("workers");
    CHECK(workers.retry({}, {.ids = {3, 4, 25}}).retried == 3);
    REQUIRE(eventually([&] { return retained(jobs) == Ids{26}; }));
    std::set<MessageId> succeeded;
    for (const LedgerLine& line : weir.ends()) {
        if (line.outcome == "ok") {
            succeeded.insert(line.message_id);
        }
    }
    CHECK(succeeded.size() == 35);
}

TEST_CASE("allow_drop_past_committed removes what a group has not finished, and says so") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(
        database, short_lived("allow_drop_past_committed = true") + probe_toml("jobs", "workers"));
    weir.ok({"apply"});
    const Stream jobs = Client(database.config()).stream("jobs");
    jobs.group("workers").pause({});
    produce(jobs, 7);
    Process runner = weir.start();
    CHECK(runner.wait_for_code("SQL0291")["dropped_count"] == "7");
    CHECK(retained(jobs).empty());
}

TEST_CASE("a long read stalls neither a partition's rollover nor producing during its drop") {
    const TestDatabase database(Engine::postgres);
    const Deployment weir(database,
                          short_lived("partition_size = 100") + probe_toml("jobs", "workers"));
    weir.ok({"apply"});
    const Stream jobs = Client(database.config()).stream("jobs");
    produce(jobs, 100);
    const SqlSession reader = database.session();
    reader.run("BEGIN ISOLATION LEVEL REPEATABLE READ");
    CHECK(reader.number("SELECT count(*) FROM weir.messages") == 100);

    // With no runner to make partitions ahead, and then with one that wants to drop them.
    produce(jobs, 250);
    const Process runner = weir.start();
    for (std::size_t produced = 400; produced <= 1'500; produced += 50) {
        produce(jobs, 50);
        weir.wait_for_ends(produced);
    }
    CHECK(reader.number("SELECT count(*) FROM weir.messages") == 100);

    reader.run("COMMIT");
    CHECK(eventually([&] { return retained(jobs).empty() && jobs.extent({}).partitions <= 2; }));
}

TEST_CASE("autovacuum does not hold up the drop of a partition") {
    // So slow that it would stay on this partition for over ten minutes.
    const PostgresServer server({"autovacuum_naptime=1s", "autovacuum_vacuum_cost_delay=100ms"});
    const TestDatabase database(server);
    const Deployment weir(database, short_lived("partition_size = 20000"));
    weir.ok({"apply"});
    const Stream jobs = Client(database.config()).stream("jobs");
    produce(jobs, 1);
    database.sql("ALTER TABLE weir.log_1_0_20000 SET (autovacuum_vacuum_cost_limit = 1)");
    for (int batch = 0; batch < 20; ++batch) {
        produce(jobs, 1'000, '"' + std::string(1'900, 'x') + '"');
    }
    const SqlSession watcher = database.session();
    REQUIRE(eventually([&] {
        return watcher.number(
                   "SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid) "
                   "WHERE relation = 'weir.log_1_0_20000'::regclass "
                   "AND backend_type = 'autovacuum worker'") > 0;
    }));

    const Process runner = weir.start();
    CHECK(eventually([&] { return jobs.messages({}, {.limit = 1}).empty(); }));
}

}  // namespace retention_test
