#include <algorithm>

#include <fmt/core.h>
#include <boost/locale/utf.hpp>

#include <weir/text.hpp>

namespace weir {
namespace {

constexpr std::string_view replacement = "\xEF\xBF\xBD";
constexpr char32_t bad_byte = 0xFFFFFFFF;

struct Character {
    char32_t value;  // or bad_byte
    std::string_view bytes;
};

// Removes the first character from `text`, which isn't empty.
Character take(std::string_view& text) {
    namespace utf = boost::locale::utf;
    const auto* end = text.begin();
    const utf::code_point point = utf::utf_traits<char>::decode(end, text.end());
    const bool valid = point != utf::illegal && point != utf::incomplete;
    const Character character{valid ? point : bad_byte,
                              {text.begin(), valid ? end : text.begin() + 1}};
    text.remove_prefix(character.bytes.size());
    return character;
}

// C0 and C1 controls, line separators, and the marks that reorder text.
bool is_control(char32_t c) {
    return c < 0x20 || (c >= 0x7F && c <= 0x9F) || (c >= 0x2028 && c <= 0x202E) ||
           (c >= 0x2066 && c <= 0x2069);
}

}  // namespace

bool is_storable_text(std::string_view text) {
    while (!text.empty()) {
        const char32_t c = take(text).value;
        if (c == 0 || c == bad_byte) {
            return false;
        }
    }
    return true;
}

std::string to_valid_utf8(std::string_view bytes) {
    std::string text;
    text.reserve(bytes.size());
    while (!bytes.empty()) {
        const Character c = take(bytes);
        text += c.value == bad_byte ? replacement : c.bytes;
    }
    return text;
}

std::string to_storable_text(std::string_view bytes, std::size_t bytes_max) {
    constexpr std::string_view cut = "...";
    std::string text;
    std::size_t fits_with_cut = 0;
    while (!bytes.empty()) {
        const Character c = take(bytes);
        text += c.value == bad_byte || c.value == 0 ? replacement : c.bytes;
        if (text.size() > bytes_max) {
            text.resize(fits_with_cut);
            return text.append(cut.substr(0, bytes_max));
        }
        if (text.size() + cut.size() <= bytes_max) {
            fits_with_cut = text.size();
        }
    }
    return text;
}

std::string escape_controls(std::string_view bytes) {
    std::string text;
    text.reserve(bytes.size());
    while (!bytes.empty()) {
        const Character c = take(bytes);
        if (c.value == bad_byte) {
            text += replacement;
        } else if (c.value == '\n') {
            text += "\\n";
        } else if (c.value == '\r') {
            text += "\\r";
        } else if (c.value == '\t') {
            text += "\\t";
        } else if (is_control(c.value)) {
            text += fmt::format("\\u{:04x}", static_cast<std::uint32_t>(c.value));
        } else {
            text += c.bytes;
        }
    }
    return text;
}

std::string quote(std::string_view bytes) {
    constexpr std::size_t shown_bytes_max = 200;
    return '"' + escape_controls(to_storable_text(bytes, shown_bytes_max)) + '"';
}

}  // namespace weir
