// From the start of a produce to the start of its handler, at 100 messages a second.
#include <thread>

#include "cases.hpp"
#include "graphile.hpp"

namespace weir::bench {
namespace {

constexpr Duration gap = 10ms;
constexpr std::size_t turn_messages = 50;
constexpr Duration latency_round_length = 10s;
constexpr int latency_rounds = 11;  // a round's p99 rests on its ten slowest messages

// One system's part in a round.
struct Probe {
    std::function<void()> produce;
    std::vector<Instant> sent{};  // by id

    void take_turn() {
        Instant due = steady_now();
        for (std::size_t i = 0; i < turn_messages; ++i) {
            std::this_thread::sleep_until(due += gap);
            sent.push_back(steady_now());
            produce();
        }
    }

    [[nodiscard]] bool done() const {
        return gap * (std::ssize(sent) - std::int64_t{turn_messages}) >=
               scaled(latency_round_length);
    }

    // The first turn is left out: it opens connections, and warms up caches and compilers.
    [[nodiscard]] Samples milliseconds(const std::vector<Handled>& handled) const {
        Samples all;
        for (const auto& [first, last, at] : handled) {
            for (std::size_t id = std::max<std::size_t>(first, turn_messages + 1);
                 std::cmp_less_equal(id, last); ++id) {
                all.push_back(1000 * to_seconds(at - sent[id - 1]));
            }
        }
        return all;
    }
};

void add(const Samples& all, Samples& medians, Samples& tails) {
    medians.push_back(quantile(all, 0.5));
    tails.push_back(quantile(all, 0.99));
}

}  // namespace

void latency(Report& report) {
    const char* peer = "graphile-worker";
    Figure median{on(Engine::postgres, "produce to handler, p50"), "ms", peer, below(1)};
    Figure tail{on(Engine::postgres, "produce to handler, p99"), "ms", peer, below(1)};

    for (int round = 0; round < latency_rounds; ++round) {
        Graphile graphile;
        const Rig rig(Engine::postgres);
        test::Process worker = graphile.start();
        test::Process runner = rig.start();
        settle(rig.database());

        Probe theirs{[&] { graphile.produce(); }};
        Probe ours{[&] { rig.jobs().produce(payload()); }};
        while (!ours.done()) {
            theirs.take_turn();
            ours.take_turn();
        }

        const std::size_t count = ours.sent.size();
        add(theirs.milliseconds(graphile.finish(worker, count)), median.theirs, tail.theirs);
        add(ours.milliseconds(rig.finish(runner, count)), median.ours, tail.ours);
    }
    report.add(median);
    report.add(tail);
}

void sql_latency(Report& report) {
    Figure median{on(Engine::postgres, "`weir.produce` to handler, p50"), "ms"};
    Figure tail{on(Engine::postgres, "`weir.produce` to handler, p99"), "ms"};
    const Rig rig(Engine::postgres);
    Link link(rig.database().url());
    test::Process runner = rig.start();
    Probe sql{[&] { link.run("SELECT weir.produce('jobs', $1)", {payload()}); }};
    while (!sql.done()) {
        sql.take_turn();
    }
    add(sql.milliseconds(rig.finish(runner, sql.sent.size())), median.ours, tail.ours);
    report.add(median);
    report.add(tail);
}

}  // namespace weir::bench
