#pragma once

#include <string>

#include <weir/backend/rows.hpp>

namespace weir {

// None of these is fit for a secret. Any thread.
[[nodiscard]] backend::Token random_token();
[[nodiscard]] std::string random_hex(std::size_t digits);  // up to 15
[[nodiscard]] double random_fraction();                    // in [0, 1)

}  // namespace weir
