// Which options a message runs with, and what each result makes of it. Pure.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <weir/config.hpp>

#include "handler/handler_host.hpp"
#include "model/lease_budget.hpp"

namespace weir::consumer {

// Message options with every value known.
struct Options {
    Duration timeout{};
    std::int32_t max_retries = 0;
    Duration base_delay{};
    double exponent = 0;
    Duration max_delay{};
    Concurrency concurrency = Concurrency::parallel;
    std::optional<Duration> delay{};  // that the message was produced with
};

// A group's stored config and one runner's tuning, as of one refresh.
class Policy {
  public:
    Policy(GroupConfig config, DeliveryLogMode log_mode, const ConsumerTuning& tuning,
           std::string config_stamp = {});

    [[nodiscard]] const std::string& config_stamp() const { return config_stamp_; }
    [[nodiscard]] const GroupConfig& config() const { return config_; }
    [[nodiscard]] const LeaseBudget& budget() const { return budget_; }

    // For a message with no options of its own.
    [[nodiscard]] const Options& defaults() const { return defaults_; }

    // A message's own options, within the group's bounds. What it leaves unset stays unset.
    [[nodiscard]] MessageOptions clamp(const MessageOptions& own) const;

    // Clamped options, with the rest taken from the group.
    [[nodiscard]] Options complete(const MessageOptions& clamped) const;

    [[nodiscard]] bool logs(DeliveryEvent event, bool scheduled = false) const;

  private:
    GroupConfig config_;
    DeliveryLogMode log_mode_;
    std::string config_stamp_;
    MessageOptions max_;
    MessageOptions group_options_;
    Options defaults_;
    LeaseBudget budget_;
};

// What a policy comes to for one message: none binds without a key, and a compacted one has no
// order.
[[nodiscard]] Concurrency effective_concurrency(Concurrency asked, const backend::NewRow& row);

// The wait after the `failures`th failure. `jitter` is from 0 to 1, for -10% to +10%.
[[nodiscard]] Duration backoff(const Options& options, std::int32_t failures, double jitter);

// Where a message stands in a group.
struct Standing {
    std::int32_t attempts = 0;
    std::int32_t failures = 0;
    bool suspect = false;
};

// What is to be recorded of a message.
struct Result {
    std::optional<ExceptionState> state{};  // of its exception row; unset if it is done
    std::optional<DeliveryEvent> event{};
    Standing standing{};
    std::string error{};
    Duration delay{};
    std::optional<Time> not_before{};
};

// After a run of the handler.
[[nodiscard]] Result after_run(const host::Verdict& verdict, Standing before,
                               const Options& options, double jitter);

// After its exception's lease ran out. Only a suspect ran alone, so only a suspect is charged. Any
// other message runs again, as a suspect if that has happened `too_often`.
[[nodiscard]] Result after_expiry(Standing before, bool too_often, const Options& options,
                                  double jitter);

}  // namespace weir::consumer
