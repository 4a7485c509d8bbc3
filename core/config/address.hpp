#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace weir::config {

struct Address {
    std::string host{};  // an IPv6 address is without its brackets
    std::optional<int> port{};

    // By its text alone: localhost, 127.x.x.x or ::1. What another name resolves to can change.
    [[nodiscard]] bool is_loopback() const;

    [[nodiscard]] std::string text() const;
};

// Reads HOST, HOST:PORT or [IPV6]:PORT.
[[nodiscard]] std::optional<Address> parse_address(std::string_view text);

}  // namespace weir::config
