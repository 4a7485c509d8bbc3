// Backing up and restoring, with the commands that docs/deploying.md gives.
#pragma once

#include <string>

#include "support/test_database.hpp"

namespace weir::test {

// Each throws if its command fails.
void back_up(const TestDatabase& database, const std::string& file);
void restore(const std::string& file, const TestDatabase& empty);

}  // namespace weir::test
