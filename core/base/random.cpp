#include "base/random.hpp"

#include <limits>
#include <random>

#include <fmt/core.h>

namespace weir {
namespace {

std::mt19937_64& generator() {
    thread_local std::mt19937_64 engine = [] {
        std::random_device device;
        std::seed_seq seed{device(), device(), device(), device()};
        return std::mt19937_64(seed);
    }();
    return engine;
}

}  // namespace

backend::Token random_token() {
    std::uniform_int_distribution<std::int64_t> any(1, std::numeric_limits<std::int64_t>::max());
    return backend::Token{any(generator())};
}

std::string random_hex(std::size_t digits) {
    return fmt::format("{:016x}", generator()()).substr(0, digits);
}

double random_fraction() { return std::uniform_real_distribution<double>(0, 1)(generator()); }

}  // namespace weir
