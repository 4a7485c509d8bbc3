#pragma once

#include <functional>
#include <memory>
#include <string>

#include <weir/config.hpp>
#include <weir/context.hpp>

#include "http/exchange.hpp"

namespace weir::http {

// Speaks HTTP, with a thread for each connection, so that a slow client holds up only itself.
class Listener {
  public:
    // Called on any thread. What it throws is the reply. The context ends with the listener.
    using Answer = std::function<Reply(const Context&, const Request&)>;

    // Serves until it is destroyed. Throws codes::http_cannot_listen.
    Listener(const HttpConfig& config, const Logger& logger, Answer answer);
    ~Listener();
    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;

    // With the port that the system chose, if the config's is 0.
    [[nodiscard]] const std::string& url() const;

  private:
    class Server;
    std::unique_ptr<Server> server_;
};

}  // namespace weir::http
