#pragma once

#include <sys/types.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <stop_token>

#include <weir/time.hpp>

namespace weir::http {

// A client's socket, on which every wait has a deadline and every request a budget of bytes.
// cpp-httplib alone times each read, not their sum, and takes any number of headers.
class Connection {
  public:
    enum class Fault : std::uint8_t { none, too_slow, too_large };

    // Owns the socket. `timeout` is for a whole request to arrive, and again for its reply to
    // leave.
    Connection(int socket, Duration timeout, std::stop_token stop);
    ~Connection();
    Connection(const Connection&) = delete;
    Connection& operator=(const Connection&) = delete;

    // Waits for a request's first byte, and starts its clock and the budget for its head.
    [[nodiscard]] bool await_request();

    // Replaces the budget, once the head is read.
    void allow(std::size_t bytes) { budget_ = bytes; }

    // As recv and send. After a fault, reads fail but a reply can still be written.
    ssize_t read(char* out, std::size_t size);
    ssize_t write(const char* bytes, std::size_t size);

    // Closing with input unread would reset the connection, and could cost the client its reply.
    void linger();

    [[nodiscard]] int socket() const { return socket_; }
    [[nodiscard]] Fault fault() const { return fault_; }
    [[nodiscard]] bool replied() const { return reply_by_ != Instant(); }

  private:
    [[nodiscard]] bool wait(short events, Instant deadline) const;
    [[nodiscard]] bool fill(Instant deadline);

    int socket_;
    Duration timeout_;
    std::stop_token stop_;

    Instant arrive_by_{};
    Instant reply_by_{};
    std::size_t budget_ = 0;
    Fault fault_ = Fault::none;

    // The library reads a request's head one byte at a time.
    std::array<char, 16'384> buffer_{};
    std::size_t begin_ = 0;
    std::size_t end_ = 0;
};

}  // namespace weir::http
