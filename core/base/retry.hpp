#pragma once

#include <algorithm>

#include <weir/context.hpp>
#include <weir/error.hpp>

#include "base/random.hpp"

namespace weir {

// How long an error must last before it is worth a warning.
inline constexpr Duration quiet_retries = std::chrono::seconds(1);

// The waits between tries of a call to the database: doubling from 10 ms, with jitter.
class RetryPause {
  public:
    RetryPause() = default;
    explicit RetryPause(Duration longest) : longest_(longest) {}

    // `jitter` is from 0 to 1.
    [[nodiscard]] Duration next(double jitter = random_fraction()) {
        const Duration pause = std::exchange(next_, std::min(next_ * 2, longest_));
        return std::chrono::duration_cast<Duration>(pause * (0.5 + jitter / 2));
    }

  private:
    Duration longest_ = std::chrono::milliseconds(500);
    Duration next_ = std::chrono::milliseconds(10);
};

// Calls `call` until it returns. Throws its error if that is permanent, or once `patience` has
// ended.
template <typename Call>
auto retrying(const Context& patience, Call call) {
    for (RetryPause pause;;) {
        try {
            return call();
        } catch (const Error& error) {
            if (!error.transient() || !patience.sleep(pause.next())) {
                throw;
            }
        }
    }
}

}  // namespace weir
