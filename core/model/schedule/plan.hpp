// Which occurrences of a due schedule are produced, and which are skipped. Pure functions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <weir/schedules.hpp>

namespace weir {

struct PlannedMessage {
    Time scheduled_at{};
    bool compacted = true;
    bool operator==(const PlannedMessage&) const = default;
};

struct Skipped {
    Time first{};
    Time last{};
    std::int64_t count = 0;  // stops at limits::skipped_counted_max
    bool operator==(const Skipped&) const = default;
};

struct Plan {
    std::vector<PlannedMessage> messages{};  // the oldest first
    std::optional<Skipped> skipped{};
    Time next_at{};
};

// Covers the occurrences from `schedule.next_at` to `now`. Those beyond `messages_max` stay due.
// The cost doesn't grow with how late the schedule is.
[[nodiscard]] Plan plan_firing(const ScheduleInfo& schedule, Time now, std::size_t messages_max);

}  // namespace weir
