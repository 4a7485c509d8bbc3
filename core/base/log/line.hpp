#pragma once

#include <string>

#include <weir/log.hpp>

namespace weir {

// Writes a record as one line, with no line end.
[[nodiscard]] std::string format_line(const Object& record, LogFormat format);

// A record's time: RFC 3339 in UTC, always to the millisecond.
[[nodiscard]] std::string format_line_time(Time time);

}  // namespace weir
