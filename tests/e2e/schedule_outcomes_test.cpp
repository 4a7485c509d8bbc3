#include <future>

#include <fmt/core.h>

#include <weir/client.hpp>

#include "support/catch.hpp"
#include "support/deployment.hpp"

namespace schedule_outcomes_test {

using namespace std::chrono_literals;
using namespace weir;
using namespace weir::test;
using Catch::Contains;

namespace {

using Texts = std::vector<std::string>;

// A schedule that fires only when a test runs it.
std::string report(const std::string& more = {}, const std::string& stream = "jobs") {
    return fmt::format("[[schedule]]\nname = 'report'\nstream = '{}'\ncron = '@every 1000h'\n{}\n",
                       stream, more);
}

const std::string one_group = stream_toml("jobs") + probe_toml("jobs", "workers");

// Each row as "id group outcome", with ">id" if it names what superseded it.
Texts rows(const Deployment& weir, const std::string& limit = "20") {
    Texts texts;
    const Value listed = weir.json({"scheduler", "messages", "report", "--limit", limit});
    for (const Value& row : listed.get<Array>()) {
        const Value& by = row["superseded_by"];
        CHECK(by.is_null() == row["superseded_at"].is_null());
        texts.push_back(fmt::format("{} {} {}{}", to_text(row["message_id"]),
                                    to_text(row["consumer_group"]), to_text(row["outcome"]),
                                    by.is_null() ? "" : " >" + to_text(by)));
    }
    return texts;
}

// Each group as "group ran succeeded superseded failed".
Texts status(const Deployment& weir) {
    Texts texts;
    const Value listed = weir.json({"scheduler", "status", "report"});
    for (const Value& row : listed.get<Array>()) {
        texts.push_back(fmt::format("{} {} {} {} {}", to_text(row["consumer_group"]),
                                    to_text(row["ran_count"]), to_text(row["succeeded_count"]),
                                    to_text(row["superseded_count"]),
                                    to_text(row["failed_count"])));
    }
    return texts;
}

void fire(const Deployment& weir, int times = 1) {
    for (int i = 0; i < times; ++i) {
        weir.ok({"scheduler", "run", "report"});
    }
}

template <typename Call>
std::string code_of(const Call& call) {
    try {
        static_cast<void>(call());
    } catch (const Error& error) {
        return error.code().id;
    }
    return "no error";
}

}  // namespace

TEST_CASE("a message is pending, then superseded or succeeded, in each group") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database, stream_toml("jobs") + probe_toml("jobs", "b") +
                                        probe_toml("jobs", "a", "bindings = ['rep*']") +
                                        probe_toml("jobs", "c", "bindings = ['other']") + report());
    weir.ok({"apply"});
    CHECK(weir.ok({"scheduler", "messages", "report", "--output", "json"}).out == "[]\n");
    CHECK(status(weir) == Texts{"a 0 0 0 0", "b 0 0 0 0"});

    fire(weir, 3);
    CHECK(rows(weir) == Texts{"3 a pending", "3 b pending", "2 a superseded >3",
                              "2 b superseded >3", "1 a superseded >2", "1 b superseded >2"});
    const auto typed = Client(database.config()).scheduler("report").messages({}, 2);
    REQUIRE(typed.size() == 4);
    CHECK(typed[2].superseded_at == typed[0].produced_at);
    CHECK(typed[0].scheduled_at <= typed[0].produced_at);

    weir.ok({"--drain"});
    CHECK(weir.ends().size() == 2);
    CHECK(rows(weir, "1") == Texts{"3 a succeeded", "3 b succeeded"});
    fire(weir);
    CHECK(rows(weir, "2") == Texts{"4 a pending", "4 b pending", "3 a succeeded", "3 b succeeded"});
    CHECK(status(weir) == Texts{"a 1 1 2 0", "b 1 1 2 0"});
    CHECK_THAT(weir.ok({"scheduler", "status", "report"}).out, Contains("SUCCEEDED"));
}

TEST_CASE("a success outranks a failure, and a failure outranks being superseded") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database,
                          stream_toml("jobs") +
                              probe_toml("jobs", "patient", "message = {base_delay = '1ms'}") +
                              probe_toml("jobs", "strict", "message = {max_retries = 0}") +
                              report("payload = {probe = {outcome = 'retry', times = 1}}"));
    weir.ok({"apply"});
    fire(weir);
    weir.ok({"--drain"});
    CHECK(weir.ends("patient").size() == 2);
    CHECK(rows(weir) == Texts{"1 patient succeeded", "1 strict failed"});
    fire(weir);
    CHECK(rows(weir) ==
          Texts{"2 patient pending", "2 strict pending", "1 patient succeeded", "1 strict failed"});
    CHECK(status(weir) == Texts{"patient 1 1 0 0", "strict 1 0 0 1"});
}

TEST_CASE("an exclusive message is deferred while the last runs, and can be superseded there") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(
        database,
        stream_toml("jobs") +
            probe_toml("jobs", "workers", "parallelism = 2\nmessage = {timeout = '1h'}") +
            report("concurrency = 'exclusive'\npayload = {probe = {sleep_ms = 3000000}}"));
    weir.ok({"apply"});
    fire(weir);
    const Process runner = weir.start();
    REQUIRE(eventually([&] { return !weir.ledger().empty(); }));
    fire(weir);
    REQUIRE(eventually([&] { return rows(weir, "1") == Texts{"2 workers deferred"}; }));
    fire(weir);
    REQUIRE(eventually(
        [&] { return rows(weir, "2") == Texts{"3 workers deferred", "2 workers superseded >3"}; }));
    CHECK(weir.ledger().size() == 1);
}

TEST_CASE("the groups are those whose bindings match now") {
    ON_BOTH_BACKENDS(database);
    const auto bound_to = [](const std::string& binding) {
        return stream_toml("jobs") +
               probe_toml("jobs", "workers", "bindings = ['" + binding + "']") + report();
    };
    const Deployment weir(database, bound_to("report"));
    weir.ok({"apply"});
    fire(weir);
    weir.ok({"--drain"});

    weir.configure(bound_to("report-*"));
    weir.ok({"apply"});
    CHECK(weir.ok({"scheduler", "status", "report", "--output", "json"}).out == "[]\n");
    CHECK(rows(weir).empty());

    weir.configure(bound_to("*port"));
    weir.ok({"apply"});
    CHECK(rows(weir) == Texts{"1 workers succeeded"});
}

TEST_CASE("an application's message with the schedule's key supersedes, but is not listed") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database, one_group + report());
    weir.ok({"apply"});
    fire(weir);
    weir.ok({"produce", "jobs", "1", "--key", "report", "--routing-key", "report", "--compact",
             "--rank", "99"});
    CHECK(rows(weir) == Texts{"1 workers superseded"});

    fire(weir);
    CHECK(weir.json({"stream", "head", "jobs", "report"})["message_id"] == Value(3));
    CHECK(rows(weir) == Texts{"3 workers pending", "1 workers superseded >3"});
    CHECK(status(weir) == Texts{"workers 0 0 1 0"});
}

TEST_CASE("a schedule that is moved, or made anew, leaves its messages behind") {
    ON_BOTH_BACKENDS(database);
    const std::string streams = one_group + stream_toml("other") + probe_toml("other", "others");
    const Deployment weir(database, streams + report());
    weir.ok({"apply"});
    fire(weir, 2);

    weir.configure(streams + report("", "other"));
    CHECK(parse_log(weir.ok({"apply"}).err, "SQL0062").at(0)["changed"] == "stream");
    CHECK(status(weir) == Texts{"others 0 0 0 0"});
    fire(weir);
    CHECK(rows(weir) == Texts{"1 others pending"});

    weir.ok({"scheduler", "destroy", "report", "--yes"});
    CHECK(weir.ok({"scheduler", "list", "--output", "json"}).out == "[]\n");
    weir.ok({"apply"});
    CHECK(rows(weir).empty());
    CHECK(weir.json({"stream", "messages", "other"}).get<Array>().size() == 1);
}

TEST_CASE("messages that retention has removed are not counted") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database, one_group + report());
    weir.ok({"apply"});
    fire(weir);
    weir.ok({"--drain"});
    REQUIRE(status(weir) == Texts{"workers 1 1 0 0"});

    weir.configure("[upkeep]\ninterval = '20ms'\n" + stream_toml("jobs", "retention = '1ms'") +
                   probe_toml("jobs", "workers") + report());
    const Process runner = weir.start();
    REQUIRE(eventually([&] { return rows(weir).empty(); }));
    CHECK(status(weir) == Texts{"workers 0 0 0 0"});
}

TEST_CASE("the commands refuse what is absent or wrong, and list twenty by default") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database, stream_toml("jobs", "delivery_log_mode = 'off'") +
                                        probe_toml("jobs", "workers") + report());
    CHECK_THAT(weir.ok({"apply"}).err, Contains("SQL0058"));
    const Scheduler scheduler = Client(database.config()).scheduler("report");
    for (int i = 0; i < 21; ++i) {
        scheduler.run({});
    }
    CHECK(weir.json({"scheduler", "messages", "report"}).get<Array>().size() == 20);
    CHECK_THAT(weir.ok({"scheduler", "status", "report"}).err, Contains("SQL0058"));

    for (const char* verb :
         {"get", "status", "messages", "run", "suspend", "unsuspend", "destroy"}) {
        CAPTURE(verb);
        const Finished absent = weir.run({"scheduler", verb, "nothing", "--output", "json"});
        CHECK(absent.status == 1);
        CHECK(absent.out.empty());
        CHECK(parse_json(absent.err)["error"]["code"] == Value("SQL0013"));
        CHECK(weir.run({"scheduler", verb, ""}).status == 2);
    }
    CHECK(weir.run({"scheduler", "messages", "report", "--limit", "0"}).status == 2);
    CHECK(code_of([&] { return scheduler.messages({}, 0); }) == "SQL0201");
}

TEST_CASE("a stop or a deadline ends a read that would never finish") {
    ON_BOTH_BACKENDS(database);
    database.set("timeout", Duration(1h));
    const Deployment weir(database, one_group + report());
    weir.ok({"apply"});
    fire(weir);
    database.sql(database.is_sqlite() ? R"(
        ALTER TABLE weir_head RENAME TO hidden;
        CREATE VIEW weir_head AS
            WITH RECURSIVE endless (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM endless)
            SELECT -n AS stream_id, 'k' || n AS key, -n AS message_id FROM endless)"
                                      : R"(
        ALTER TABLE weir.deliveries RENAME TO hidden;
        CREATE VIEW weir.deliveries AS
            SELECT * FROM weir.hidden UNION ALL
            SELECT (h).* FROM (SELECT CASE WHEN pg_sleep(3600) IS NULL THEN NULL::weir.hidden END h OFFSET 0) s)");
    const Scheduler scheduler = Client(database.config()).scheduler("report");
    REQUIRE(scheduler.get({}).spec.name == "report");

    CHECK(code_of([&] { return scheduler.status(Context{}.within(300ms)); }) == "SQL0224");
    std::stop_source stop;
    auto read = std::async(std::launch::async, [&] {
        return code_of([&] { return scheduler.messages({stop.get_token()}, 20); });
    });
    CHECK(read.wait_for(300ms) == std::future_status::timeout);
    stop.request_stop();
    CHECK(read.get() == "SQL0207");
    if (!database.is_sqlite()) {
        CHECK(eventually([&] {
            return database.session().number(
                       "SELECT count(*) FROM pg_stat_activity WHERE datname = "
                       "current_database() AND wait_event = 'PgSleep'") == 0;
        }));
    }
    CHECK(scheduler.get({}).spec.name == "report");
}

}  // namespace schedule_outcomes_test
