// What the benchmarks share. Each case measures Weir and a yardstick in turn, round after round,
// since only figures taken side by side can be compared.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <weir/client.hpp>

#include "support/deployment.hpp"
#include "support/postgres_server.hpp"

namespace weir::bench {

inline constexpr int rounds = 3;
inline constexpr std::size_t batch_size = 1000;
inline constexpr std::size_t range_size = 10'000;

// 256 bytes of JSON.
[[nodiscard]] const std::string& payload();

// An empty database with durable commits.
[[nodiscard]] test::TestDatabase durable_database(test::Engine engine);

// The stream "jobs", and its group "workers" on the `discard` handler, with these further lines.
[[nodiscard]] std::string jobs_toml(const std::string& consumer_lines = {});

// Produces `count` messages in batches. With `keys`, they take that many keys in turn.
void fill(const Stream& stream, std::size_t count, std::size_t keys = 0,
          const std::string& text = payload());

[[nodiscard]] double seconds_of(const std::function<void()>& work);

// Calls `step` in a loop on each of `threads` threads for `length`, and returns the calls a second.
// `step` is told its thread's number.
[[nodiscard]] double rate_of(std::size_t threads, Duration length,
                             const std::function<void(std::size_t)>& step);

// Ends the benchmark if a result is wrong.
void require(bool holds, const std::string& what);

// One line of the report.
struct Comparison {
    std::string name;
    std::string unit;
    std::string yardstick;
    std::vector<double> ours{};
    std::vector<double> theirs{};

    // Medians, with the spread of each, and their ratio.
    void print() const;
};

void throughput(test::Engine engine);
void single_producers();
void sql_producers();
void hard_drains(test::Engine engine);
void old_snapshot();
void schedule_history(test::Engine engine);
void schedule_burst(test::Engine engine);

}  // namespace weir::bench
