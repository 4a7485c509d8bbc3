#include "config/toml_bounds.hpp"

#include <algorithm>

#include <fmt/core.h>

#include <weir/limits.hpp>

namespace weir::config {
namespace {

// The size of the string that `text` begins with, in any of TOML's four forms.
std::size_t string_size(std::string_view text) {
    const char mark = text.front();
    const std::string triple(3, mark);
    const std::string_view fence = text.substr(0, text.starts_with(triple) ? 3 : 1);
    std::size_t at = fence.size();
    while (at < text.size() && !text.substr(at).starts_with(fence)) {
        at += mark == '"' && text[at] == '\\' ? 2 : 1;
    }
    // A long string may end in marks of its own.
    return std::min(fence == triple ? text.find_first_not_of(mark, at) : at + 1, text.size());
}

}  // namespace

std::optional<Excess> find_excess(std::string_view toml) {
    constexpr std::string_view between = " \t\r\n=,]}#\"'.[{";
    std::size_t parts = 1;
    std::size_t count = 0;
    for (std::size_t at = 0, next = 0; at < toml.size(); at = next) {
        const char c = toml[at];
        next = at + 1;
        if (c == '#') {
            next = toml.find('\n', at);
        } else if (c == '"' || c == '\'') {
            next = at + string_size(toml.substr(at));
            ++count;
        } else if (between.find(c) == std::string_view::npos) {
            next = toml.find_first_of(between, at);
            ++count;
        } else if (c == '.') {
            ++parts;
        } else if (c != ' ' && c != '\t') {
            parts = 1;
            count += c == '[' || c == '{' ? 1 : 0;
        }
        if (parts > limits::config_key_parts_max) {
            return Excess{
                at, fmt::format("a dotted key has over {} parts", limits::config_key_parts_max)};
        }
        if (count > limits::config_items_max) {
            return Excess{
                at, fmt::format("the file has over {} keys and values", limits::config_items_max)};
        }
    }
    return std::nullopt;
}

}  // namespace weir::config
