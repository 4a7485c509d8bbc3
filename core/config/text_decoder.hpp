#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace weir {

// Turns a file's bytes into UTF-8 with no byte-order mark, piece by piece. It knows UTF-16 by its
// mark, or by the zero byte of a first character that is ASCII. All else passes as it is.
class TextDecoder {
  public:
    // Appends to `text`. Broken UTF-16 becomes the byte 0xFF, which no UTF-8 reader accepts.
    void decode(std::string_view bytes, std::string& text);

    // Appends whatever was held back for the next piece.
    void finish(std::string& text);

  private:
    enum class Encoding : std::uint8_t { unknown, utf8, utf16_little, utf16_big };

    void detect();
    void convert(std::string& text);

    Encoding encoding_ = Encoding::unknown;
    std::string held_;
};

}  // namespace weir
