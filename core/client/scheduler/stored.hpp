// What declaring a schedule and using its handle have in common.
#pragma once

#include <weir/log.hpp>
#include <weir/schedules.hpp>
#include <weir/streams.hpp>

namespace weir {

// Logs SQL0058 if the stream can't record the schedule's outcomes.
void warn_if_unlogged(const Logger& logger, const ScheduleSpec& schedule, const StreamInfo& stream);

// Where a schedule goes on from `now`, with nothing filled in from the past.
[[nodiscard]] Time resume_at(const ScheduleInfo& schedule, Time now);

}  // namespace weir
