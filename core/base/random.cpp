#include "base/random.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <random>
#include <system_error>

#include <fmt/core.h>

namespace weir {
namespace {

// A forked child would inherit a generator's state and repeat its parent's numbers, and the
// database takes an append whose token it has seen for a resend. So the kernel is asked each time.
std::uint64_t kernel_random_bits() {
    std::uint64_t bits = 0;
    if (getentropy(&bits, sizeof bits) != 0) {
        throw std::system_error(errno, std::generic_category(), "getentropy");
    }
    return bits;
}

}  // namespace

backend::Token random_token() {
    const auto bits = static_cast<std::int64_t>(kernel_random_bits() >> 1);
    return backend::Token{std::max<std::int64_t>(bits, 1)};
}

std::string random_hex(std::size_t digits) {
    return fmt::format("{:016x}", kernel_random_bits()).substr(0, digits);
}

double random_fraction() {
    thread_local std::mt19937_64 generator(kernel_random_bits());
    return std::uniform_real_distribution<double>(0, 1)(generator);
}

}  // namespace weir
