#include "config/text_decoder.hpp"

#include <iterator>

#include <boost/locale/utf.hpp>

namespace weir {
namespace {

constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";
constexpr char broken = '\xFF';

}  // namespace

void TextDecoder::decode(std::string_view bytes, std::string& text) {
    if (encoding_ == Encoding::utf8) {
        text += bytes;
        return;
    }
    held_ += bytes;
    if (encoding_ == Encoding::unknown) {
        detect();
    }
    if (encoding_ == Encoding::utf8) {
        text += held_;
        held_.clear();
    } else if (encoding_ != Encoding::unknown) {
        convert(text);
    }
}

void TextDecoder::finish(std::string& text) {
    if (encoding_ == Encoding::unknown) {
        text += held_;
    } else if (!held_.empty()) {
        text += broken;
    }
    held_.clear();
}

void TextDecoder::detect() {
    if (held_.size() < 2 || held_ == utf8_mark.substr(0, 2)) {
        return;
    }
    if (held_.starts_with("\xFF\xFE") || held_.starts_with("\xFE\xFF")) {
        encoding_ = held_[0] == '\xFF' ? Encoding::utf16_little : Encoding::utf16_big;
        held_.erase(0, 2);
    } else if ((held_[0] == 0) != (held_[1] == 0)) {
        encoding_ = held_[1] == 0 ? Encoding::utf16_little : Encoding::utf16_big;
    } else {
        encoding_ = Encoding::utf8;
        held_.erase(0, held_.starts_with(utf8_mark) ? utf8_mark.size() : 0);
    }
}

void TextDecoder::convert(std::string& text) {
    namespace utf = boost::locale::utf;
    const std::size_t high = encoding_ == Encoding::utf16_big ? 0 : 1;
    std::u16string units(held_.size() / 2, 0);
    for (std::size_t i = 0; i < units.size(); ++i) {
        units[i] = static_cast<char16_t>(static_cast<unsigned char>(held_[2 * i + high]) << 8U |
                                         static_cast<unsigned char>(held_[2 * i + 1 - high]));
    }
    auto done = units.cbegin();
    while (done != units.cend()) {
        auto next = done;
        const utf::code_point point = utf::utf_traits<char16_t>::decode(next, units.cend());
        if (point == utf::incomplete) {
            break;
        }
        if (point == utf::illegal) {
            text += broken;
        } else {
            utf::utf_traits<char>::encode(point, std::back_inserter(text));
        }
        done = next;
    }
    held_.erase(0, 2 * static_cast<std::size_t>(done - units.cbegin()));
}

}  // namespace weir
