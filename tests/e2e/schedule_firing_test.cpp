#include <random>

#include <fmt/core.h>

#include <weir/client.hpp>

#include "client/session.hpp"
#include "support/catch.hpp"
#include "support/deployment.hpp"
#include "support/fake_clock.hpp"
#include "support/paths.hpp"

namespace schedule_firing_test {

using namespace std::chrono_literals;
using namespace weir;
using namespace weir::test;
using Catch::Contains;

namespace {

const std::string one_group = stream_toml("jobs") + probe_toml("jobs", "workers");

std::string schedule_toml(const std::string& name, const std::string& cron,
                          const std::string& more = {}) {
    return fmt::format("[[schedule]]\nname = '{}'\nstream = 'jobs'\ncron = '{}'\n{}\n", name, cron,
                       more);
}

std::vector<StoredMessage> messages_of(const Client& client, const std::string& name) {
    auto all = client.stream("jobs").messages({}, {.limit = 10'000});
    std::erase_if(all, [&](const StoredMessage& message) { return message.fields.key != name; });
    return all;
}

void wait_for_more(const Client& client, const std::string& name, std::size_t count) {
    const std::size_t wanted = messages_of(client, name).size() + count;
    REQUIRE(eventually([&] { return messages_of(client, name).size() >= wanted; }));
}

// Makes it as if the schedule had been declared earlier, with no runner up since.
ScheduleInfo backdate(const Client& client, const std::string& name, Duration by) {
    ScheduleInfo schedule = client.scheduler(name).get({});
    schedule.anchor -= by;
    schedule.next_at -= by;
    return client.session()->backend({}).schedules().put({}, schedule).value();
}

// For "@every 1s": none is missing, repeated or early.
void check_each_second_fired_once(const Client& client, const std::string& name) {
    Time expected = client.scheduler(name).get({}).anchor;
    for (const StoredMessage& message : messages_of(client, name)) {
        expected += 1s;
        REQUIRE(message.scheduled_at == expected);
        CHECK(message.produced_at >= expected);
    }
}

}  // namespace

TEST_CASE("a schedule's message has its name, payload, options and time") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database, one_group);
    const Client client(database.config());
    Process runner = weir.start();
    REQUIRE(
        eventually([&] { return weir.run({"consumer", "get", "jobs", "workers"}).status == 0; }));

    // The runner's own config doesn't have it.
    const ScheduleInfo declared =
        client.declare({}, ScheduleSpec{.name = "tick",
                                        .stream = "jobs",
                                        .cron = "@every 1s",
                                        .payload = "{ \"n\": 1 }",
                                        .concurrency = Concurrency::exclusive,
                                        .timeout = 7s});
    CHECK(weir.wait_for_ends(1).at(0).payload == "{ \"n\": 1 }");
    const StoredMessage message = messages_of(client, "tick").at(0);
    CHECK(message.fields.routing_key == "tick");
    CHECK(message.fields.compact);
    CHECK(message.fields.options ==
          MessageOptions{.timeout = 7s, .concurrency = Concurrency::exclusive});
    CHECK(message.scheduled_at == declared.anchor + 1s);
    CHECK(client.scheduler("tick").get({}).last_at >= message.scheduled_at);
    CHECK(runner.stop().status == 0);
}

TEST_CASE("five runners that start and die produce each occurrence once") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(
        database, stream_toml("jobs") + schedule_toml("tick", "@every 1s", "catch_up = 'all'"));
    const Client client(database.config());
    weir.ok({"apply"});
    std::vector<Process> runners;
    while (runners.size() < 5) {
        runners.push_back(weir.start());
    }
    std::mt19937 random(23);
    REQUIRE(eventually([&] {
        // One is killed and replaced at each look in the last moments before an occurrence.
        if (client.scheduler("tick").get({}).next_at - client.now({}) < 100ms) {
            runners[random() % runners.size()] = weir.start();
        }
        return messages_of(client, "tick").size() >= 4;
    }));
    check_each_second_fired_once(client, "tick");
}

TEST_CASE("after an outage, catch_up gives none, the latest or all, and skips are logged") {
    ON_BOTH_BACKENDS(database);
    std::string config = one_group;
    for (const std::string policy : {"none", "latest", "all"}) {
        config += schedule_toml(policy, "@every 1h", "catch_up = '" + policy + "'");
    }
    const Deployment weir(database, config);
    const Client client(database.config());
    weir.ok({"apply"});
    const Time first_missed = backdate(client, "none", 210min).next_at;
    const Time latest_missed = backdate(client, "latest", 210min).next_at + 2h;
    backdate(client, "all", 210min);
    weir.ok({"--drain"});
    REQUIRE(client.stream("jobs").get({}).head == 0);

    Process runner = weir.start();
    const LogLine none = runner.wait_for_code("SQL0280", 1);
    const LogLine latest = runner.wait_for_code("SQL0280", 2);
    CHECK(none["schedule"] + " " + none["skipped_count"] == "none 3");
    CHECK(none["first"] == format_time(first_missed));
    CHECK(latest["schedule"] + " " + latest["skipped_count"] == "latest 2");
    CHECK(weir.wait_for_ends(4).size() == 4);
    CHECK(messages_of(client, "none").empty());
    REQUIRE(messages_of(client, "latest").size() == 1);
    CHECK(messages_of(client, "latest")[0].scheduled_at == latest_missed);
    CHECK(messages_of(client, "all").size() == 3);
    CHECK(client.scheduler("none").get({}).next_at == first_missed + 3h);
}

TEST_CASE("declaring again keeps a schedule's place and suspension, and heeds its revision") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database, one_group + schedule_toml("tick", "@every 1h", "revision = 2"));
    const Client client(database.config());
    const Scheduler scheduler = client.scheduler("tick");
    weir.ok({"apply"});
    const ScheduleInfo late = backdate(client, "tick", 150min);
    CHECK_THAT(weir.ok({"apply"}).err, !Contains("SQL0062"));
    CHECK(scheduler.get({}).version == late.version);

    CHECK(weir.json({"scheduler", "suspend", "tick"})["suspended"] == Value(true));
    weir.configure(one_group + schedule_toml("tick", "@every 1h", "revision = 3\npayload = [1]") +
                   schedule_toml("other", "@every 1s"));
    Process runner = weir.start();
    CHECK(runner.wait_for_code("SQL0062")["changed"] == "payload");
    wait_for_more(client, "other", 1);
    CHECK(messages_of(client, "tick").empty());
    CHECK(scheduler.get({}).next_at == late.next_at);

    const Time before = client.now({});
    const MessageId id = scheduler.run({});
    CHECK(client.stream("jobs").message({}, id).message.scheduled_at >= before);
    CHECK(weir.json({"scheduler", "unsuspend", "tick"})["next_at"] ==
          Value(format_time(late.anchor + 3h)));

    weir.configure(one_group + schedule_toml("tick", "@daily", "revision = 2"));
    CHECK_THAT(weir.ok({"apply"}).err, Contains("SQL0209"));
    CHECK(scheduler.get({}).spec.cron == "@every 1h");
    weir.configure(one_group + schedule_toml("tick", "@every 2h", "revision = 3"));
    weir.ok({"apply"});
    CHECK(scheduler.get({}).next_at == late.anchor + 4h);
}

TEST_CASE("schedules that fail don't stop a thousand others that are due with them") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database, "[log]\nsuppress_window = '0s'\n" + stream_toml("jobs") +
                                        schedule_toml("refused", "@every 1h") +
                                        schedule_toml("zoneless", "@every 1h"));
    const Client client(database.config());
    weir.ok({"apply"});
    const std::string table = database.is_sqlite() ? "weir_schedule" : "weir.schedules";
    const std::string columns =
        "stream_id, version, suspended, anchor, next_at, cron, timezone, catch_up, revision, "
        "payload";
    backdate(client, "refused", 61min);
    backdate(client, "zoneless", 61min);
    database.sql(fmt::format(R"(
        WITH RECURSIVE each_of (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM each_of WHERE n < 1000)
        INSERT INTO {0} (name, {1}) SELECT 's' || n, {1} FROM each_of, {0} WHERE name = 'refused';
        UPDATE {0} SET timezone = 'Mars/Olympus' WHERE name = 'zoneless')",
                             table, columns));
    database.sql(database.is_sqlite() ? R"(
        CREATE UNIQUE INDEX jammed ON weir_schedule (last_at IS NULL AND name = 'refused')
        WHERE name IN ('refused', 'zoneless'))"
                                      : R"(
        CREATE FUNCTION jam() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''jammed''; END';
        CREATE TRIGGER jam BEFORE UPDATE ON weir.schedules
        FOR EACH ROW WHEN (OLD.name = 'refused') EXECUTE FUNCTION jam())");
    weir.configure("[log]\nsuppress_window = '0s'\n");

    Process runner = weir.start();
    CHECK_THAT(runner.wait_for_line("schedule=zoneless"), Contains("SQL0281") && Contains("Mars"));
    CHECK_THAT(runner.wait_for_line("schedule=refused"), Contains("SQL0281") && Contains("jammed"));
    REQUIRE(eventually([&] { return client.stream("jobs").get({}).head >= 1000; }));
    CHECK(client.stream("jobs").messages({}, {.limit = 2000}).size() == 1000);
    CHECK(messages_of(client, "refused").empty());
}

TEST_CASE("runners whose clocks are an hour off steal no lease, and retry and fire on time") {
    const TestDatabase database(Engine::postgres);
    const Deployment weir(
        database,
        stream_toml("jobs") + schedule_toml("tick", "@every 1s", "catch_up = 'all'") +
            stream_toml("work") +
            probe_toml("work", "workers",
                       "batch_limit = 1\npoll_interval = '20ms'\nmessage = {base_delay = '1s'}"));
    const Client client(database.config());
    weir.ok({"apply"});
    Process ahead = weir.start({}, with_faketime("FAKETIME", "+1h"));
    Process behind = weir.start({}, with_faketime("FAKETIME", "-1h"));
    REQUIRE(eventually([&] { return client.runners({}).size() == 2; }));
    const std::size_t count = 8;
    weir.produce("work", std::vector<std::string>(
                             count, R"({"probe":{"outcome":"retry","times":1,"sleep_ms":150}})"));
    weir.wait_for_ends(2 * count);

    std::map<MessageId, Time> failed_at;
    for (const LedgerLine& line : weir.ledger()) {
        const Time at = Time(Duration(line.at_us)) + (line.pid == ahead.pid() ? -1h : 1h);
        REQUIRE(std::chrono::abs(at - system_now()) < 30min);  // so each clock is off as was meant
        if (line.attempt == 1) {
            failed_at[line.message_id] = at;
        } else {
            CHECK(at - failed_at.at(line.message_id) >= 900ms);
        }
    }
    CHECK(weir.ledger().size() == 4 * count);
    CHECK_THAT(ahead.stop().err, !Contains("SQL0026") && !Contains("SQL0003"));
    wait_for_more(client, "tick", 1);
    CHECK_THAT(behind.stop().err, !Contains("SQL0026") && !Contains("SQL0003"));
    check_each_second_fired_once(client, "tick");
}

TEST_CASE("check refuses a bad schedule at its line, and `scheduler next` needs no config") {
    const TestDatabase database(Engine::sqlite);
    const Deployment weir(database, one_group + schedule_toml("tick", "0 24 * * *"));
    const Finished refused = weir.run({"check"});
    CHECK(refused.status == 2);
    CHECK_THAT(refused.err,
               Contains("weir.toml:") && Contains("hour field") && Contains("out of range"));
    weir.configure(one_group + schedule_toml("tick", "@daily", "timezone = 'Berlin'"));
    CHECK_THAT(weir.run({"check"}).err, Contains("timezone") && Contains("not a known time zone"));

    const TempFolder empty;
    const auto next = [&](Arguments arguments) {
        arguments.insert(arguments.begin(), {build_path("bin/runner"), "scheduler", "next"});
        return run(arguments, {.folder = empty.path()});
    };
    const Arguments spring{"30 2 * * *", "--timezone",           "America/New_York",
                           "--from",     "2025-03-09T00:00:00Z", "--count",
                           "2"};
    CHECK_THAT(next(spring).out, Contains("Sun 2025-03-09 03:00:00 EDT"));
    Arguments as_json = spring;
    as_json.emplace_back("--output=json");
    CHECK(parse_json(next(as_json).out) ==
          Value(Array{"2025-03-09T07:00:00Z", "2025-03-10T06:30:00Z"}));
    CHECK(parse_json(next({"@every 90s", "--output=json"}).out).get<Array>().size() == 5);
    const Arguments centuries{"@every 36500d", "--count=100000", "--output=json"};
    CHECK(to_text(parse_json(next(centuries).out).get<Array>().back()).starts_with("99"));
    CHECK(next({"0 0 30 2 *"}).status == 2);
    CHECK(next({"@daily", "--count", "0"}).status == 2);
}

}  // namespace schedule_firing_test
