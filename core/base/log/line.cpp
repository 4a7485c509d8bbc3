#include "base/log/line.hpp"

#include <cctz/time_zone.h>

#include <weir/text.hpp>

namespace weir {
namespace {

// Quoted values use JSON's escapes, which is what logfmt readers expect.
std::string logfmt_value(const std::string& text) {
    if (!text.empty() && text.find_first_of(" =\"\\") == std::string::npos &&
        escape_controls(text) == text) {
        return text;
    }
    return escape_controls(to_json(text));
}

}  // namespace

std::string format_line(const Object& record, LogFormat format) {
    if (format == LogFormat::json) {
        return escape_controls(to_json(record));
    }
    std::string line;
    for (const Field& field : record) {
        line += line.empty() ? "" : " ";
        for (const char c : escape_controls(field.name)) {
            line += c == ' ' || c == '=' || c == '"' ? '_' : c;
        }
        line += '=' + logfmt_value(to_text(field.value));
    }
    return line;
}

std::string format_line_time(Time time) {
    return cctz::format("%Y-%m-%dT%H:%M:%E3SZ", time, cctz::utc_time_zone());
}

}  // namespace weir
