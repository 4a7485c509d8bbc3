// The five fields of a cron expression, with no notion of time zones.
#pragma once

#include <bitset>
#include <span>
#include <string>
#include <string_view>

#include <weir/error.hpp>

namespace weir {

struct CronField {
    std::bitset<60> values{};
    bool starred = false;  // begins with * or ?, which changes the rules for days and clock changes

    [[nodiscard]] bool has(int value) const { return values.test(static_cast<std::size_t>(value)); }
};

struct CronFields {
    CronField minute{};
    CronField hour{};
    CronField day{};
    CronField month{};
    CronField weekday{};  // Sunday is 0
};

// Throws bad_cron for a wrong number of words, a bad field, or a date that never comes.
[[nodiscard]] CronFields parse_cron_fields(std::span<const std::string_view> words);

[[nodiscard]] Error bad_cron(std::string problem, std::string fix);

}  // namespace weir
