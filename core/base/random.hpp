#pragma once

#include <string>

#include <weir/backend/rows.hpp>

namespace weir {

// For tokens and ids, which must differ between processes, forked ones included. Any thread.
[[nodiscard]] backend::Token random_token();
[[nodiscard]] std::string random_hex(std::size_t digits);  // up to 15

// In [0, 1), for jitter alone: a forked child may repeat its parent's values. Any thread.
[[nodiscard]] double random_fraction();

}  // namespace weir
