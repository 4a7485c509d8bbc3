// The database's clock jumps a day ahead, and comes back.
#include <fmt/core.h>

#include "support/catch.hpp"
#include "support/drills.hpp"
#include "support/fake_clock.hpp"
#include "support/paths.hpp"
#include "support/postgres_server.hpp"
#include "support/results.hpp"

namespace clock_jump_test {

using namespace std::chrono_literals;
using namespace weir;
using namespace weir::test;

namespace {

// On SQLite the database's clock is that of each process, and on PostgreSQL the server's.
struct Jumping {
    void set_clock(const char* offset) const {
        folder.write("offset", offset);
        give_to_unprivileged(folder.file("offset"));
    }

    [[nodiscard]] ProcessOptions on_the_clock() const {
        ProcessOptions options = with_faketime("FAKETIME_TIMESTAMP_FILE", folder.file("offset"));
        options.env["FAKETIME_NO_CACHE"] = "1";
        return options;
    }

    explicit Jumping(Engine engine) {
        give_to_unprivileged(folder.path());
        set_clock("+0");
        if (engine == Engine::sqlite) {
            database.emplace(engine);
            processes = on_the_clock();
        } else {
            server.emplace();
            server->stop();
            server->start(on_the_clock());
            database.emplace(*server);
        }
    }

    TempFolder folder;
    std::optional<PostgresServer> server;
    std::optional<TestDatabase> database;
    ProcessOptions processes;
};

std::string every_second(const char* name) {
    return fmt::format("[[schedule]]\nname = '{}'\nstream = 'ticks'\ncron = '@every 1s'\n", name);
}

bool is_ahead(std::optional<Time> time) { return time > system_now() + 1h; }

}  // namespace

TEST_CASE("schedules that fired or were declared during a jump of the clock go on after it") {
    const Jumping jump(GENERATE(from_range(both_engines())));
    const std::string ticks = stream_toml("ticks") + every_second("before");
    const Deployment weir(*jump.database, ticks);
    weir.ok({"apply"});
    const Client client(jump.database->config());
    Process runner = weir.start({}, jump.processes);
    REQUIRE(eventually([&] { return client.scheduler("before").get({}).last_at.has_value(); }));

    jump.set_clock("+1d");
    weir.configure(ticks + every_second("during"));
    weir.ok({"apply"}, jump.processes);
    REQUIRE(eventually([&] { return is_ahead(client.scheduler("during").get({}).last_at); }));
    REQUIRE(eventually([&] { return is_ahead(client.scheduler("before").get({}).last_at); }));

    jump.set_clock("+0");
    for (const char* name : {"before", "during"}) {
        REQUIRE(eventually([&] { return !is_ahead(client.scheduler(name).get({}).last_at); }));
    }
    runner.wait_for_code("SQL0293");
}

TEST_CASE("no lease, retry or delay that began during a jump of the clock outlasts its length") {
    const Jumping jump(GENERATE(from_range(both_engines())));
    const Drill weir(*jump.database, R"(
        parallelism = 3
        queue_margin = "1s"
        record_margin = "100ms"
        message = { timeout = "3s", max_retries = 9, base_delay = "1h", max_delay = "1h" })");
    const auto produce = [&](const std::string& payload, Arguments flags = {}) {
        flags.insert(flags.begin(), {"produce", "jobs", payload});
        weir.ok(flags, jump.processes);
    };
    const Group workers = weir.jobs().group("workers");
    const Time in_three_days = std::chrono::floor<std::chrono::seconds>(system_now() + 72h);
    produce("1", {"--delay", "3d"});

    jump.set_clock("+1d");
    produce("2", {"--deliver-at", format_time(in_three_days)});
    produce("3", {"--delay", "2h"});
    produce(probe(R"("outcome":"retry")"));
    produce(probe(R"("outcome":"hang","times":1)"), {"--delay", "1h"});
    Process runner = weir.start({}, jump.processes);
    REQUIRE(eventually([&] { return weir.status().committed == 5; }));
    // The runner dies with a lease of each kind. One more delay waits unclaimed.
    weir.ok({"exception", "retry", "jobs", "workers", "--id", "5"}, jump.processes);
    weir.wait_for_start(5);
    produce(probe(R"("outcome":"hang","times":1)"));
    weir.wait_for_start(6);
    runner.stop(SIGKILL);
    produce("7", {"--delay", "4h"});

    jump.set_clock("+0");
    runner = weir.start({}, jump.processes);
    weir.wait_for_start(5, 2);
    weir.wait_for_start(6, 2);
    REQUIRE(eventually([&] { return !workers.exceptions({}, {.ids = {7}}, 1).empty(); }));
    std::map<MessageId, std::int64_t> hours_left;
    for (const ExceptionInfo& row : workers.exceptions({}, {.ids = {1, 2, 3, 4, 7}}, 5)) {
        hours_left[row.message_id] =
            std::chrono::round<std::chrono::hours>(*row.due_at - system_now()).count();
    }
    CHECK(hours_left ==
          std::map<MessageId, std::int64_t>{{1, 72}, {2, 72}, {3, 2}, {4, 1}, {7, 4}});
    for (const RunnerInfo& each : Client(jump.database->config()).runners({})) {
        CHECK_FALSE(is_ahead(each.seen_at));
    }
}

TEST_CASE("a named lease that was taken during a jump of the clock ends after its own length") {
    const Jumping jump(GENERATE(from_range(both_engines())));
    const Deployment weir(
        *jump.database,
        stream_toml("jobs") +
            fmt::format("[[consumer]]\nstream = 'jobs'\ngroup = 'g'\nhandler = '{}'\n",
                        build_path("tests/handlers/services.so")));
    weir.ok({"apply"});
    jump.set_clock("+1d");
    // The handler takes a lease for an hour, and crashes the runner.
    weir.ok({"produce", "jobs", "1", "--routing-key", "segfault"}, jump.processes);
    CHECK(weir.run({"--drain"}, jump.processes).status == 128 + SIGSEGV);

    jump.set_clock("+0");
    weir.configure("");
    weir.ok({"--drain"}, jump.processes);
    const Time end(Duration(jump.database->session().number(
        std::string("SELECT expires_at FROM ") +
        (jump.server ? "weir.named_leases" : "weir_lease") + " WHERE name LIKE '%kept'")));
    CHECK(std::chrono::round<std::chrono::hours>(end - system_now()) == 1h);
}

}  // namespace clock_jump_test
