#pragma once

#include <vector>

#include <weir/system.hpp>

namespace weir::sqlite {

// The queries that `runner explain` prints. In the sqlite3 shell, set their parameters with
// `.parameter set :stream NAME`.
[[nodiscard]] std::vector<Diagnostic> diagnostics();

}  // namespace weir::sqlite
