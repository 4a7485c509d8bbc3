#include "config/address.hpp"

#include <arpa/inet.h>
#include <strings.h>

#include <charconv>
#include <cstdint>

namespace weir::config {

bool Address::is_loopback() const {
    if (in_addr v4{}; inet_pton(AF_INET, host.c_str(), &v4) == 1) {
        return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    }
    if (in6_addr v6{}; inet_pton(AF_INET6, host.c_str(), &v6) == 1) {
        return IN6_IS_ADDR_LOOPBACK(&v6);
    }
    return strcasecmp(host.c_str(), "localhost") == 0;
}

std::string Address::text() const {
    const std::string name = host.find(':') == std::string::npos ? host : "[" + host + "]";
    return port ? name + ":" + std::to_string(*port) : name;
}

std::optional<Address> parse_address(std::string_view text) {
    const bool bracketed = text.starts_with('[');
    const std::size_t end = text.find(bracketed ? ']' : ':');
    if ((bracketed && end == std::string_view::npos) || text.find('\0') != std::string_view::npos) {
        return std::nullopt;
    }
    Address address{.host = std::string(bracketed ? text.substr(1, end - 1) : text.substr(0, end))};
    const std::string_view rest = text.substr(address.host.size() + (bracketed ? 2 : 0));
    if (!rest.empty()) {
        std::uint16_t port = 0;
        const auto [stop, status] = std::from_chars(rest.begin() + 1, rest.end(), port);
        if (rest.front() != ':' || status != std::errc{} || stop != rest.end()) {
            return std::nullopt;
        }
        address.port = port;
    }
    return address.host.empty() ? std::nullopt : std::optional(address);
}

}  // namespace weir::config
