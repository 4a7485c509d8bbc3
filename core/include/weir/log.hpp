// The log-code service, which the core, backends and handlers share.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/code.hpp>
#include <weir/error.hpp>
#include <weir/value.hpp>

namespace weir {

enum class LogFormat : std::uint8_t { logfmt, json };

struct LogConfig {
    Level level = Level::info;
    LogFormat format = LogFormat::logfmt;
    Duration suppress_window = std::chrono::minutes(1);  // zero turns suppression off
    bool operator==(const LogConfig&) const = default;
};

struct CodeCount {
    const Code* code = nullptr;
    std::uint64_t count = 0;
};

// A handle on a log, with bound context. Cheap to copy, and safe to share between threads.
class Logger {
  public:
    using Output = std::function<void(std::string_view line)>;
    using Clock = std::function<Time()>;

    // Starts a log. Lines go to stderr unless there is an `output`, which gets them one at a time.
    explicit Logger(const LogConfig& config = {}, Output output = {}, Clock clock = system_now);

    // The same log, with one more field on every line.
    [[nodiscard]] Logger with(std::string name, Value value) const;

    // The same log and context, but suppressing repeats on its own, as a consumer instance does.
    [[nodiscard]] Logger new_instance() const;

    // The same instance, but with its own memory of the records that precede an ERROR.
    [[nodiscard]] Logger new_operation() const;

    // Logs a coded event. `values` are those of the code's fields, in their order.
    void event(const Code& code, Array values = {}) const;

    // Logs an error under its own code, in the field `error`.
    void failure(const Error& error) const;

    // Only these two levels go without a code.
    void info(std::string_view message, Object fields = {}) const;
    void debug(std::string_view message, Object fields = {}) const;

    // Both apply to the whole log. The counts include suppressed events.
    void configure(const LogConfig& config) const;
    [[nodiscard]] std::vector<CodeCount> counts() const;

  private:
    struct Sink;
    struct Instance;
    struct Operation;

    void write(Level level, std::string_view message, const Code* code, Object fields) const;

    std::shared_ptr<Sink> sink_;
    std::shared_ptr<Instance> instance_;
    std::shared_ptr<Operation> operation_;
    std::shared_ptr<const Object> context_;
};

}  // namespace weir
