#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "config/text_decoder.hpp"
#include "input/byte_source.hpp"

namespace weir::runner {

// From 1. A column counts characters.
struct Position {
    std::int64_t line = 1;
    std::int64_t column = 1;
};

// The part of a source's text that has been read but not yet used, in UTF-8.
class TextWindow {
  public:
    explicit TextWindow(ByteSource& source) : source_(source) {}

    // Views stay valid until `extend`.
    [[nodiscard]] std::string_view text() const { return std::string_view(buffer_).substr(used_); }
    void use(std::size_t bytes) { used_ += bytes; }

    // Whether the source has ended, so that `text` is all there is.
    [[nodiscard]] bool complete() const { return complete_; }

    // Reads on. Returns false if nothing new was learned by `deadline`.
    bool extend(Instant deadline);

    // Of a byte within, or just past, any view that is still valid.
    [[nodiscard]] Position position(const char* byte) const;

  private:
    ByteSource& source_;
    TextDecoder decoder_;
    std::string buffer_;
    std::size_t used_ = 0;
    Position start_;  // of `buffer_`
    bool after_return_ = false;
    bool complete_ = false;
};

}  // namespace weir::runner
