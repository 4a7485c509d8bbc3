// Durations and times, and the one way each is written.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace weir {

using Duration = std::chrono::microseconds;

// A moment on the calendar. Every stored time is read from the database's clock.
using Time = std::chrono::sys_time<Duration>;

// A moment on this process's steady clock, for deadlines.
using Instant = std::chrono::steady_clock::time_point;

// Reads "250ms", "1.5s", "1h30m" or "7d". The units are us, ms, s, m, h and d. Returns nothing for
// other text, for a negative duration, and for one over limits::duration_max.
[[nodiscard]] std::optional<Duration> parse_duration(std::string_view text);
[[nodiscard]] std::string format_duration(Duration duration);

// Reads an RFC 3339 time. The offset is required.
[[nodiscard]] std::optional<Time> parse_time(std::string_view text);

// Writes RFC 3339 in UTC, with a fraction of a second only where there is one.
[[nodiscard]] std::string format_time(Time time);

[[nodiscard]] inline Instant steady_now() { return std::chrono::steady_clock::now(); }

[[nodiscard]] inline Time system_now() {
    return std::chrono::floor<Duration>(std::chrono::system_clock::now());
}

[[nodiscard]] inline Duration between(Instant from, Instant to) {
    return std::chrono::duration_cast<Duration>(to - from);
}

}  // namespace weir
