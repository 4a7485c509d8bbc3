// Values as aligned text that is safe for a terminal.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <weir/value.hpp>

namespace weir::runner {

// The members to show, in order. "exceptions.dead" reaches into an object, and is headed DEAD.
// With none, all of the first row's are shown.
using Columns = std::vector<std::string>;

// Rows may come in several parts. Columns never narrow from one part to the next.
class Table {
  public:
    // Longer cells are cut to `cell_bytes_max`.
    explicit Table(Columns columns, std::size_t cell_bytes_max = std::string::npos);

    // The lines of these rows, which are objects, after the heading if they are the first.
    [[nodiscard]] std::string format(const Array& rows);

  private:
    Columns columns_;
    std::size_t cell_bytes_max_;
    std::vector<std::size_t> widths_;
};

// A line for each member: its name, then its value. Nested names are joined by dots.
[[nodiscard]] std::string format_record(const Object& record);

// `text` in lines that fit a terminal of 80 columns and start at column `indent`. The caller has
// already written that far on the first.
[[nodiscard]] std::string wrap(std::string_view text, std::size_t indent);

}  // namespace weir::runner
