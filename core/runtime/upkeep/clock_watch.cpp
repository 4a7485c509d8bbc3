#include "runtime/upkeep/clock_watch.hpp"

#include <weir/cron.hpp>
#include <weir/limits.hpp>

#include "runtime/upkeep/background_task.hpp"

namespace weir {
namespace {

// A write that read the clock before it went back may commit a little after.
constexpr Duration late_write_patience = std::chrono::seconds(5);

const Code& clock_went_back = declare_code({
    .id = "SQL0293",
    .level = Level::warn,
    .message = "the database's clock has gone back -- waits that began meanwhile were shortened",
    .fields = {"wait_count", "schedule_count"},
    .meaning =
        "Leases, retries, delays or schedules had been set while the clock was over a minute "
        "ahead of where it is now. Each now has its own length left at most. An occurrence "
        "that fired early fires again at its time.",
    .fix = "Find why the clock of the database's machine jumped.",
});

// The schedule as it should be, if it was declared or last fired while the clock was ahead.
std::optional<ScheduleInfo> brought_forward(ScheduleInfo schedule, Time now) {
    const Time ahead = now + limits::clock_slack;
    if (schedule.next_at <= ahead) {
        return std::nullopt;
    }
    try {
        const Cron cron(schedule.spec.cron, schedule.spec.timezone);
        if (schedule.anchor > ahead) {
            schedule.anchor = now;
        } else if (schedule.next_at <= cron.next(ahead, schedule.anchor)) {
            return std::nullopt;
        }
        schedule.next_at = cron.next(now, schedule.anchor);
        return schedule;
    } catch (const Error&) {
        return std::nullopt;  // its zone is unknown here, which the scheduler reports
    }
}

}  // namespace

void ClockWatch::look(const Context& context) {
    // After a failure nothing is known of the time since, so the next look is like the first.
    const std::optional<Duration> before = std::exchange(offset_, std::nullopt);
    attempt_task(context, logger_, "clock", [&] {
        const Duration offset =
            backend_.database().now(context).time_since_epoch() - between(Instant(), steady_now());
        const bool went_back = before && offset < *before - limits::clock_slack / 2;
        if (!before || went_back || steady_now() >= correct_again_at_) {
            correct(context);
            correct_again_at_ = went_back ? steady_now() + late_write_patience : Instant::max();
        }
        offset_ = offset;
    });
}

void ClockWatch::correct(const Context& context) {
    std::size_t waits = 0;
    for (std::size_t moved = limits::repair_step_rows_max; moved >= limits::repair_step_rows_max;) {
        moved = backend_.upkeep().shorten_waits(context, limits::repair_step_rows_max);
        waits += moved;
    }
    std::size_t schedules = 0;
    const std::vector<ScheduleInfo> stored = backend_.schedules().list(context);
    const Time now = backend_.database().now(context);
    for (const ScheduleInfo& schedule : stored) {
        // A put fails only if another writer has changed the schedule by the clock as it is now.
        const std::optional<ScheduleInfo> corrected = brought_forward(schedule, now);
        schedules += corrected && backend_.schedules().put(context, *corrected) ? 1 : 0;
    }
    if (waits + schedules > 0) {
        logger_.new_instance().event(clock_went_back, {waits, schedules});
    }
}

}  // namespace weir
