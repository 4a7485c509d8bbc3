// The real release 1, built from its commit, runs beside this build through an upgrade.
#include <algorithm>
#include <cstdlib>
#include <set>
#include <span>
#include <sstream>

#include <fmt/core.h>

#include "support/catch.hpp"
#include "support/postgres_server.hpp"
#include "support/results.hpp"
#include "upgrade/releases.hpp"

namespace upgrade_test {

using namespace weir;
using namespace weir::test;

namespace {

// A line of the output of client.cpp.
struct Acknowledged {
    std::string payload;
    MessageId id = 0;
    std::int64_t began_us = 0;
    std::int64_t returned_us = 0;
};

// A running client.cpp.
class Application : public Process {
  public:
    Application(Release release, const Deployment& weir, const std::string& name)
        : Process({program_of(release, "upgrade", "upgrade_client"), name},
                  {.folder = weir.folder().path()}) {}

    [[nodiscard]] std::vector<Acknowledged> acknowledged() const {
        std::vector<Acknowledged> all;
        for (const std::string& line : split_lines(out())) {
            Acknowledged& each = all.emplace_back();
            std::istringstream(line) >> each.payload >> each.id >> each.began_us >>
                each.returned_us;
        }
        return all;
    }

    // Waits until it has produced 200 more messages, and returns the id of the last.
    MessageId wait_for_more() {
        const std::size_t wanted = acknowledged().size() + 200;
        REQUIRE(eventually([&] { return !running() || acknowledged().size() >= wanted; }));
        INFO(err());
        REQUIRE(running());
        return acknowledged().back().id;
    }
};

// A database that release 1 has created. On PostgreSQL it has a publication of every table, and the
// roles and grants that release 1's manual gives.
class Installation {
  public:
    Installation(Engine engine, const std::string& toml)
        : server_(engine == Engine::sqlite ? nullptr
                                           : std::make_unique<PostgresServer>(
                                                 Arguments{"wal_level=logical", "fsync=on"})),
          database(server_ ? TestDatabase(*server_) : TestDatabase(engine)),
          weir(database, toml) {
        run_command(Release::first, weir, {"apply"});
        if (server_) {
            database.sql(R"(
                CREATE PUBLICATION everything FOR ALL TABLES;
                CREATE ROLE shop LOGIN;
                GRANT USAGE ON SCHEMA weir TO shop;
                GRANT EXECUTE ON FUNCTION weir.produce TO shop;
                CREATE ROLE analyst LOGIN;
                GRANT USAGE ON SCHEMA weir TO analyst;
                GRANT SELECT ON weir.messages, weir.groups, weir.exceptions, weir.delivery_log
                    TO analyst;)");
        }
    }

    // SQLite has no roles.
    [[nodiscard]] SqlSession session_as(const std::string& role) const {
        return server_ ? SqlSession::postgres(database.url(role)) : database.session();
    }

    [[nodiscard]] std::string produce_statement(const std::string& payload) const {
        return (server_ ? "SELECT weir.produce('jobs', "
                        : "INSERT INTO weir_outbox (stream, payload) VALUES ('jobs', ") +
               sql_literal(payload) + ")";
    }

    // The version, the oldest format that can use the tables, and whether the upgrade is finished.
    [[nodiscard]] std::string format() const {
        const Value status = weir.json({"migrate", "status"});
        return to_json(Array{status["version"], status["usable_from"], status["finished"]});
    }

    // The payloads in the log by their ids, as a role that only reads sees them.
    [[nodiscard]] std::map<MessageId, std::string> stored() const {
        std::map<MessageId, std::string> payloads;
        for (const auto& row :
             session_as("analyst").run("SELECT message_id, payload FROM " +
                                       database.table("messages") + " WHERE stream = 'jobs'")) {
            REQUIRE(payloads.emplace(std::stoll(row[0]), row[1]).second);
        }
        return payloads;
    }

    // Waits until `runner` has handled a message that `wanted` chooses.
    template <typename Wanted>
    void wait_for_run(const Process& runner, Wanted wanted) const {
        const bool ran = eventually([&] {
            return std::ranges::any_of(weir.ends(), [&](const LedgerLine& line) {
                return line.pid == runner.pid() && wanted(line);
            });
        });
        INFO(runner.err());
        REQUIRE(ran);
    }

    void wait_for_run_after(const Process& runner, MessageId id) const {
        wait_for_run(runner, [&](const LedgerLine& line) { return line.message_id > id; });
    }

  private:
    std::unique_ptr<PostgresServer> server_;

  public:
    const TestDatabase database;
    const Deployment weir;
};

void check_fails_with(const Finished& finished, const std::string& code) {
    CHECK(finished.status == 1);
    CHECK_THAT(finished.err, Catch::Contains(code));
}

// Checks that the log holds just what was acknowledged, and that each message of it ran once.
void check_accounts(const Installation& site, const std::vector<const Application*>& applications,
                    const Texts& produced_in_sql) {
    std::map<MessageId, std::string> unexplained = site.stored();
    std::multiset<MessageId> ran;
    for (const LedgerLine& line : site.weir.ends()) {
        ran.insert(line.message_id);
    }
    CHECK(ran.size() == unexplained.size());
    CHECK(
        std::ranges::all_of(unexplained, [&](const auto& row) { return ran.contains(row.first); }));

    for (const Application* application : applications) {
        for (const Acknowledged& each : application->acknowledged()) {
            REQUIRE(unexplained[each.id] == each.payload);
            unexplained.erase(each.id);
        }
    }
    Texts rest;
    for (const auto& [id, payload] : unexplained) {
        rest.push_back(payload);
    }
    CHECK(rest == produced_in_sql);
}

}  // namespace

TEST_CASE("release 1 works on through `up`, and can store nothing after `finish`") {
    const Engine engine = GENERATE(from_range(both_engines()));
    INFO("on " << to_string(engine));
    // Partitions are small, so that each release adds some at each stage.
    const Installation site(engine, stream_toml("jobs", "partition_size = 150") +
                                        probe_toml("jobs", "workers", "poll_interval = '20ms'"));
    const Deployment& weir = site.weir;
    Process old_runner = start_runner(Release::first, weir);
    Application old_client(Release::first, weir, "old");
    site.wait_for_run_after(old_runner, old_client.wait_for_more());

    // Until `up`, this build leaves the database alone.
    CHECK(site.format() == "[1,1,false]");
    CHECK(refused(weir, {"produce", "jobs", "0"}).verdict == "1 SQL0022");
    check_fails_with(Application(Release::current, weir, "early").wait(), "SQL0022");

    // An application's transaction stays open through `up`. On SQLite it only reads, because an
    // open write would stop release 1 too.
    const SqlSession shop = site.session_as("shop");
    Texts produced_in_sql;
    const auto produce_in_sql = [&](const std::string& payload) {
        shop.run(site.produce_statement(produced_in_sql.emplace_back(payload)));
    };
    shop.run("BEGIN");
    if (site.database.is_sqlite()) {
        REQUIRE(shop.number("SELECT count(*) FROM weir_messages") > 0);
    } else {
        produce_in_sql(R"("before up")");
    }

    weir.ok({"migrate", "up"});
    CHECK(site.format() == "[2,1,false]");
    site.wait_for_run_after(old_runner, old_client.wait_for_more());

    if (!site.database.is_sqlite()) {
        produce_in_sql(R"("after up, in the same transaction")");
    }
    shop.run("COMMIT");
    produce_in_sql(R"("after up")");
    site.wait_for_run(old_runner,
                      [&](const LedgerLine& line) { return line.payload == R"("after up")"; });

    // Release 1 can still start, and both releases work side by side.
    Process restarted_runner = start_runner(Release::first, weir);
    REQUIRE(old_runner.stop().status == 0);
    site.wait_for_run_after(restarted_runner, old_client.wait_for_more());
    Process new_runner = weir.start();
    Application new_client(Release::current, weir, "new");
    const MessageId side_by_side_from = new_client.wait_for_more();
    site.wait_for_run_after(new_runner, side_by_side_from);
    site.wait_for_run_after(restarted_runner, side_by_side_from);

    CHECK(refused(weir, {"migrate", "finish"}).verdict == "1 SQL0206");
    CHECK(site.format() == "[2,1,false]");
    REQUIRE(restarted_runner.stop().status == 0);
    old_client.wait_for_more();

    weir.ok({"migrate", "finish"});
    const MessageId head_at_finish = site.stored().rbegin()->first;
    CHECK(site.format() == "[2,2,true]");
    check_fails_with(old_client.wait(), "SQL0223");
    CHECK(old_client.acknowledged().back().id <= head_at_finish);
    check_fails_with(start_runner(Release::first, weir).wait(), "SQL0023");
    check_fails_with(start_runner(Release::first, weir, {"produce", "jobs", "0"}).wait(),
                     "SQL0023");
    check_fails_with(Application(Release::first, weir, "late").wait(), "SQL0023");

    // This build's processes go on, and so does the application's old connection.
    Application rebuilt_client(Release::current, weir, "rebuilt");
    rebuilt_client.wait_for_more();
    produce_in_sql(R"("after finish")");
    site.wait_for_run_after(new_runner, new_client.wait_for_more());

    CHECK(new_client.stop().status == 0);
    CHECK(rebuilt_client.stop().status == 0);
    CHECK(new_runner.stop().status == 0);
    weir.ok({"--drain"});
    INFO("the old client ended with: " << old_client.err());
    check_accounts(site, {&old_client, &new_client, &rebuilt_client}, produced_in_sql);
    for (const Process* runner : {&old_runner, &restarted_runner, &new_runner}) {
        CHECK_THAT(runner->err(), !Catch::Contains("level=ERROR"));
    }
}

TEST_CASE("a produce of release 1 that commits during `finish` is acknowledged") {
    const Installation site(Engine::postgres, stream_toml("jobs"));
    site.weir.ok({"migrate", "up"});
    Application old_client(Release::first, site.weir, "old");
    old_client.wait_for_more();

    // A deferred trigger holds the next append inside its commit, as a slow disk would.
    const SqlSession gate = site.database.session();
    gate.run(R"(
        SELECT pg_advisory_lock(1);
        CREATE FUNCTION pass_gate() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER gate AFTER INSERT ON weir.appends INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION pass_gate())");
    const auto waiting = [&] {
        return gate.number("SELECT count(*) FROM pg_locks WHERE NOT granted");
    };
    REQUIRE(eventually([&] { return waiting() == 1; }));

    Process finish = site.weir.start({"migrate", "finish"});
    REQUIRE(eventually([&] { return !finish.running() || waiting() == 2; }));
    gate.run("SELECT pg_advisory_unlock(1)");
    REQUIRE(finish.wait().status == 0);
    check_fails_with(old_client.wait(), "SQL0223");
    INFO(old_client.err());
    CHECK(old_client.acknowledged().size() == site.stored().size());
}

// A measurement, which `make bench-upgrade` runs. It asserts nothing about time.
TEST_CASE("how long `up` takes on a large log, and how long it holds a produce", "[.measure]") {
    const Engine engine = GENERATE(from_range(both_engines()));
    const char* setting = std::getenv("WEIR_UPGRADE_MESSAGES");
    REQUIRE(setting != nullptr);
    const std::int64_t messages = std::stoll(setting);

    const Installation site(engine, stream_toml("jobs"));
    for (std::int64_t filled = 0; filled < messages;) {
        std::string lines;
        for (const std::int64_t end = std::min(filled + 200'000, messages); filled < end;) {
            lines += fmt::format("{{\"order\":{},\"note\":\"{:.<64}\"}}\n", ++filled, "");
        }
        run_command(Release::first, site.weir, {"produce", "jobs", "--file", "-"},
                    {.input = lines});
    }
    site.weir.configure(stream_toml("jobs") + probe_toml("jobs", "workers", "start = 'head'"));
    const Process runner = start_runner(Release::first, site.weir);
    Application client(Release::first, site.weir, "steady");
    site.wait_for_run_after(runner, client.wait_for_more());
    REQUIRE(client.acknowledged().front().id == messages + 1);

    const auto now_us = [] {
        return std::chrono::floor<std::chrono::microseconds>(steady_now().time_since_epoch())
            .count();
    };
    const std::int64_t began_us = now_us();
    site.weir.ok({"migrate", "up"});
    const std::int64_t ended_us = now_us();
    site.wait_for_run_after(runner, client.wait_for_more());
    REQUIRE(site.format() == "[2,1,false]");

    // The first produce is left out, because it also connects.
    std::int64_t longest_during_us = 0;
    std::int64_t longest_otherwise_us = 0;
    const std::vector<Acknowledged> calls = client.acknowledged();
    for (const Acknowledged& call : std::span(calls).subspan(1)) {
        const bool during = call.returned_us >= began_us && call.began_us <= ended_us;
        std::int64_t& longest = during ? longest_during_us : longest_otherwise_us;
        longest = std::max(longest, call.returned_us - call.began_us);
    }
    const auto ms = [](std::int64_t us) { return static_cast<double>(us) / 1000; };
    fmt::print(
        "{}, {} messages: up took {:.0f} ms. The longest produce took {:.1f} ms meanwhile, and "
        "{:.1f} ms before or after.\n",
        to_string(engine), messages, ms(ended_us - began_us), ms(longest_during_us),
        ms(longest_otherwise_us));
}

}  // namespace upgrade_test
