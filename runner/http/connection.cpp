#include "http/connection.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include <weir/limits.hpp>

namespace weir::http {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds stop_check_interval = 100ms;
constexpr Duration linger_max = 1s;

bool should_retry() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

Connection::Connection(int socket, Duration timeout, std::stop_token stop)
    : socket_(socket), timeout_(timeout), stop_(std::move(stop)) {}

Connection::~Connection() {
    shutdown(socket_, SHUT_RDWR);
    close(socket_);
}

bool Connection::await_request() {
    if (stop_.stop_requested() || (begin_ == end_ && !fill(steady_now() + timeout_))) {
        return false;
    }
    arrive_by_ = steady_now() + timeout_;
    reply_by_ = {};
    budget_ = limits::http_head_bytes_max;
    return true;
}

ssize_t Connection::read(char* out, std::size_t size) {
    if (budget_ == 0) {
        fault_ = Fault::too_large;
        return -1;
    }
    if (begin_ == end_ && !fill(arrive_by_)) {
        fault_ = steady_now() >= arrive_by_ ? Fault::too_slow : Fault::none;
        return -1;
    }
    const std::size_t count = std::min({size, budget_, end_ - begin_});
    std::copy_n(buffer_.data() + begin_, count, out);
    begin_ += count;
    budget_ -= count;
    return static_cast<ssize_t>(count);
}

ssize_t Connection::write(const char* bytes, std::size_t size) {
    if (!replied()) {
        reply_by_ = steady_now() + timeout_;
    }
    for (std::size_t done = 0; done < size;) {
        const ssize_t sent = send(socket_, bytes + done, size - done, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent >= 0) {
            done += static_cast<std::size_t>(sent);
        } else if (!should_retry() || !wait(POLLOUT, reply_by_)) {
            return -1;
        }
    }
    return static_cast<ssize_t>(size);
}

void Connection::linger() {
    shutdown(socket_, SHUT_WR);
    const Instant deadline = steady_now() + linger_max;
    while (fill(deadline)) {
    }
}

bool Connection::wait(short events, Instant deadline) const {
    while (!stop_.stop_requested() && steady_now() < deadline) {
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - steady_now());
        pollfd watched{.fd = socket_, .events = events};
        if (poll(&watched, 1,
                 static_cast<int>(std::clamp(left, 0ms, stop_check_interval).count())) > 0) {
            return true;
        }
    }
    return false;
}

bool Connection::fill(Instant deadline) {
    while (wait(POLLIN, deadline)) {
        const ssize_t received = recv(socket_, buffer_.data(), buffer_.size(), MSG_DONTWAIT);
        if (received >= 0 || !should_retry()) {
            begin_ = 0;
            end_ = static_cast<std::size_t>(std::max<ssize_t>(received, 0));
            return received > 0;
        }
    }
    return false;
}

}  // namespace weir::http
