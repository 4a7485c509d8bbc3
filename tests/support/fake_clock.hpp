#pragma once

#include <string>

#include "support/process.hpp"

namespace weir::test {

// Starts a process under libfaketime, which leaves its steady clock alone. `variable` is FAKETIME,
// with an offset such as "+1h", or FAKETIME_TIMESTAMP_FILE, with a file that holds one.
[[nodiscard]] ProcessOptions with_faketime(const std::string& variable, const std::string& value);

}  // namespace weir::test
