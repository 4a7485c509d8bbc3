#include "base/random.hpp"

#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include <fmt/core.h>

namespace weir {

// A forked child would inherit a generator's state and repeat its parent's numbers, and the
// database takes an append whose token it has seen for a resend. So the kernel is asked each time.
std::uint64_t random_bits() {
    std::uint64_t bits = 0;
    if (getentropy(&bits, sizeof bits) != 0) {
        throw std::system_error(errno, std::generic_category(), "getentropy");
    }
    return bits;
}

std::string random_hex(std::size_t digits) {
    return fmt::format("{:016x}", random_bits()).substr(0, digits);
}

double random_fraction() {
    thread_local std::mt19937_64 generator(random_bits());
    return std::uniform_real_distribution<double>(0, 1)(generator);
}

}  // namespace weir
