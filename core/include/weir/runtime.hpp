// A running config: its consumers, and the services that every runner takes part in.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include <weir/client.hpp>

namespace weir {

// What one run of a consumer has done. The stop summary, SQL0041, gives the same counts.
struct ConsumerCounts {
    std::uint64_t claimed = 0;
    std::uint64_t success = 0;
    std::uint64_t superseded = 0;
    std::uint64_t ready = 0;
    std::uint64_t deferred = 0;
    std::uint64_t dead = 0;
    std::uint64_t reclaimed = 0;
    std::uint64_t quarantined = 0;
    std::uint64_t abandoned = 0;
    std::uint64_t lease_lost = 0;
};

struct DurationHistogram {
    static constexpr std::array<Duration, 12> bounds{
        Duration(100),       Duration(1'000),      Duration(5'000),      Duration(10'000),
        Duration(50'000),    Duration(100'000),    Duration(500'000),    Duration(1'000'000),
        Duration(5'000'000), Duration(30'000'000), Duration(60'000'000), Duration(600'000'000)};

    // How many fell in each bucket alone. The last is for those above every bound.
    std::array<std::uint64_t, bounds.size() + 1> counts{};
    std::chrono::nanoseconds sum{};

    void add(std::chrono::nanoseconds duration);
};

struct ConsumerStats {
    std::string stream{};
    std::string group{};
    ConsumerCounts counts{};
    DurationHistogram handler_durations{};
};

enum class RunMode : std::uint8_t {
    serve,  // until it is stopped
    drain,  // fires no schedules, and ends once its groups have nothing left to do
};

class Runtime {
  public:
    // Loads the plugins and applies the config. Throws if either fails.
    Runtime(const Config& config, const Logger& logger, RunMode mode = RunMode::serve);
    ~Runtime();
    Runtime(const Runtime&) = delete;
    Runtime& operator=(const Runtime&) = delete;

    // Consumes until `stop`, or until drained. Then it lets running handlers finish, records them
    // and hands the rest back. An abandoned handler's thread may outlive it. Call it once.
    // Throws codes::tables_too_new, after the same stop, if a later release finishes a migration.
    void run(const std::stop_token& stop);

    // The rest may be called from any thread, during `run`.

    // Makes the consumers and schedules those of `config`. If it throws, the old ones keep running.
    void reload(const Config& config);

    [[nodiscard]] const Client& client() const;
    [[nodiscard]] std::vector<ConsumerStats> consumer_stats() const;

    // Whether this runner holds the upkeep lease, which one live runner does.
    [[nodiscard]] bool leads() const;

  private:
    class State;
    std::unique_ptr<State> state_;
};

}  // namespace weir
