// Many callers, each producing one message at a time.
#include <atomic>

#include "cases.hpp"
#include "link.hpp"
#include "yardsticks.hpp"

namespace weir::bench {
namespace {

constexpr std::size_t callers = 16;
constexpr int single_rounds = 21;
constexpr Duration round_length = 1s;

// A connection for each caller, on which it runs one statement with the payload.
class Callers {
  public:
    Callers(const test::TestDatabase& database, std::string sql) : sql_(std::move(sql)) {
        while (links_.size() < callers) {
            links_.emplace_back(database.url());
        }
    }

    double rate() {
        return rate_of(callers, scaled(round_length), [&](std::size_t caller) {
            links_[caller].run(sql_, {payload()});
            ++calls_;
        });
    }

    [[nodiscard]] std::size_t calls() const { return calls_; }

  private:
    std::string sql_;
    std::vector<Link> links_;
    std::atomic<std::size_t> calls_ = 0;
};

}  // namespace

void single_producers(Report& report) {
    const Rig rig(Engine::postgres);
    const auto queue = pgq(rig.database());
    Callers peer(rig.database(), "SELECT pgq.insert_event('jobs', 'job', $1)");
    Figure figure{on(Engine::postgres, "16 threads, one message a call"), "/s",
                  "PgQ on 16 connections", at_least(2)};

    // The most that callers who share one commit could reach.
    const auto table = bare_postgres_by(rig.database(), callers);
    Figure ceiling{figure.name, "/s", "a bare insert of 16 rows at a time"};

    std::atomic<std::size_t> produced = 0;
    for (int round = 0; round < single_rounds; ++round) {
        figure.theirs.push_back(peer.rate());
        figure.ours.push_back(rate_of(callers, scaled(round_length), [&](std::size_t /*caller*/) {
            rig.jobs().produce(payload());
            ++produced;
        }));
        const double commits =
            rate_of(1, scaled(round_length), [&](std::size_t /*caller*/) { table->produce(); });
        ceiling.theirs.push_back(commits * callers);
    }
    ceiling.ours = figure.ours;
    require(rig.head() == produced, "not every message was stored once");
    rig.drain();
    report.add(figure);
    report.add(ceiling);
}

void sql_producers(Report& report) {
    const Rig rig(Engine::postgres);
    const auto table = bare_postgres(rig.database());
    Callers plain(rig.database(), "INSERT INTO bare (payload) VALUES ($1)");
    Callers ours(rig.database(), "SELECT weir.produce('jobs', $1)");
    Figure figure{on(Engine::postgres, "16 connections calling `weir.produce`"), "/s",
                  "a plain INSERT", at_least(0.7)};

    // This runner only moves the messages into the log.
    const test::Deployment mover(rig.database(), test::stream_toml("jobs"));
    const test::Process runner = mover.start();
    for (int round = 0; round < single_rounds; ++round) {
        figure.theirs.push_back(plain.rate());
        figure.ours.push_back(ours.rate());
        require(test::eventually([&] { return rig.head() == ours.calls(); }, 1s),
                "the runner did not keep up with the outbox");
    }
    rig.drain();
    report.add(figure);
}

}  // namespace weir::bench
