// Reading Weir's log, in logfmt.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weir::test {

struct LogLine {
    std::string text;                                         // the whole line
    std::vector<std::pair<std::string, std::string>> fields;  // in order, unquoted

    // Empty if the line has no such field.
    [[nodiscard]] std::string operator[](std::string_view name) const;
    [[nodiscard]] std::vector<std::string> names() const;
};

// The lines that have their line end, without it.
[[nodiscard]] std::vector<std::string> split_lines(std::string_view text);

// The log lines in `text`. Given a code, only those that have it.
[[nodiscard]] std::vector<LogLine> parse_log(std::string_view text, std::string_view code = {});

}  // namespace weir::test
