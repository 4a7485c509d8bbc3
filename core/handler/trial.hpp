// Trying a handler with no database.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "handler/handler_host.hpp"

namespace weir::host {

class Image;

// The first four are the handler's own results, in the order of Outcome.
enum class TrialOutcome : std::uint8_t { ok, retry, terminal, delay, unsettled, timeout, crash };

struct TrialEmit {
    std::string stream{};
    Message message{};
};

struct TrialResult {
    TrialOutcome outcome = TrialOutcome::unsettled;
    std::string error{};
    Duration delay{};
    Duration duration{};
    std::vector<TrialEmit> emits{};  // those that would be stored
};

// Runs a handler in a worker process, one message to a call. Its leases are always granted, its
// emits are collected, and the scheduler refuses.
class Trial {
  public:
    // `settings` are checked here. Throws Error, as `run` does if `create` fails.
    Trial(HandlerInfo handler, const Object& settings, Logger logger);

    [[nodiscard]] TrialResult run(const Message& message, MessageId id, std::int32_t attempt,
                                  Duration timeout);

  private:
    HandlerInfo info_;
    Object settings_;
    Logger logger_;
    std::shared_ptr<const Image> image_;
    std::unique_ptr<Handler> handler_;
};

}  // namespace weir::host

template <>
struct weir::Words<weir::host::TrialOutcome> {
    static constexpr std::array all{"ok",        "retry",   "terminal", "delay",
                                    "unsettled", "timeout", "crash"};
};
