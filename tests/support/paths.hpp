// Where the things under test are.
#pragma once

#include <string>

namespace weir::test {

[[nodiscard]] std::string build_path(const std::string& relative);   // "bin/runner"
[[nodiscard]] std::string source_path(const std::string& relative);  // "docs/limits.md"

}  // namespace weir::test
