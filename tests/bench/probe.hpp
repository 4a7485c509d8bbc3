// Timing messages from the start of a produce to the start of their handler, at 100 a second.
#pragma once

#include <thread>

#include "bench.hpp"
#include "checklist.hpp"
#include "report.hpp"

namespace weir::bench {

// One system's part in a round.
struct Probe {
    static constexpr Duration gap = 10ms;
    static constexpr std::size_t turn_messages = 50;
    static constexpr Duration round_length = 10s;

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
        return gap * (std::ssize(sent) - std::int64_t{turn_messages}) >= scaled(round_length);
    }

    // In milliseconds. The first turn is left out: it opens connections, and warms up caches and
    // compilers.
    void add_quantiles(const std::vector<Handled>& handled, Samples& medians,
                       Samples& tails) const {
        Samples all;
        for (const auto& [first, last, at] : handled) {
            for (std::size_t id = std::max<std::size_t>(first, turn_messages + 1);
                 std::cmp_less_equal(id, last); ++id) {
                all.push_back(1000 * to_seconds(at - sent[id - 1]));
            }
        }
        medians.push_back(quantile(all, 0.5));
        tails.push_back(quantile(all, 0.99));
    }
};

}  // namespace weir::bench
