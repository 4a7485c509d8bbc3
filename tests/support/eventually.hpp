#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace weir::test {

// Long enough for a loaded machine. Only a failing test waits this long.
inline constexpr std::chrono::seconds patience{60};

// Asks until the answer is true, and gives up at the limit: REQUIRE(eventually([&] { ... })).
template <typename Predicate>
[[nodiscard]] bool eventually(Predicate holds, std::chrono::milliseconds limit = patience) {
    const auto deadline = std::chrono::steady_clock::now() + limit;
    std::chrono::milliseconds pause(1);
    while (!holds()) {
        if (std::chrono::steady_clock::now() > deadline) {
            return false;
        }
        std::this_thread::sleep_for(pause);
        pause = std::min(pause * 2, std::chrono::milliseconds(40));
    }
    return true;
}

}  // namespace weir::test
