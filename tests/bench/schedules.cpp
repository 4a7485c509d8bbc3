// Reading a schedule's outcomes, and firing many at once.
#include <algorithm>

#include <fmt/core.h>

#include "bench.hpp"
#include "support/eventually.hpp"

namespace weir::bench {
namespace {

// A stream in which a schedule's 20 messages lie spread among `unrelated` others.
class History {
  public:
    History(test::Engine engine, std::size_t unrelated)
        : database_(durable_database(engine)),
          weir_(database_,
                jobs_toml() + "[[schedule]]\nname = 'nightly'\nstream = 'jobs'\ncron = '@yearly'") {
        weir_.ok({"apply"});
        const Client client(database_.config());
        const std::vector<Message> others(unrelated / occurrences, {.payload = payload()});
        for (std::size_t i = 0; i < occurrences; ++i) {
            client.scheduler("nightly").run({});
            client.stream("jobs").produce({}, others);
        }
        weir_.ok({"--drain"});
    }

    [[nodiscard]] double milliseconds() const {
        Value rows;
        const double seconds =
            seconds_of([&] { rows = weir_.json({"scheduler", "messages", "nightly"}); });
        require(rows.get<Array>().size() == occurrences, "an occurrence is missing");
        return seconds * 1000;
    }

  private:
    static constexpr std::size_t occurrences = 20;

    test::TestDatabase database_;
    test::Deployment weir_;
};

}  // namespace

void schedule_history(test::Engine engine) {
    const History small(engine, 1000);
    const History large(engine, 1'000'000);
    Comparison result{fmt::format("{}: scheduler messages among a million", to_string(engine)),
                      "ms", "among a thousand"};
    for (int round = 0; round < 5 * rounds; ++round) {
        result.theirs.push_back(small.milliseconds());
        result.ours.push_back(large.milliseconds());
    }
    result.print();
}

void schedule_burst(test::Engine engine) {
    constexpr std::size_t count = 1000;
    const test::TestDatabase database = durable_database(engine);
    const test::Deployment weir(database, jobs_toml());
    weir.ok({"apply"});
    const Client client(database.config());
    for (std::size_t i = 0; i < count; ++i) {
        client.declare(
            {}, ScheduleSpec{.name = fmt::format("s{}", i), .stream = "jobs", .cron = "@yearly"});
    }
    test::Process runner = weir.start();
    runner.wait_for_line("consumer started");

    // Cron has nothing finer than a minute, so the stored times are moved to a moment just ahead.
    const Time due = client.now({}) + std::chrono::seconds(2);
    database.sql(fmt::format("UPDATE {} SET next_at = {}",
                             database.is_sqlite() ? "weir_schedule" : "weir.schedules",
                             due.time_since_epoch().count()));
    const Stream jobs = client.stream("jobs");
    require(test::eventually([&] { return std::cmp_equal(jobs.get({}).head, count); }),
            "not every schedule fired once");
    fmt::print("{}: 1,000 schedules due together were all in the log {} later\n", to_string(engine),
               format_duration(std::chrono::ceil<std::chrono::milliseconds>(client.now({}) - due)));
}

}  // namespace weir::bench
