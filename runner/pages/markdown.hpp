// What the generated pages under docs/ share.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weir::runner {

[[nodiscard]] std::string page_heading(std::string_view title);

// The fragment that links to a heading.
[[nodiscard]] std::string anchor(std::string_view heading);

[[nodiscard]] std::string table_heading(const std::vector<std::string>& cells);
[[nodiscard]] std::string table_row(const std::vector<std::string>& cells);

}  // namespace weir::runner
