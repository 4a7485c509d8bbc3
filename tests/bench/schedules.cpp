// Reading a schedule's outcomes, and firing many at once.
#include <algorithm>

#include <fmt/core.h>

#include "cases.hpp"

namespace weir::bench {
namespace {

// A stream in which a schedule's 20 messages lie spread among `unrelated` others.
class History {
  public:
    History(Engine engine, std::size_t unrelated)
        : rig_(engine,
               {.consumer = "[[schedule]]\nname = 'nightly'\nstream = 'jobs'\ncron = '@yearly'"}) {
        const Client client(rig_.database().config());
        const std::vector<Message> others(unrelated / occurrences, {.payload = payload()});
        for (std::size_t i = 0; i < occurrences; ++i) {
            client.scheduler("nightly").run({});
            client.stream("jobs").produce({}, others);
        }
        rig_.weir().ok({"--drain"});
    }

    [[nodiscard]] double milliseconds() const {
        Value rows;
        const double seconds =
            seconds_of([&] { rows = rig_.weir().json({"scheduler", "messages", "nightly"}); });
        require(rows.get<Array>().size() == occurrences, "an occurrence is missing");
        return seconds * 1000;
    }

  private:
    static constexpr std::size_t occurrences = 20;

    Rig rig_;
};

}  // namespace

void schedule_history(Report& report, Engine engine) {
    const History small(engine, 1000);
    const History large(engine, 1'000'000);
    Figure result{on(engine, "`scheduler messages` among a million"), "ms", "among a thousand"};
    for (int round = 0; round < 5 * rounds; ++round) {
        result.theirs.push_back(small.milliseconds());
        result.ours.push_back(large.milliseconds());
    }
    report.add(result);
}

void schedule_burst(Report& report, Engine engine) {
    constexpr std::size_t count = 1000;
    const Rig rig(engine);
    const test::TestDatabase& database = rig.database();
    const Client client(database.config());
    for (std::size_t i = 0; i < count; ++i) {
        client.declare(
            {}, ScheduleSpec{.name = fmt::format("s{}", i), .stream = "jobs", .cron = "@yearly"});
    }
    test::Process runner = rig.start();

    // Cron has nothing finer than a minute, so the stored times are moved to a moment just ahead.
    const Time due = client.now({}) + std::chrono::seconds(2);
    database.sql(fmt::format("UPDATE {} SET next_at = {}",
                             database.is_sqlite() ? "weir_schedule" : "weir.schedules",
                             due.time_since_epoch().count()));
    require(test::eventually([&] { return rig.head() == count; }), "not every schedule fired once");
    const double milliseconds = 1000 * to_seconds(client.now({}) - due);
    rig.finish(runner, count);
    report.add({.name = on(engine, "firing 1,000 schedules that are due together"),
                .unit = "ms",
                .ours = {milliseconds}});
}

}  // namespace weir::bench
