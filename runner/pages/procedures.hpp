#pragma once

#include <string_view>

namespace weir::runner {

// The section of docs/troubleshooting.md that has this title, without its heading. Empty if there
// is none.
[[nodiscard]] std::string_view procedure_text(std::string_view title);

}  // namespace weir::runner
