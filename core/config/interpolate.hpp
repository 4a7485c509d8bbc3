#pragma once

#include "config/document.hpp"

namespace weir::config {

// The node's data, with ${NAME}, ${NAME:-default} and ${file:PATH} replaced in every string.
// What they are replaced with is not searched again.
[[nodiscard]] Value interpolate(const Document& document, const Node& node);

// Whether any of the node's data comes from a variable or a file, and so may be a secret.
[[nodiscard]] bool is_interpolated(const Node& node);

}  // namespace weir::config
