#include "lines/parsable_json.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>

namespace weir::lines {
namespace {

constexpr std::size_t unicode_escape_bytes = 6;
constexpr std::size_t exponent_digits_max = 9;

enum class Surrogate : std::uint8_t { none, high, low };

Surrogate surrogate_at(std::string_view text, std::size_t at) {
    const std::string_view escape = text.substr(std::min(at, text.size()), unicode_escape_bytes);
    unsigned unit = 0;
    if (escape.size() == unicode_escape_bytes && escape.starts_with("\\u")) {
        std::from_chars(escape.data() + 2, escape.data() + escape.size(), unit, 16);
    }
    if (unit < 0xD800 || unit > 0xDFFF) {
        return Surrogate::none;
    }
    return unit < 0xDC00 ? Surrogate::high : Surrogate::low;
}

// Each of these mends the token that starts at `at`, and returns where to read on.
std::size_t mend_escape(std::string& text, std::size_t at) {
    const Surrogate first = surrogate_at(text, at);
    if (first == Surrogate::high &&
        surrogate_at(text, at + unicode_escape_bytes) == Surrogate::low) {
        return at + 2 * unicode_escape_bytes;
    }
    if (first != Surrogate::none) {
        text.replace(at, unicode_escape_bytes, "\\ufffd");
    }
    return at + 2;
}

std::size_t mend_exponent(std::string& text, std::size_t at) {
    const std::size_t start = std::min(text.find_first_not_of("+-0", at + 1), text.size());
    const std::size_t end = std::min(text.find_first_not_of("0123456789", start), text.size());
    if (const std::size_t digits = end - start; digits > exponent_digits_max) {
        text.replace(start, digits, std::string(digits - 3, '0') + "999");
    }
    return end;
}

}  // namespace

std::string to_parsable_json(std::string_view text) {
    std::string copy(text);
    bool in_string = false;
    for (std::size_t at = 0; at < copy.size();) {
        const char c = copy[at];
        if (in_string && c == '\\') {
            at = mend_escape(copy, at);
        } else if (!in_string && (c == 'e' || c == 'E')) {
            at = mend_exponent(copy, at);
        } else {
            in_string = in_string != (c == '"');
            ++at;
        }
    }
    return copy;
}

}  // namespace weir::lines
