// Text that is read both as a duration and as a time.
#include <algorithm>

#include <weir/limits.hpp>
#include <weir/time.hpp>

#include "fuzz/targets.hpp"

namespace weir::fuzz {
namespace {

void check_duration(std::string_view text) {
    const auto duration = parse_duration(text);
    if (!duration) {
        return;
    }
    expect(text.find_first_not_of("0123456789.usmhd") == std::string_view::npos,
           "a duration is digits, points and units");
    expect(*duration >= Duration::zero() && *duration <= limits::duration_max,
           "a duration is within its limits");
    expect(parse_duration(format_duration(*duration)) == duration,
           "a written duration reads back the same");
    if (*duration < limits::duration_max / 2) {
        expect(parse_duration(std::string(text).append(text)) == 2 * *duration,
               "the parts of a duration add up");
    }
}

// Whether `text` is `shape`, in which 0 stands for any digit.
bool has_shape(std::string_view text, std::string_view shape) {
    return std::ranges::equal(text, shape, [](char c, char wanted) {
        return wanted == '0' ? c >= '0' && c <= '9' : c == wanted;
    });
}

void check_time(std::string_view text) {
    using namespace std::chrono;
    const auto time = parse_time(text);
    if (!time) {
        return;
    }
    std::string_view offset = text.substr(19);
    if (offset.starts_with('.')) {
        offset.remove_prefix(offset.find_first_not_of("0123456789", 1));
    }
    expect(offset == "Z" || offset == "z" || has_shape(offset, "+00:00") ||
               has_shape(offset, "-00:00"),
           "a time ends in an offset, as RFC 3339 writes it");
    if (*time >= sys_days(0y / 1 / 1) && *time < sys_days(10'000y / 1 / 1)) {
        expect(parse_time(format_time(*time)) == time, "a written time reads back the same");
    }
}

}  // namespace

void fuzz_durations(std::string_view bytes) {
    check_duration(bytes);
    check_time(bytes);
}

}  // namespace weir::fuzz
