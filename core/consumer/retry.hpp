#pragma once

#include <optional>

#include "base/retry.hpp"

namespace weir::consumer {

// When to send a call to the database again, and when its failures are worth a warning.
class Retry {
  public:
    [[nodiscard]] Instant not_before() const { return not_before_; }
    [[nodiscard]] bool failing() const { return not_before_ != Instant::min(); }

    void sent(Instant now) { round_began_ = round_began_.value_or(now); }

    // Returns whether the tries have now gone on for `quiet_retries`. That ends a round of them,
    // and the next begins after `pause_after_round`. `jitter` is from 0 to 1.
    bool failed(Instant now, double jitter, Duration pause_after_round = {}) {
        not_before_ = now + pause_.next(jitter);
        if (not_before_ < round_began_.value_or(now) + quiet_retries) {
            return false;
        }
        wait_until(now + pause_after_round);
        return true;
    }

    void wait_until(Instant time) {
        *this = {};
        not_before_ = time;
    }

  private:
    RetryPause pause_;
    std::optional<Instant> round_began_;
    Instant not_before_ = Instant::min();
};

}  // namespace weir::consumer
