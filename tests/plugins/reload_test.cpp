// SIGHUP.
#include <algorithm>
#include <fstream>
#include <set>

#include <fmt/core.h>

#include <weir/client.hpp>

#include "plugins/handlers.hpp"

namespace weir::test {
namespace {

using Catch::Contains;

void reload(Process& runner) {
    const auto count = [&] { return lines_saying(runner.err(), "config reloaded").size(); };
    const std::size_t before = count();
    runner.signal(SIGHUP);
    const bool reloaded = eventually([&] { return count() > before || !runner.running(); });
    INFO(runner.err());
    REQUIRE((reloaded && runner.running()));
}

std::string schedule_toml(const std::string& cron, const std::string& payload) {
    return "[[schedule]]\nname = 'tick'\nstream = 'jobs'\ncron = '" + cron +
           "'\npayload = " + payload + '\n';
}

TEST_CASE("added, removed and changed consumers take effect, with nothing lost or repeated") {
    ON_BOTH_BACKENDS(database);
    const std::string kept =
        stream_toml("jobs") + probe_toml("jobs", "kept", "isolation = 'process'");
    const Deployment weir(database,
                          kept + probe_toml("jobs", "changed") + probe_toml("jobs", "removed"));
    constexpr std::size_t count = 300;
    weir.ok({"apply"});
    weir.produce("jobs", std::vector<std::string>(count, R"({"probe":{"sleep_ms":3}})"));
    Process runner = weir.start();
    weir.wait_for_ends(5, "changed");

    const std::string next =
        kept + probe_toml("jobs", "added") +
        probe_toml("jobs", "changed", "isolation = 'process'\nparallelism = 2");
    weir.configure(next);
    reload(runner);
    const std::size_t before_removal = weir.ends("removed").size();
    weir.produce("jobs", {"1"});
    for (const char* group : {"kept", "added", "changed"}) {
        weir.wait_for_ends(count + 1, group);
    }
    CHECK(weir.ends("removed").size() == before_removal);
    CHECK(weir.ends("changed").front().pid == runner.pid());
    CHECK(weir.ends("changed").back().pid != runner.pid());
    CHECK(weir.ends("kept").front().pid == weir.ends("kept").back().pid);

    // A removed consumer's group is still there, and goes on from where it was.
    weir.configure(next + probe_toml("jobs", "removed"));
    reload(runner);
    weir.wait_for_ends(count + 1, "removed");
    CHECK(runner.stop().status == 0);
    for (const char* group : {"kept", "added", "changed", "removed"}) {
        INFO(group);
        const auto ends = weir.ends(group);
        std::set<MessageId> ids;
        for (const LedgerLine& line : ends) {
            ids.insert(line.message_id);
        }
        CHECK(ids.size() == count + 1);
        CHECK(std::ranges::count(ends, 1, &LedgerLine::attempt) == count + 1);
        CHECK(ends.size() == count + 1);
    }
}

TEST_CASE("added, changed and removed schedules take effect") {
    ON_BOTH_BACKENDS(database);
    const std::string base = stream_toml("jobs") + probe_toml("jobs", "g");
    const Deployment weir(database, base);
    weir.ok({"apply"});
    weir.produce("jobs", {"0"});
    Process runner = weir.start();
    weir.wait_for_ends(1);

    for (const std::string payload : {"1", "2"}) {
        weir.configure(base + schedule_toml("@every 1s", fmt::format("{{ n = {} }}", payload)));
        reload(runner);
        CHECK(eventually([&] { return weir.ends().back().payload == R"({"n":)" + payload + '}'; }));
    }

    const Scheduler tick = Client(database.config()).scheduler("tick");
    const auto suspended_with = [&](const std::string& schedule) {
        weir.configure(base + schedule);
        reload(runner);
        return tick.get({}).suspended;
    };
    CHECK(suspended_with(""));
    CHECK(tick.status({}).at(0).ran_count > 0);
    CHECK(!suspended_with(schedule_toml("@daily", "1")));

    // A reload never undoes what an operator has done.
    tick.suspend({});
    CHECK(suspended_with(""));
    CHECK(suspended_with(schedule_toml("@daily", "1")));
    CHECK(runner.stop().status == 0);
}

TEST_CASE("process workers pick up a replaced .so, with nothing lost or repeated") {
    ON_BOTH_BACKENDS(database);
    const bool in_place = GENERATE(true, false);
    const Deployment weir(database,
                          "[plugins]\ndirs = ['.']\n" + stream_toml("jobs") +
                              consumer_toml("g", "mine", "isolation = 'process'\nparallelism = 2"));
    const std::string path = weir.folder().write("mine.so", read_file(test_handler("twin_a")));
    weir.ok({"apply"});
    Process runner = weir.start();
    const auto handled = [&] { return lines_saying(runner.err(), "handled"); };
    weir.produce("jobs", numbers(10));
    runner.wait_for_line("twin_a");

    // Half of a copy is refused, and the old code goes on.
    const std::string next = read_file(test_handler("twin_b"));
    const auto replace = [&](const std::string& bytes) {
        if (in_place) {
            std::ofstream(path, std::ios::trunc) << bytes;
        } else {
            weir.folder().write("mine.so", bytes);
        }
    };
    replace(next.substr(0, next.size() / 2));
    runner.signal(SIGHUP);
    CHECK_THAT(runner.wait_for_code("SQL0212")["error"], Contains("cut short"));
    replace(next);
    weir.produce("jobs", numbers(10));
    REQUIRE(eventually([&] { return handled().size() == 20; }));
    CHECK(handled().back()["whose"] == "twin_a");

    weir.produce("jobs", numbers(500));
    reload(runner);
    weir.produce("jobs", numbers(10));
    REQUIRE(eventually([&] { return handled().size() >= 530; }));
    const Finished finished = runner.stop();
    CHECK(finished.status == 0);
    CHECK(parse_log(finished.err, "SQL0246").empty());
    std::map<std::int64_t, std::string> versions;
    for (const LogLine& line : handled()) {
        versions[std::stoll(line["id"])] = line["whose"];
    }
    CHECK(handled().size() == 530);
    CHECK(versions.size() == 530);
    CHECK(versions.rbegin()->second == "twin_b");
}

TEST_CASE("an invalid config is logged, and the old one keeps running") {
    ON_BOTH_BACKENDS(database);
    const std::string good = stream_toml("jobs") + probe_toml("jobs", "g");
    const Deployment weir(database, good);
    weir.ok({"apply"});
    weir.produce("jobs", {"0"});
    Process runner = weir.start();
    weir.wait_for_ends(1);

    std::size_t refusals = 0;
    for (const auto& [config, cause] : std::vector<std::pair<std::string, std::string>>{
             {"[[consumer", "weir.toml"},
             {good + "paralelism = 2", "paralelism"},
             {stream_toml("jobs") + consumer_toml("g", "absent"), "absent"},
             {stream_toml("jobs") + consumer_toml("g", test_handler("crashing_entry")), "status 3"},
             {stream_toml("jobs") + probe_toml("undeclared", "g"), "undeclared"}}) {
        weir.configure(config);
        runner.signal(SIGHUP);
        CHECK_THAT(runner.wait_for_code("SQL0212", ++refusals)["error"], Contains(cause));
        weir.configure(good);
        weir.produce("jobs", {"1"});
        weir.wait_for_ends(1 + refusals);
    }
    CHECK(runner.log("SQL0041").empty());
    CHECK(runner.stop().status == 0);
}

TEST_CASE("a change that needs a restart says so, and the rest takes effect") {
    TestDatabase database(Engine::sqlite);
    const std::string base = stream_toml("jobs") + consumer_toml("g", "./mine.so");
    const Deployment weir(database, base);
    weir.folder().write("mine.so", read_file(test_handler("twin_a")));
    weir.ok({"apply"});
    const Stream jobs = Client(database.config()).stream("jobs");
    jobs.produce("1");
    Process runner = weir.start();
    runner.wait_for_line("twin_a");
    reload(runner);
    CHECK(runner.log("SQL0292").empty());

    weir.folder().write("mine.so", read_file(test_handler("twin_b")));
    database.set("path", weir.folder().file("other.db"));
    weir.configure(base + probe_toml("jobs", "added"));
    reload(runner);
    CHECK(runner.wait_for_code("SQL0292", 1)["section"] == "database");
    CHECK_THAT(runner.wait_for_code("SQL0292", 2)["section"], Contains("mine.so"));

    jobs.produce("2");
    CHECK_THAT(runner.wait_for_line("id=2 whose"), Contains("twin_a"));
    weir.wait_for_ends(2, "added");
}

}  // namespace
}  // namespace weir::test
