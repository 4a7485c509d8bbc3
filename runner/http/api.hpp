#pragma once

#include <weir/client.hpp>

#include "http/access.hpp"
#include "http/turnstile.hpp"

namespace weir::http {

inline constexpr std::string_view api_prefix = "/api/v1";

// Finds the route of a request below `api_prefix`, checks it, and calls it. Any thread.
class Api {
  public:
    Api(HttpConfig config, Client client, Logger logger, Turnstile& turnstile);

    [[nodiscard]] Reply answer(const Context& context, const Request& request, Access access) const;

  private:
    HttpConfig config_;
    Client client_;
    Logger logger_;
    Turnstile& turnstile_;
};

// 404, or 405 if the path takes other methods.
[[nodiscard]] Reply no_route(const Request& request, const std::string& allowed = {});

}  // namespace weir::http
