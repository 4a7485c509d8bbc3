#pragma once

#include <algorithm>

#include <weir/backend/rows.hpp>

#include "base/random.hpp"

namespace weir {

// A token is positive.
[[nodiscard]] inline backend::Token to_token(std::uint64_t bits) {
    return backend::Token{std::max<std::int64_t>(static_cast<std::int64_t>(bits >> 1U), 1)};
}

[[nodiscard]] inline backend::Token random_token() { return to_token(random_bits()); }

}  // namespace weir
