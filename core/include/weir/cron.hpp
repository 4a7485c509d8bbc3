// When a schedule fires. docs/schedules.md gives the syntax and the rules for clock changes.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <weir/time.hpp>

namespace weir {

// A parsed expression in its time zone. It reads no clock, is cheap to copy, and never changes.
class Cron {
  public:
    // Takes five fields, a descriptor such as @hourly, or "@every 90s". Throws
    // codes::invalid_argument with the reason; its value `key` is "cron" or "timezone".
    explicit Cron(std::string_view expression, std::string_view zone = "UTC");

    // The first occurrence later than `after`. Only @every uses `anchor`: it first fires one
    // interval after it. Throws as above if the zone's clock changes skip every coming occurrence.
    [[nodiscard]] Time next(Time after, Time anchor) const;

    // The time on the zone's wall clock, such as "Mon 2026-03-02 09:00:00 CET".
    [[nodiscard]] std::string local_time(Time time) const;

  private:
    struct Rule;
    std::shared_ptr<const Rule> rule_;
};

}  // namespace weir
