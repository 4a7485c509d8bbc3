#include "support/loopback.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdint>
#include <random>

namespace weir::test {
namespace {

// A socket on which `attach`, which is bind or connect, succeeded.
template <typename Attach>
std::optional<FileDescriptor> open_socket(int port, Attach attach) {
    FileDescriptor result = opened(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket");
    const sockaddr_in address{.sin_family = AF_INET,
                              .sin_port = htons(static_cast<std::uint16_t>(port)),
                              .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (attach(result.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
        return std::nullopt;
    }
    return result;
}

}  // namespace

int free_port() {
    std::random_device random;
    for (;;) {
        const int port = std::uniform_int_distribution(12'000, 32'000)(random);
        if (open_socket(port, bind)) {
            return port;
        }
    }
}

std::optional<FileDescriptor> listen_on(int port) {
    auto listener = open_socket(port, bind);
    return listener && listen(listener->get(), SOMAXCONN) == 0 ? std::move(listener) : std::nullopt;
}

std::optional<FileDescriptor> connect_to(int port) { return open_socket(port, connect); }

}  // namespace weir::test
