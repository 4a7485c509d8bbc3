// Turns what the delivery log holds into a schedule's outcomes. Pure functions.
#pragma once

#include <span>
#include <vector>

#include <weir/backend/scheduling.hpp>
#include <weir/groups.hpp>

namespace weir {

[[nodiscard]] ScheduleMessageOutcome classify(const backend::Evidence& evidence);

// One summary for each group, in the order given.
[[nodiscard]] std::vector<ScheduleConsumerGroupSummary> summarize(
    std::span<const GroupInfo> groups, std::span<const backend::Tally> tallies);

// One row for each occurrence and group. `occurrences` are the newest first.
[[nodiscard]] std::vector<ScheduleMessageStatus> tabulate(
    std::span<const GroupInfo> groups, std::span<const backend::Occurrence> occurrences);

}  // namespace weir
