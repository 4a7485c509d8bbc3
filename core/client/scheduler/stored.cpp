#include "client/scheduler/stored.hpp"

#include <algorithm>

#include <weir/cron.hpp>
#include <weir/limits.hpp>

#include "client/scheduler/codes.hpp"

namespace weir {

void warn_if_unlogged(const Logger& logger, const ScheduleSpec& schedule,
                      const StreamInfo& stream) {
    if (stream.spec.delivery_log_mode == DeliveryLogMode::off) {
        logger.event(codes::schedule_unlogged, {schedule.name, stream.spec.name});
    }
}

Time resume_at(const ScheduleInfo& schedule, Time now) {
    // If the database's clock has been set back a little, what has fired must not fire again.
    const Time last = schedule.last_at.value_or(now);
    const Time after = last > now + limits::clock_slack ? now : std::max(now, last);
    return Cron(schedule.spec.cron, schedule.spec.timezone).next(after, schedule.anchor);
}

}  // namespace weir
