#pragma once

#include <string>

namespace weir::runner {

// docs/configuration.md, from the declarations of the sections and of the bundled backends.
[[nodiscard]] std::string configuration_page();

}  // namespace weir::runner
