#include "support/log_lines.hpp"

#include <algorithm>

#include <weir/value.hpp>

namespace weir::test {
namespace {

// A quoted value is escaped as a JSON string is.
std::string take_value(std::string_view& rest) {
    const bool quoted = rest.starts_with('"');
    std::size_t end = quoted ? 1 : 0;
    while (end < rest.size() && rest[end] != (quoted ? '"' : ' ')) {
        end += quoted && rest[end] == '\\' ? 2 : 1;
    }
    const std::string_view value = rest.substr(0, quoted ? end + 1 : end);
    rest.remove_prefix(std::min(rest.size(), value.size() + 1));
    return quoted ? parse_json(value).get<std::string>() : std::string(value);
}

LogLine parse_line(const std::string& text) {
    LogLine line{.text = text};
    std::string_view rest = text;
    for (auto equals = rest.find('='); equals != std::string_view::npos; equals = rest.find('=')) {
        std::string name(rest.substr(0, equals));
        rest.remove_prefix(equals + 1);
        line.fields.emplace_back(std::move(name), take_value(rest));
    }
    return line;
}

}  // namespace

std::string LogLine::operator[](std::string_view name) const {
    const auto found = std::ranges::find_if(fields, [&](const auto& f) { return f.first == name; });
    return found == fields.end() ? "" : found->second;
}

std::vector<std::string> LogLine::names() const {
    std::vector<std::string> names;
    names.reserve(fields.size());
    for (const auto& field : fields) {
        names.push_back(field.first);
    }
    return names;
}

std::vector<std::string> split_lines(std::string_view text) {
    std::vector<std::string> lines;
    for (auto end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
        lines.emplace_back(text.substr(0, end));
        text.remove_prefix(end + 1);
    }
    return lines;
}

std::vector<LogLine> parse_log(std::string_view text, std::string_view code) {
    std::vector<LogLine> lines;
    for (const std::string& raw : split_lines(text)) {
        if (raw.starts_with("time=") && raw.find(code) != std::string::npos) {
            LogLine line = parse_line(raw);
            if (code.empty() || line["code"] == code) {
                lines.push_back(std::move(line));
            }
        }
    }
    return lines;
}

}  // namespace weir::test
