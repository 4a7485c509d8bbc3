#include "consumer/policy.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include <weir/text.hpp>

#include "model/message/options.hpp"

namespace weir::consumer {
namespace {

MessageOptions overlay(MessageOptions top, const MessageOptions& bottom) {
    for_each_option([&](const char* /*name*/, auto option) {
        if (!(top.*option)) {
            top.*option = bottom.*option;
        }
    });
    return top;
}

// A message can be delayed for ever, so its count of runs stops rather than overflows.
std::int32_t one_more(std::int32_t count) {
    return count < std::numeric_limits<std::int32_t>::max() - 1 ? count + 1 : count;
}

bool too_many_failures(const Standing& standing, const Options& options) {
    if (!options.retry_for) {
        return standing.failures > options.max_retries;
    }
    return standing.lost_leases > options.max_retries ||
           (options.retries_cap && standing.failures > *options.retries_cap);
}

// Spends a retry, or kills the message if it has none left. The last wait is cut short, so that a
// message has a run as its time ends.
void charge(Result& result, const Options& options, double jitter, Time now) {
    Standing& standing = result.standing;
    standing.failures = one_more(standing.failures);
    Duration time_left = Duration::max();
    if (const auto limit = options.retry_for ? options.retry_for : options.retry_for_cap) {
        // A first failure in the future was recorded while the clock was ahead.
        standing.failing_since = std::min(standing.failing_since.value_or(now), now);
        time_left = *limit - (now - *standing.failing_since);
    }
    if (time_left <= Duration::zero() || too_many_failures(standing, options)) {
        result.state = ExceptionState::dead;
        return;
    }
    result.state = ExceptionState::ready;
    result.delay = std::min(backoff(options, standing.failures, jitter), time_left);
}

}  // namespace

Policy::Policy(GroupConfig config, DeliveryLogMode log_mode, const ConsumerTuning& tuning,
               std::string config_stamp)
    : config_(std::move(config)),
      log_mode_(log_mode),
      config_stamp_(std::move(config_stamp)),
      max_(config_.message_max) {
    group_options_ = clamp(overlay(config_.message, default_options));
    // The lease depends on the longest timeout, so there always is one.
    max_.timeout = max_.timeout.value_or(*group_options_.timeout);
    defaults_ = complete({});
    budget_ = {.timeout_max = *max_.timeout,
               .timeout_grace = tuning.timeout_grace,
               .queue_margin = tuning.queue_margin,
               .record_margin = tuning.record_margin};
}

MessageOptions Policy::clamp(const MessageOptions& own) const {
    MessageOptions clamped = own;
    for_each_option([&](const char* /*name*/, auto option) {
        if (auto& value = clamped.*option) {
            value = std::max(*value, (config_.message_min.*option).value_or(*value));
            value = std::min(*value, (max_.*option).value_or(*value));
        }
    });
    clamped.concurrency = own.concurrency;
    return clamped;
}

Options Policy::complete(const MessageOptions& clamped) const {
    const MessageOptions all = overlay(clamped, group_options_);
    return {.timeout = *all.timeout,
            .max_retries = *all.max_retries,
            .base_delay = *all.base_delay,
            .exponent = *all.exponent,
            .max_delay = *all.max_delay,
            .concurrency = *all.concurrency,
            // A message's own max_retries beats its group's retry_for.
            .retry_for = clamped.max_retries ? clamped.retry_for : all.retry_for,
            .retries_cap = max_.max_retries,
            .retry_for_cap = max_.retry_for};
}

bool Policy::logs(DeliveryEvent event, bool scheduled) const {
    return log_mode_ == DeliveryLogMode::all || (log_mode_ == DeliveryLogMode::failures &&
                                                 (event != DeliveryEvent::success || scheduled));
}

Duration backoff(const Options& options, std::int32_t failures, double jitter) {
    if (options.base_delay == Duration::zero()) {
        return {};  // and not 0 times infinity
    }
    const auto wait =
        options.base_delay * std::pow(options.exponent, failures - 1) * (0.9 + 0.2 * jitter);
    return wait < options.max_delay ? std::chrono::round<Duration>(wait) : options.max_delay;
}

Standing standing_of(const backend::ClaimedException& row) {
    return {.attempts = row.attempts,
            .failures = row.failures,
            .suspect = row.suspect,
            .failing_since = row.failing_since,
            .lost_leases = row.lost_leases};
}

void renew_retries(Standing& standing) {
    standing.failures = standing.lost_leases = 0;
    standing.failing_since.reset();
}

Result after_run(const host::Verdict& verdict, Standing before, const Options& options,
                 double jitter, Time now, backend::Trial trial) {
    Result result{.standing = before, .outcome = verdict.outcome, .scope = verdict.scope};
    result.standing.attempts = one_more(before.attempts);
    result.standing.suspect = false;
    switch (verdict.outcome) {
        case host::Outcome::ok:
            result.event = DeliveryEvent::success;
            return result;
        case host::Outcome::delay:
            result.event = DeliveryEvent::delayed;
            result.state = ExceptionState::ready;
            result.delay = std::clamp<Duration>(verdict.delay, {}, limits::duration_max);
            break;
        case host::Outcome::wait:
            result.event = DeliveryEvent::delayed;
            result.state = ExceptionState::waiting;
            break;
        case host::Outcome::retry:
            result.event = DeliveryEvent::failure;
            result.state = ExceptionState::ready;
            if (trial != backend::Trial::free) {
                charge(result, options, jitter, now);
            }
            break;
        case host::Outcome::terminal:
            result.event = DeliveryEvent::failure;
            result.state = ExceptionState::dead;
            result.standing.failures = one_more(before.failures);
            break;
    }
    result.error = to_storable_text(verdict.error, limits::error_text_bytes_max);
    if (result.error.empty() && result.event == DeliveryEvent::failure) {
        result.error = "the handler failed, and gave no reason";
    }
    return result;
}

Result after_expiry(Standing before, bool too_often, const Options& options, double jitter,
                    Time now) {
    Result result{.state = ExceptionState::ready, .standing = before};
    result.standing.suspect = before.suspect || too_often;
    if (before.suspect) {
        result.standing.attempts = one_more(before.attempts);
        if (options.retry_for) {
            result.standing.lost_leases = one_more(before.lost_leases);
        }
        charge(result, options, jitter, now);
        result.event =
            result.state == ExceptionState::dead ? DeliveryEvent::killed : DeliveryEvent::expired;
        result.error =
            "the lease ran out while this message ran alone: it may crash the runner or worker";
    }
    return result;
}

}  // namespace weir::consumer
