// What a long-running transaction elsewhere does to Weir.
#include <atomic>

#include "cases.hpp"
#include "link.hpp"

namespace weir::bench {
namespace {

// Small appends and the outbox together, which churns every table that a snapshot can bloat.
class Churn {
  public:
    Churn() {
        while (links_.size() < sql_callers) {
            links_.emplace_back(rig_.database().url());
        }
    }

    [[nodiscard]] const test::TestDatabase& database() const { return rig_.database(); }

    // Messages a second, until the runner has caught up.
    double run(Duration length) {
        const std::size_t before = produced_;
        const double seconds = seconds_of([&] {
            std::ignore = rate_of(2 * sql_callers, length, [&](std::size_t caller) {
                if (caller < sql_callers) {
                    links_[caller].run("SELECT weir.produce('jobs', $1)", {payload()});
                } else {
                    rig_.jobs().produce(payload());
                }
                ++produced_;
            });
            rig_.catch_up(produced_);
        });
        return static_cast<double>(produced_ - before) / seconds;
    }

    void finish() { rig_.finish(runner_, produced_); }

  private:
    static constexpr std::size_t sql_callers = 2;

    Rig rig_{Engine::postgres};
    test::Process runner_ = rig_.start();
    std::vector<Link> links_;
    std::atomic<std::size_t> produced_ = 0;
};

}  // namespace

void old_snapshot(Report& report) {
    Churn held;
    const test::SqlSession reader = held.database().session();
    reader.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM weir.groups");
    held.run(scaled(5min));

    // A new database stands for the start, so that both can be measured in the same minute.
    Churn fresh;
    fresh.run(1s);
    Figure figure{on(Engine::postgres, "mixed load after 5 minutes under an old snapshot"), "/s",
                  "a new database", at_least(0.8)};
    for (int round = 0; round < more_rounds; ++round) {
        figure.ours.push_back(held.run(3s));
        figure.theirs.push_back(fresh.run(3s));
    }
    held.finish();
    fresh.finish();
    report.add(figure);
}

}  // namespace weir::bench
