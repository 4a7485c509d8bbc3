// Who may do what. Pure functions of the config and a request's headers.
#pragma once

#include <cstdint>

#include <weir/config.hpp>

#include "http/exchange.hpp"

namespace weir::http {

enum class Access : std::uint8_t { none, read, write };

// What the request's token grants. Where no token is set everyone may read, but a foreign Host or
// Origin throws a Refusal: that is how a web page reaches a server on its visitor's loopback.
[[nodiscard]] Access access_of(const Request& request, const HttpConfig& config);

// Throws a Refusal unless `granted` covers `needed`.
void require(Access needed, Access granted, const HttpConfig& config);

}  // namespace weir::http
