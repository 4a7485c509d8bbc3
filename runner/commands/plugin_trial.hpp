#pragma once

#include <string>
#include <vector>

#include "cli/command.hpp"

namespace weir::runner {

// The `dirs` of [plugins], or none if there is no config.
[[nodiscard]] std::vector<std::string> plugin_dirs(Invocation& invocation);

[[nodiscard]] Command plugin_test_command();

}  // namespace weir::runner
