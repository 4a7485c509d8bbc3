// Every log code: those of the core, of the runner and of the plugins.
#pragma once

#include <string>
#include <vector>

#include <weir/backend.hpp>

namespace weir::runner {

// Declares the codes of the bundled plugins and of the handlers in `dirs`, by loading them. One
// that can't be loaded is logged and left out. Returns the bundled backends.
std::vector<const backend::Descriptor*> load_plugin_codes(const std::vector<std::string>& dirs,
                                                          const Logger& logger);

// The code's log line, with "..." for what varies.
[[nodiscard]] std::string declared_line(const Code& code);

[[nodiscard]] std::string log_codes_page();

}  // namespace weir::runner
