#include "runtime/alerts/rules.hpp"
#include "support/catch.hpp"

using namespace std::chrono_literals;
using namespace weir;

namespace {

// A deployment with one healthy group, which applies each evaluation's changes as the leader does.
struct Watched {
    std::string after(Duration passed) {
        overview.now += passed;
        const AlertChanges changes = rules.evaluate(overview, config);
        overview.alerts = changes.firing;
        std::string text;
        for (const Alert& alert : changes.started) {
            text += "+" + std::string(to_string(alert.subject.kind));
        }
        for (const Alert& alert : changes.resolved) {
            text += "-" + std::string(to_string(alert.subject.kind));
        }
        return text;
    }

    GroupStatus& status() { return overview.groups.at(0); }

    AlertsConfig config;
    AlertRules rules;
    Overview overview{
        .groups = {{.group = {.id = GroupId{1}, .stream = "jobs", .name = "workers"}}},
        .runners = {{.groups = {GroupId{1}}}}};
};

}  // namespace

TEST_CASE_METHOD(Watched, "an alert starts once above its threshold, and zero turns it off") {
    status().backlog_age = 5min;
    CHECK(after(5s).empty());
    status().backlog_age = 6min;
    CHECK(after(5s) == "+backlog_ageing");
    const Alert started = overview.alerts.at(0);
    status().backlog_age = 7min;
    CHECK(after(5s).empty());
    CHECK(overview.alerts.at(0) == started);
    config.backlog_age = 0s;
    CHECK(after(5s) == "-backlog_ageing");
}

TEST_CASE_METHOD(Watched, "dead letters alert while there are enough, and one is new") {
    config.dead_letters = 2;
    status().exceptions.dead = 1;
    status().last_dead_at = overview.now;
    CHECK(after(5s).empty());
    status().exceptions.dead = 2;
    CHECK(after(5s) == "+dead_letters");
    CHECK(after(1h) == "-dead_letters");

    status().group.stream = alerts_stream;
    status().last_dead_at = overview.now;
    CHECK(after(5s).empty());
}

TEST_CASE_METHOD(Watched, "a group must be without a runner for the whole time") {
    const auto runners = std::exchange(overview.runners, {});
    CHECK(after(5s).empty());
    CHECK(after(119s).empty());
    overview.runners = runners;
    CHECK(after(5s).empty());
    overview.runners.clear();
    CHECK(after(5s).empty());
    CHECK(after(2min) == "+no_live_runner");

    rules = {};  // as in a new leader
    CHECK(after(5s).empty());
    status().group.paused = true;
    CHECK(after(5s) == "-no_live_runner");
}

TEST_CASE_METHOD(Watched, "a suspended schedule is not overdue, nor a destroyed group behind") {
    overview.schedules = {{.next_at = overview.now}};
    status().backlog_age = 1h;
    CHECK(after(61s) == "+backlog_ageing+schedule_overdue");
    overview.schedules[0].suspended = true;
    overview.groups.clear();
    CHECK(after(5s) == "-backlog_ageing-schedule_overdue");
}
