#pragma once

#include <condition_variable>
#include <mutex>

#include <weir/client.hpp>

#include "http/access.hpp"

namespace weir::http {

inline constexpr std::string_view api_prefix = "/api/v1";

// Lets a few requests at a time use the database, so that most of its pool is left to consumers.
class Turnstile {
  public:
    // Throws codes::http_overloaded if the context ends before its turn.
    void pass(const Context& context, const std::function<void()>& work);

  private:
    std::mutex mutex_;
    std::condition_variable_any left_;
    std::size_t inside_ = 0;  // guarded by mutex_
};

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
