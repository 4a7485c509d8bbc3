#pragma once

#include <string>
#include <string_view>

namespace weir::lines {

// A payload may hold two things that Boost.JSON refuses. In this copy, half of a surrogate pair is
// \ufffd, and an exponent of a billion or more is 999. Everything keeps its place, and text that
// isn't JSON for another reason stays so.
[[nodiscard]] std::string to_parsable_json(std::string_view text);

}  // namespace weir::lines
