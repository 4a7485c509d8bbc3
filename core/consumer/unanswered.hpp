#pragma once

#include <vector>

#include <weir/backend/consuming.hpp>

namespace weir::consumer {

// Adds a try whose reply was lost to those that the next claim names, and so takes over. Only the
// latest are kept: an earlier one that got a lease leaves it to run out.
inline void note_unanswered(std::vector<backend::Token>& tries, backend::Token token) {
    constexpr std::size_t tries_max = 64;
    tries.push_back(token);
    if (tries.size() > tries_max) {
        tries.erase(tries.begin());
    }
}

}  // namespace weir::consumer
