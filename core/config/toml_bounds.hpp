// The TOML parser bounds neither the size of its tree nor the parts of a dotted key, on which it
// recurses. So a file is measured before it is parsed.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace weir::config {

struct Excess {
    std::size_t offset = 0;  // in bytes
    std::string problem;
};

// The first place where `toml` has too much. Text that isn't TOML is left to the parser.
[[nodiscard]] std::optional<Excess> find_excess(std::string_view toml);

}  // namespace weir::config
