#pragma once

#include <functional>
#include <string>
#include <thread>

#include "base/file_descriptor.hpp"

namespace weir::http {

// A listening socket, and the thread that accepts its connections. The HTTP library's own ends for
// good at a passing error, shares its port with other runners, and leaks into child processes.
class Acceptor {
  public:
    // `listen` is HOST:PORT. `admit` runs on the accepting thread, and owns the socket that it is
    // given. Throws codes::http_cannot_listen.
    Acceptor(const std::string& listen, std::function<void(int socket)> admit);
    ~Acceptor();
    Acceptor(const Acceptor&) = delete;
    Acceptor& operator=(const Acceptor&) = delete;

    // With the port that the system chose, if the one asked for is 0.
    [[nodiscard]] const std::string& url() const { return url_; }

  private:
    FileDescriptor socket_;
    std::string url_;
    std::jthread thread_;
};

}  // namespace weir::http
