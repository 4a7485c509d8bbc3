#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <weir/error.hpp>

#include "base/json_prefix.hpp"
#include "input/text_window.hpp"

namespace weir::runner {

// What a top-level array stands for.
enum class Arrays : std::uint8_t {
    unstated,  // one value, but a source that is a single array is refused as ambiguous
    split,     // its elements
    whole,     // one value
};

// From the value of --array, if it is given.
[[nodiscard]] Arrays to_arrays(const std::optional<std::string>& word);

// Reads JSON values that are separated by white space, and gives the exact bytes of each.
// It holds little more than one value at a time.
class ValueReader {
  public:
    ValueReader(ByteSource& source, Arrays arrays, std::size_t value_bytes_max,
                JsonKind kind = JsonKind::payload);

    // The next value, valid until the next call. Nothing at the end, or if the source has kept it
    // waiting until `deadline`. Throws an Error with the line and column of what is wrong.
    [[nodiscard]] std::optional<std::string_view> next(Instant deadline = Instant::max());

    [[nodiscard]] bool ended() const { return ended_; }

    // `error`, with the place of a byte of the last value.
    [[nodiscard]] Error located(const Error& error, const char* byte) const;

  private:
    enum class Expect : std::uint8_t { value, first_element, element, comma };

    [[nodiscard]] bool take_punctuation(std::string_view text);
    [[nodiscard]] std::optional<std::string_view> take_value(std::string_view text);
    void require_space_before(std::string_view value) const;
    void check_separation(std::string_view value, std::string_view rest) const;
    [[nodiscard]] Error not_json(const char* byte, std::string_view reason, std::string fix) const;
    [[nodiscard]] Error ambiguous() const;

    std::string name_;
    TextWindow window_;
    Arrays arrays_;
    std::size_t value_bytes_max_;
    JsonKind kind_;
    Expect expect_ = Expect::value;
    bool first_ = true;
    bool separated_ = true;  // white space or a byte-order mark has followed the last value
    bool needs_more_text_ = false;
    bool ended_ = false;
};

}  // namespace weir::runner
