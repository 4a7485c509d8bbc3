// A primary with a synchronous standby, both in `url`.
#include <algorithm>
#include <atomic>
#include <thread>

#include <fmt/core.h>

#include "support/catch.hpp"
#include "support/drills.hpp"
#include "support/eventually.hpp"
#include "support/postgres_server.hpp"
#include "support/tcp_proxy.hpp"

namespace failover_test {

using namespace std::chrono_literals;
using namespace weir;
using namespace weir::test;

namespace {

struct Replicated {
    Replicated() {
        database.sql("ALTER SYSTEM SET synchronous_standby_names = '*'");
        database.sql("SELECT pg_reload_conf()");
        REQUIRE(eventually([&] {
            return !database.sql("SELECT FROM pg_stat_replication WHERE sync_state = 'sync'")
                        .empty();
        }));
        // The standby comes first, so that it must be passed over while it is read-only.
        database.set("url", fmt::format("postgresql://postgres@127.0.0.1:{},127.0.0.1:{}/{}",
                                        standby.port(), primary.port(), database.name()));
    }

    [[nodiscard]] bool a_commit_waits_for_the_standby() const {
        return !database.sql("SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep'").empty();
    }

    [[nodiscard]] SqlSession on_standby() const {
        return SqlSession::postgres(postgres_url(standby.port(), database.name()));
    }

    // What the proxy holds back is lost.
    void fail_over() {
        primary.crash();
        replication.cut();
        replication.resume();
        REQUIRE(on_standby().text("SELECT pg_promote()") == "t");
    }

    // Weir's writes must wait for the standby whatever the server's default.
    PostgresServer primary{{"synchronous_commit=off"}};
    TestDatabase database{primary};
    TcpProxy replication{primary.port()};
    PostgresServer standby{PostgresServer::StandbyOf{replication.port()}};
};

}  // namespace

TEST_CASE_METHOD(Replicated,
                 "runners and producers carry on through a failover, and lose nothing") {
    const Drill weir(database, "queue_margin = '3s'\nmessage.timeout = '2s'",
                     "[[schedule]]\nname = 'tick'\nstream = 'ticks'\ncron = '@every 1s'\n"
                     "catch_up = 'all'\n" +
                         stream_toml("ticks"));
    std::array runners{weir.start(), weir.start()};

    std::array<std::map<MessageId, std::string>, 3> acknowledged;
    std::atomic<int> sent = 0;
    std::atomic<int> failed = 0;
    std::vector<std::jthread> producers;
    producers.reserve(acknowledged.size());
    for (auto& mine : acknowledged) {
        producers.emplace_back([&](const std::stop_token& stop) {
            while (Context{.stop = stop}.sleep(2ms)) {
                const std::string payload = std::to_string(++sent);
                try {
                    mine[weir.jobs().produce(Context{}.within(patience), payload).message_id] =
                        payload;
                } catch (const Error&) {
                    ++failed;
                }
            }
        });
    }
    const Scheduler tick = Client(database.config()).scheduler("tick");
    REQUIRE(eventually([&] { return weir.status().committed > 100 && tick.get({}).last_at; }));
    database.sql("SET synchronous_commit = on; SELECT weir.produce('jobs', '\"before\"')");

    replication.stall();
    REQUIRE(eventually([&] { return a_commit_waits_for_the_standby(); }));
    fail_over();
    const Time promoted_at = system_now();
    const MessageId promoted_head = weir.status().head;
    on_standby().run("SELECT weir.produce('jobs', '\"after\"')");

    for (const Process& runner : runners) {
        REQUIRE(eventually([&] {
            return std::ranges::any_of(weir.ends(), [&](const LedgerLine& line) {
                return line.pid == runner.pid() && line.message_id > promoted_head;
            });
        }));
    }
    REQUIRE(eventually([&] { return tick.get({}).last_at > promoted_at; }));
    producers.clear();
    REQUIRE(
        eventually([&] { return weir.status().head == sent + 2 && weir.status().backlog() == 0; }));
    for (Process& runner : runners) {
        CHECK(runner.stop().status == 0);
    }

    CHECK(failed == 0);
    std::set<std::pair<const MessageId, std::string>> handled;
    std::set<std::string> payloads;
    for (const LedgerLine& line : weir.ends()) {
        handled.emplace(line.message_id, line.payload);
        payloads.insert(line.payload);
    }
    for (const auto& mine : acknowledged) {
        CHECK(std::ranges::includes(handled, mine));
    }
    CHECK(std::ssize(handled) == sent + 2);  // so no id had one payload before, and another after
    CHECK(std::ssize(payloads) == sent + 2);
    CHECK(on_standby().number("SELECT count(*) FROM weir.delivery_log WHERE stream = 'jobs' "
                              "AND event = 'success'") == sent + 2);
    CHECK(on_standby().column(R"(
        SELECT DISTINCT scheduled_at - lag(scheduled_at) OVER (ORDER BY message_id) AS gap
        FROM weir.messages WHERE stream = 'ticks' ORDER BY gap)") ==
          std::vector<std::string>{"00:00:01", "NULL"});
}

TEST_CASE_METHOD(Replicated, "a duplicate is not acknowledged before the standby has the first") {
    const Drill weir(database, "");
    weir.put("1");
    const auto produce = [&](Duration limit) {
        return weir.jobs().produce(Context{}.within(limit), "2", {.idempotency_key = "once"});
    };

    // A commit whose wait for the standby is ended, as by a restart, is visible on the primary.
    replication.stall();
    {
        const Process first = weir.start({"produce", "jobs", "2", "--idempotency-key", "once"});
        REQUIRE(eventually([&] { return a_commit_waits_for_the_standby(); }));
    }
    REQUIRE(eventually([&] {
        database.sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'");
        return weir.status().head == 2;
    }));

    try {
        produce(1s);
        FAIL("the produce returned");
    } catch (const Error& error) {
        CHECK(error.code().id == "SQL0019");
    }
    fail_over();
    CHECK(produce(patience) == Produced{.message_id = 2, .duplicate = false});
}

}  // namespace failover_test
