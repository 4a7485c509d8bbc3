#pragma once

#include <string>

namespace weir::runner {

// docs/metrics.md.
[[nodiscard]] std::string metrics_page();

}  // namespace weir::runner
