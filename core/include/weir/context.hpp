#pragma once

#include <stop_token>

#include <weir/time.hpp>

namespace weir {

// Bounds a call. A stop request or a passed deadline interrupts the database's work too.
// With no deadline here, the backend's own `timeout` applies.
struct Context {
    std::stop_token stop{};
    Instant deadline = Instant::max();

    // This context, ending no later than `limit` from now.
    [[nodiscard]] Context within(Duration limit) const;

    [[nodiscard]] bool ended() const;

    // Throws codes::cancelled or codes::deadline_exceeded if the context has ended.
    void check() const;

    // Sleeps, and returns false as soon as the context ends.
    [[nodiscard]] bool sleep(Duration duration) const;
};

}  // namespace weir
