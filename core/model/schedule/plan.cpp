#include "model/schedule/plan.hpp"

#include <algorithm>

#include <weir/cron.hpp>
#include <weir/limits.hpp>

namespace weir {
namespace {

constexpr Duration tick{1};

// The occurrences of one schedule that are yet to be fired or skipped.
class Pending {
  public:
    explicit Pending(const ScheduleInfo& schedule)
        : cron_(schedule.spec.cron, schedule.spec.timezone),
          anchor_(schedule.anchor),
          first_(schedule.next_at) {}

    [[nodiscard]] Time first() const { return first_; }

    [[nodiscard]] Time from(Time time) const {
        return time <= first_ ? first_ : cron_.next(time - tick, anchor_);
    }

    // The oldest `count` in [begin, end).
    [[nodiscard]] std::vector<Time> oldest(Time begin, Time end, std::size_t count) const {
        std::vector<Time> times;
        for (Time at = from(begin); at < end && times.size() < count; at = from(at + tick)) {
            times.push_back(at);
        }
        return times;
    }

    // The newest `count` before `end`. Cron only runs forward, so this looks ever further back.
    [[nodiscard]] std::vector<Time> newest(Time end, std::size_t count) const {
        for (Duration span = std::chrono::seconds(1);; span *= 2) {
            std::vector<Time> times = oldest(end - span, end, SIZE_MAX);
            if (times.size() >= count || end - span <= first_) {
                const auto kept = static_cast<std::ptrdiff_t>(std::min(count, times.size()));
                times.erase(times.begin(), times.end() - kept);
                return times;
            }
        }
    }

  private:
    Cron cron_;
    Time anchor_;
    Time first_;
};

std::size_t late_ones_kept(CatchUp catch_up, bool newer_is_due) {
    if (catch_up == CatchUp::all) {
        return limits::catch_up_messages_max;
    }
    return catch_up == CatchUp::latest && !newer_is_due ? 1 : 0;
}

std::optional<Skipped> skipped_before(const Pending& pending, Time end) {
    if (pending.first() >= end) {
        return std::nullopt;
    }
    const auto counted = pending.oldest(pending.first(), end, limits::skipped_counted_max);
    return Skipped{.first = pending.first(),
                   .last = pending.newest(end, 1).front(),
                   .count = std::ssize(counted)};
}

}  // namespace

Plan plan_firing(const ScheduleInfo& schedule, Time now, std::size_t messages_max) {
    const Pending pending(schedule);
    const CatchUp catch_up = schedule.spec.catch_up;
    const Time late_before = now - limits::schedule_lateness_max;
    const auto timely = pending.oldest(late_before, now + tick, SIZE_MAX);
    const auto late = pending.newest(late_before, late_ones_kept(catch_up, !timely.empty()));

    Plan plan{.skipped = skipped_before(pending, late.empty() ? late_before : late.front()),
              .next_at = pending.from(now + tick)};
    for (const Time time : late) {
        plan.messages.push_back({.scheduled_at = time, .compacted = catch_up != CatchUp::all});
    }
    for (const Time time : timely) {
        plan.messages.push_back({.scheduled_at = time});
    }
    if (plan.messages.size() > messages_max) {
        plan.next_at = plan.messages[messages_max].scheduled_at;
        plan.messages.resize(messages_max);
    }
    return plan;
}

}  // namespace weir
