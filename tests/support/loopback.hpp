// TCP on 127.0.0.1.
#pragma once

#include <optional>

#include "support/file_descriptor.hpp"

namespace weir::test {

// A port that nothing listens on. It is below the range that the kernel gives to outgoing
// connections, so it stays free while a server restarts.
[[nodiscard]] int free_port();

// Nothing if the port is taken.
[[nodiscard]] std::optional<FileDescriptor> listen_on(int port);

// Nothing if the connection is refused.
[[nodiscard]] std::optional<FileDescriptor> connect_to(int port);

}  // namespace weir::test
