// Making users' bytes safe to store and to show.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace weir {

// True for UTF-8 without a NUL, which every backend can store as text.
[[nodiscard]] bool is_storable_text(std::string_view text);

// Replaces each byte that isn't UTF-8 with U+FFFD.
[[nodiscard]] std::string to_valid_utf8(std::string_view bytes);

// Storable text of at most `bytes_max`: NULs and bad bytes are replaced, and a cut ends in "...".
[[nodiscard]] std::string to_storable_text(std::string_view bytes, std::size_t bytes_max);

// Spells out control characters (\n, \u001b), so that the text can't end a line or steer a
// terminal.
[[nodiscard]] std::string escape_controls(std::string_view bytes);

// A user's text inside a sentence of ours: quoted, escaped, and cut if long.
[[nodiscard]] std::string quote(std::string_view bytes);

}  // namespace weir
