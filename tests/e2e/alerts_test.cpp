#include <weir/alerts.hpp>

#include "support/catch.hpp"
#include "support/deployment.hpp"

namespace alerts_test {

using namespace weir;
using namespace weir::test;
using Catch::Contains;

namespace {

using Texts = std::vector<std::string>;

const std::string dying = R"({"probe":{"outcome":"terminal","times":1}})";

// One consumer of jobs, and one that is paged.
std::string config(const std::string& thresholds, const std::string& stream = {}) {
    return "[upkeep]\ninterval = '50ms'\n[alerts]\n" + thresholds + "\n" +
           stream_toml("jobs", stream) + probe_toml("jobs", "workers") +
           probe_toml("__system.alerts", "pager");
}

// Each page so far as "alert state", once there are `count`.
Texts pages(const Deployment& weir, std::size_t count) {
    Texts texts;
    for (const LedgerLine& line : weir.wait_for_ends(count, "pager")) {
        const Value page = parse_json(line.payload);
        texts.push_back(to_text(page["alert"]) + " " + to_text(page["state"]));
    }
    return texts;
}

// Sees the alert start, in every place that shows it; then applies the cure, and sees it resolve.
template <typename Cure>
void check_cycle(const Deployment& weir, Process& runner, const std::string& alert,
                 const std::string& code, const Cure& cure) {
    REQUIRE(pages(weir, 1) == Texts{alert + " started"});
    const std::string summary = runner.wait_for_code(code)["summary"];
    const Array listed = weir.json({"alert", "list"}).get<Array>();
    REQUIRE(listed.size() == 1);
    CHECK(listed[0]["code"] == Value(code));
    CHECK(listed[0]["summary"] == Value(summary));
    CHECK_THAT(weir.ok({"status"}).out, Contains(summary));

    cure();
    CHECK(pages(weir, 2) == Texts{alert + " started", alert + " resolved"});
    CHECK(runner.wait_for_code("SQL0306")["alert"] == alert);
    CHECK(weir.ok({"alert", "list", "--output", "json"}).out == "[]\n");
}

}  // namespace

TEST_CASE("an ageing backlog starts an alert, and working it off resolves it") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database, config("backlog_age = '1h'"));
    weir.ok({"apply"});
    weir.ok({"consumer", "pause", "jobs", "workers"});
    weir.produce("jobs", {"1"});
    database.sql("UPDATE " + database.table("log") + " SET produced_at = produced_at - 7200000000");
    Process runner = weir.start();
    check_cycle(weir, runner, "backlog_ageing", "SQL0300",
                [&] { weir.ok({"consumer", "resume", "jobs", "workers"}); });
}

TEST_CASE("alerts fire while the oldest live runner is a draining one") {
    ON_BOTH_BACKENDS(database);
    // The retry is an hour away, so the drain goes on.
    const Deployment other(
        database, stream_toml("mail") + probe_toml("mail", "senders", "message.base_delay = '1h'"));
    other.ok({"apply"});
    other.produce("mail", {R"({"probe":{"outcome":"retry"}})"});
    Process draining = other.start({"--drain"});
    other.wait_for_ends(1);

    const Deployment weir(database, config(""));
    weir.ok({"apply"});
    weir.produce("jobs", {dying});
    Process runner = weir.start();
    check_cycle(weir, runner, "dead_letters", "SQL0301",
                [&] { weir.ok({"dead", "retry", "jobs", "workers", "--all"}); });
    CHECK(draining.running());
}

TEST_CASE("a new dead letter starts an alert, and retrying it resolves it") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database, config(""));
    weir.ok({"apply"});
    weir.produce("jobs", {dying});
    Process runner = weir.start();
    check_cycle(weir, runner, "dead_letters", "SQL0301",
                [&] { weir.ok({"dead", "retry", "jobs", "workers", "--all"}); });
}

TEST_CASE("a group with no live runner starts an alert, and a runner resolves it") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database, config("no_runner_for = '2s'"));
    const Deployment other(database, stream_toml("mail") + probe_toml("mail", "senders"));
    other.ok({"apply"});
    Process runner = weir.start();
    std::optional<Process> second;
    check_cycle(weir, runner, "no_live_runner", "SQL0302", [&] { second = other.start(); });
}

TEST_CASE("a schedule that can't fire starts an alert, and firing resolves it") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database, config("schedule_lateness = '1s'"));
    const Client client(database.config());
    client.declare({}, StreamSpec{.name = "ticks"});
    ScheduleSpec schedule{
        .name = "tick", .stream = "ticks", .cron = "@every 1s", .payload = "[1,2,3]"};
    client.declare({}, schedule);
    client.declare({}, StreamSpec{.name = "ticks", .max_payload_bytes = 2});
    Process runner = weir.start();
    check_cycle(weir, runner, "schedule_overdue", "SQL0303", [&] {
        schedule.payload = "1";
        schedule.cron = "@every 1h";
        client.declare({}, schedule);
    });
}

TEST_CASE("an outbox that can't be moved starts an alert, and moving it resolves it") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database, config("outbox_age = '100ms'"));
    weir.ok({"apply"});
    database.sql(database.is_sqlite() ? R"(
        CREATE INDEX jam ON weir_log (json(payload || ' jammed')) WHERE position >> 44 = 1;
        INSERT INTO weir_outbox (stream, payload) VALUES ('jobs', '1'))"
                                      : R"(
        CREATE FUNCTION jam() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''jammed''; END';
        CREATE TRIGGER jam BEFORE DELETE ON weir.outbox FOR EACH ROW EXECUTE FUNCTION jam();
        SELECT weir.produce('jobs', '1'))");
    Process runner = weir.start();
    check_cycle(weir, runner, "outbox_stalled", "SQL0304", [&] {
        database.sql(database.is_sqlite() ? "DROP INDEX jam" : "DROP TRIGGER jam ON weir.outbox");
    });
}

TEST_CASE("too many partitions start an alert, and retention resolves it") {
    const TestDatabase database(Engine::postgres);
    const Deployment weir(database, config("partitions = 6", "partition_size = 10"));
    weir.ok({"apply"});
    weir.produce("jobs", Texts(100, "1"));
    Process runner = weir.start();
    check_cycle(weir, runner, "too_many_partitions", "SQL0305", [&] {
        Client(database.config())
            .declare({},
                     StreamSpec{.name = "jobs", .retention = Duration(1000), .partition_size = 10});
    });
}

TEST_CASE("an alert starts and resolves once, across a restart and a change of leader") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database,
                          config("") + stream_toml("mail") + probe_toml("mail", "senders"));
    const Client client(database.config());
    weir.ok({"apply"});
    weir.produce("jobs", {dying});
    Process first = weir.start();
    REQUIRE(pages(weir, 1).size() == 1);
    first.stop();

    // What an operator produces to try the pager out is no alert, and hides none.
    weir.produce("__system.alerts", {R"({"alert":"drill","state":"test"})"});
    Process leader = weir.start();
    REQUIRE(pages(weir, 2).size() == 2);
    Process follower = weir.start();
    REQUIRE(eventually([&] { return client.runners({}).size() == 2; }));
    weir.produce("mail", {dying});
    CHECK(leader.wait_for_code("SQL0301")["stream"] == "mail");
    leader.stop();

    weir.ok({"dead", "retry", "jobs", "workers", "--all"});
    CHECK(follower.wait_for_code("SQL0306")["stream"] == "jobs");
    CHECK(follower.log("SQL0301").empty());
    CHECK(pages(weir, 4) == Texts{"dead_letters started", "drill test", "dead_letters started",
                                  "dead_letters resolved"});
    const std::vector<Alert> firing = firing_alerts({}, client);
    REQUIRE(firing.size() == 1);
    CHECK(firing[0].subject.stream == "mail");
}

}  // namespace alerts_test
