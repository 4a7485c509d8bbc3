#include "model/schedule/cron_fields.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include <strings.h>

#include <fmt/core.h>

#include <weir/codes.hpp>
#include <weir/text.hpp>

namespace weir {
namespace {

struct FieldKind {
    std::string_view label;
    int min;
    int max;
    std::span<const std::string_view> names{};  // of the values from `min` up
};

constexpr std::array<std::string_view, 12> month_names{
    "january", "february", "march",     "april",   "may",      "june",
    "july",    "august",   "september", "october", "november", "december"};
constexpr std::array<std::string_view, 7> weekday_names{
    "sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"};

constexpr FieldKind minutes{"minute", 0, 59};
constexpr FieldKind hours{"hour", 0, 23};
constexpr FieldKind days{"day of month", 1, 31};
constexpr FieldKind months{"month", 1, 12, month_names};
constexpr FieldKind weekdays{"day of week", 0, 7, weekday_names};

Error bad_field(const FieldKind& kind, const std::string& reason) {
    const std::string names =
        kind.names.empty() ? "" : fmt::format(" or names such as {}", kind.names[1].substr(0, 3));
    return bad_cron(fmt::format("in the {} field, {}", kind.label, reason),
                    fmt::format("Use {} to {}{}, as in *, N, LOW-HIGH, */STEP, or a list of these "
                                "with commas.",
                                kind.min, kind.max, names));
}

// A number too large for an int is read as one that is merely too large for any field.
std::optional<int> to_number(std::string_view text) {
    if (text.empty() || text.find_first_not_of("0123456789") != std::string_view::npos) {
        return std::nullopt;
    }
    constexpr int huge = 1'000'000;
    int number = huge;
    std::from_chars(text.data(), text.data() + text.size(), number);
    return std::min(number, huge);
}

int parse_value(const FieldKind& kind, std::string_view text) {
    if (const auto number = to_number(text)) {
        if (*number < kind.min || *number > kind.max) {
            throw bad_field(kind, fmt::format("{} is out of range ({} to {})", quote(text),
                                              kind.min, kind.max));
        }
        return *number;
    }
    const auto name = std::ranges::find_if(kind.names, [&](std::string_view full) {
        return (text.size() == 3 || text.size() == full.size()) &&
               strncasecmp(text.data(), full.data(), text.size()) == 0;
    });
    if (name == kind.names.end()) {
        throw bad_field(kind, text.empty() ? "a value is missing"
                                           : fmt::format("{} is not a known value", quote(text)));
    }
    return kind.min + static_cast<int>(name - kind.names.begin());
}

int parse_step(const FieldKind& kind, std::string_view text) {
    const auto step = to_number(text);
    if (!step) {
        throw bad_field(kind, fmt::format("the step {} is not a number", quote(text)));
    }
    if (*step == 0) {
        throw bad_field(kind, "the step is zero");
    }
    return *step;
}

std::pair<int, int> parse_range(const FieldKind& kind, std::string_view text, bool stepped) {
    if (text == "*" || text == "?") {
        return {kind.min, kind.max};
    }
    const std::size_t dash = text.find('-');
    const int low = parse_value(kind, text.substr(0, dash));
    if (dash == std::string_view::npos) {
        return {low, stepped ? kind.max : low};
    }
    const std::string_view end = text.substr(dash + 1);
    const int high = parse_value(kind, end);
    // Sunday's name stands for both of its numbers, so that sat-sun is a weekend.
    if (&kind == &weekdays && low > 0 && high == 0 && !to_number(end)) {
        return {low, kind.max};
    }
    if (high < low) {
        throw bad_field(kind, fmt::format("the range {} is reversed", quote(text)));
    }
    return {low, high};
}

CronField parse_field(const FieldKind& kind, std::string_view text) {
    CronField field{.starred = text.starts_with('*') || text.starts_with('?')};
    for (std::size_t start = 0; start <= text.size();) {
        const std::string_view item = text.substr(start, text.find(',', start) - start);
        start += item.size() + 1;
        const std::size_t slash = item.find('/');
        const bool stepped = slash != std::string_view::npos;
        const auto [low, high] = parse_range(kind, item.substr(0, slash), stepped);
        const int step = stepped ? parse_step(kind, item.substr(slash + 1)) : 1;
        for (int value = low; value <= high; value += step) {
            field.values.set(static_cast<std::size_t>(value));
        }
    }
    return field;
}

// Every date falls on every weekday in some year, so only the months' lengths can rule one out.
bool has_a_date(const CronFields& fields) {
    if (!fields.day.starred && !fields.weekday.starred) {
        return true;
    }
    constexpr std::array longest{31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    int first_day = days.min;
    while (!fields.day.has(first_day)) {
        ++first_day;
    }
    for (int month = months.min; month <= months.max; ++month) {
        if (fields.month.has(month) && first_day <= longest.at(month - 1)) {
            return true;
        }
    }
    return false;
}

}  // namespace

Error bad_cron(std::string problem, std::string fix) {
    return Error(codes::invalid_argument, std::move(problem), {{"key", "cron"}})
        .with_fix(std::move(fix));
}

CronFields parse_cron_fields(std::span<const std::string_view> words) {
    if (words.size() != 5) {
        throw bad_cron(fmt::format("a cron expression has 5 fields, but this has {}", words.size()),
                       "Write minute, hour, day of month, month and day of week, as in "
                       "\"0 9 * * mon-fri\". For seconds, use \"@every 30s\".");
    }
    CronFields fields{.minute = parse_field(minutes, words[0]),
                      .hour = parse_field(hours, words[1]),
                      .day = parse_field(days, words[2]),
                      .month = parse_field(months, words[3]),
                      .weekday = parse_field(weekdays, words[4])};
    if (fields.weekday.has(weekdays.max)) {
        fields.weekday.values.set(0);
    }
    if (!has_a_date(fields)) {
        throw bad_cron(fmt::format("the expression never fires: month {} has no day of month {}",
                                   quote(words[3]), quote(words[2])),
                       "Choose a day that the month has.");
    }
    return fields;
}

}  // namespace weir
