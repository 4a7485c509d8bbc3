// From the start of a produce to the start of its handler, at 100 messages a second.
#include <thread>

#include "cases.hpp"
#include "graphile.hpp"

namespace weir::bench {
namespace {

constexpr Duration gap = 10ms;
constexpr std::size_t turn_messages = 100;
constexpr Duration latency_round_length = 10s;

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

}  // namespace

void latency(Report& report) {
    const auto name = [](const char* what) { return on(Engine::postgres, what); };
    Figure median{name("produce to handler, p50"), "ms", "graphile-worker", below(1)};
    Figure tail{name("produce to handler, p99"), "ms", "graphile-worker", below(1)};
    Figure sql_median{name("`weir.produce` to handler, p50"), "ms"};
    Figure sql_tail{name("`weir.produce` to handler, p99"), "ms"};

    for (int round = 0; round < rounds; ++round) {
        Graphile graphile;
        const Rig rig(Engine::postgres);
        const Rig sql_rig(Engine::postgres);
        Link link(sql_rig.database().url());
        test::Process worker = graphile.start();
        test::Process runner = rig.start();
        test::Process sql_runner = sql_rig.start();
        settle(rig.database());

        Probe theirs{[&] { graphile.produce(); }};
        Probe ours{[&] { rig.jobs().produce(payload()); }};
        Probe sql{[&] { link.run("SELECT weir.produce('jobs', $1)", {payload()}); }};
        while (gap * (std::ssize(ours.sent) - std::int64_t{turn_messages}) <
               scaled(latency_round_length)) {
            theirs.take_turn();
            ours.take_turn();
            sql.take_turn();
        }

        const auto add = [](const Samples& all, Samples& medians, Samples& tails) {
            medians.push_back(quantile(all, 0.5));
            tails.push_back(quantile(all, 0.99));
        };
        const std::size_t count = ours.sent.size();
        add(theirs.milliseconds(graphile.finish(worker, count)), median.theirs, tail.theirs);
        add(ours.milliseconds(rig.finish(runner, count)), median.ours, tail.ours);
        add(sql.milliseconds(sql_rig.finish(sql_runner, count)), sql_median.ours, sql_tail.ours);
    }
    for (const Figure& figure : {median, tail, sql_median, sql_tail}) {
        report.add(figure);
    }
}

}  // namespace weir::bench
