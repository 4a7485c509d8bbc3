// Randomness for tests that can be played again.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <random>
#include <ranges>
#include <string>

namespace weir::test {

// The seeds for a test to run: `usual_count` of them from 1. WEIR_SEED chooses the first, and
// WEIR_SEEDS how many. With the first alone, only that seed runs.
[[nodiscard]] inline auto seeds_to_run(std::uint64_t usual_count) {
    const char* first_text = std::getenv("WEIR_SEED");
    const char* count_text = std::getenv("WEIR_SEEDS");
    const std::uint64_t first = first_text != nullptr ? std::stoull(first_text) : 1;
    const std::uint64_t unless_told = first_text != nullptr ? 1 : usual_count;
    const std::uint64_t count = count_text != nullptr ? std::stoull(count_text) : unless_told;
    return std::views::iota(first, first + count);
}

// Uses none of the standard distributions, whose results differ between libraries.
class Dice {
  public:
    explicit Dice(std::uint64_t seed) : engine_(seed) {}

    [[nodiscard]] std::uint64_t bits() { return engine_(); }

    // Both ends are included.
    template <std::integral Number>
    [[nodiscard]] Number between(Number least, Number most) {
        return least + static_cast<Number>(bits() % (static_cast<std::uint64_t>(most - least) + 1));
    }

    [[nodiscard]] bool percent(int chance) { return between(0, 99) < chance; }

    template <typename Choices>
    [[nodiscard]] auto& one_of(Choices& choices) {
        return *std::next(std::begin(choices), between<std::ptrdiff_t>(0, std::ssize(choices) - 1));
    }

    template <typename T>
    [[nodiscard]] T one_of(std::initializer_list<T> choices) {
        return one_of<const std::initializer_list<T>>(choices);
    }

  private:
    std::mt19937_64 engine_;
};

}  // namespace weir::test
