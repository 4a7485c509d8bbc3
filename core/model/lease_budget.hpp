#pragma once

#include <algorithm>

#include <weir/time.hpp>

namespace weir {

// The parts of a lease, and the rules that follow from them. Pure.
struct LeaseBudget {
    Duration timeout_max{};
    Duration timeout_grace{};
    Duration queue_margin{};
    Duration record_margin{};

    [[nodiscard]] Duration lease() const {
        return timeout_max + timeout_grace + queue_margin + record_margin;
    }

    [[nodiscard]] Duration renewal_interval() const { return queue_margin / 3; }

    // The latest that a handler may be asked to stop, so that its result is recorded under the
    // lease.
    [[nodiscard]] Instant last_deadline(Instant lease_end) const {
        return lease_end - timeout_grace - record_margin;
    }

    // The start rule: the timeout, the grace and the record margin fit in what is left.
    [[nodiscard]] bool may_start(Instant now, Duration timeout, Instant lease_end) const {
        return now + timeout <= last_deadline(lease_end);
    }

    [[nodiscard]] Instant deadline_after_heartbeat(Instant now, Duration timeout,
                                                   Instant lease_end) const {
        return std::min(now + timeout, last_deadline(lease_end));
    }
};

}  // namespace weir
