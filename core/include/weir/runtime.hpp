// A running config: its consumers, and the services that every runner takes part in.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include <weir/client.hpp>
#include <weir/consumer_stats.hpp>

namespace weir {

enum class RunMode : std::uint8_t {
    serve,  // until it is stopped
    drain,  // fires no schedules, and ends once its groups have nothing left to do
};

struct LoadedConsumer;
class WorkLedger;

// Makes glibc's malloc keep a few megabytes of freed memory, for the whole process. A drain
// allocates and frees that much for each claim. By default malloc gives it back to the kernel every
// time, and faulting it in again slows the drain.
void keep_freed_memory();

class Runtime {
  public:
    // Loads the plugins and applies the config. Throws if either fails, but first waits for a
    // database that is down, for as long as `wait` in [database] says.
    Runtime(const Config& config, const Logger& logger, RunMode mode = RunMode::serve);

    // For a caller that applies the config itself, before `run`. The lambdas are those of
    // weir::App.
    Runtime(const Config& config, const Client& client, RunMode mode,
            const std::vector<LoadedConsumer>& lambdas);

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

    // Has `hear` called soon after any process appends to a stream, with zero for any stream. It is
    // a hint, and must not block. It replaces the last, which is then not called again.
    void on_append(std::function<void(StreamId)> hear) const;

    // Whether this runner holds the upkeep lease, which one live runner does.
    [[nodiscard]] bool leads() const;

    // Why this runner can't do its work now, if it can't: it is starting or stopping, a consumer
    // has no handler that runs, or its presence can't be written. Asks the database nothing.
    [[nodiscard]] std::optional<Error> fault() const;

    // For Weir's own use.
    [[nodiscard]] WorkLedger& work_ledger() const;

  private:
    class State;
    std::unique_ptr<State> state_;
};

}  // namespace weir
