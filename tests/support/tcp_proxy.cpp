#include "support/tcp_proxy.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <condition_variable>
#include <list>
#include <mutex>
#include <set>
#include <string_view>
#include <thread>

#include "support/loopback.hpp"

namespace weir::test {
namespace {

// PostgreSQL's ReadyForQuery message, outside a transaction.
constexpr std::string_view ready_and_idle{"Z\0\0\0\5I", 6};

struct Link {
    FileDescriptor client;
    FileDescriptor server;
    bool doomed = false;  // its next committed reply is to be dropped
    bool stranded = false;

    void close() const {
        shutdown(client.get(), SHUT_RDWR);
        shutdown(server.get(), SHUT_RDWR);
    }
};

bool send_all(int socket, std::string_view bytes) {
    const int on = 1;
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    return send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

}  // namespace

class TcpProxy::State {
  public:
    explicit State(int target_port) {
        while (!listener_) {
            port = free_port();
            listener_ = listen_on(port);
        }
        acceptor_ = std::jthread([this, target_port] { accept_all(target_port); });
    }

    ~State() {
        shutdown(listener_->get(), SHUT_RDWR);
        acceptor_.join();
        cut();
    }

    void cut() {
        const std::lock_guard lock(mutex);
        for (const Link& link : links) {
            link.close();
        }
    }

    int port = 0;

    std::mutex mutex;
    std::condition_variable_any resumed;
    bool stalled = false;
    std::string marker;
    std::size_t dropped = 0;
    std::string strand_marker;
    std::size_t stranded = 0;
    std::size_t accepted = 0;
    std::list<Link> links;

  private:
    void accept_all(int target_port) {
        for (int socket = 0;
             (socket = accept4(listener_->get(), nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
            FileDescriptor client = opened(socket, "accept4");
            auto server = connect_to(target_port);
            const std::lock_guard lock(mutex);
            ++accepted;
            pumps_.remove_if([&](const auto& each) { return ended_.erase(each.get_id()) > 0; });
            if (server) {
                const auto link =
                    links.insert(links.end(), {std::move(client), std::move(*server)});
                pumps_.emplace_back([this, link](const std::stop_token& stop) {
                    pump(stop, *link);
                    const std::lock_guard ending(mutex);
                    links.erase(link);
                    ended_.insert(std::this_thread::get_id());
                });
            }
        }
    }

    void pump(const std::stop_token& stop, Link& link) {
        std::array<pollfd, 2> ends{{{link.client.get(), POLLIN}, {link.server.get(), POLLIN}}};
        std::string buffer(std::size_t{1} << 16U, '\0');
        while (poll(ends.data(), ends.size(), -1) > 0) {
            const bool request = ends[0].revents != 0;
            const ssize_t size = recv(ends.at(request ? 0 : 1).fd, buffer.data(), buffer.size(), 0);
            const std::string_view bytes(buffer.data(), size > 0 ? size : 0);
            if (!admit(stop, link, request, bytes) || bytes.empty() ||
                !send_all(ends.at(request ? 1 : 0).fd, bytes)) {
                return;
            }
        }
    }

    // Waits out a stall, and tells whether the bytes go on.
    bool admit(const std::stop_token& stop, Link& link, bool request, std::string_view bytes) {
        std::unique_lock lock(mutex);
        const auto take = [&](std::string& text) {
            const bool found =
                request && !text.empty() && bytes.find(text) != std::string_view::npos;
            return found && !std::exchange(text, {}).empty();
        };
        if (take(strand_marker)) {
            link.stranded = true;
            ++stranded;
        }
        if (!resumed.wait(lock, stop, [&] { return !stalled && !link.stranded; })) {
            return false;
        }
        link.doomed |= take(marker);
        const bool drop = !request && link.doomed && bytes.ends_with(ready_and_idle);
        dropped += drop ? 1 : 0;
        return !drop;
    }

    std::optional<FileDescriptor> listener_;
    std::set<std::thread::id> ended_;  // pumps that are yet to be joined
    std::list<std::jthread> pumps_;
    std::jthread acceptor_;
};

TcpProxy::TcpProxy(int target_port) : state_(std::make_unique<State>(target_port)) {}
TcpProxy::~TcpProxy() = default;

int TcpProxy::port() const { return state_->port; }
void TcpProxy::cut() { state_->cut(); }

void TcpProxy::stall() {
    const std::lock_guard lock(state_->mutex);
    state_->stalled = true;
}

void TcpProxy::resume() {
    const std::lock_guard lock(state_->mutex);
    state_->stalled = false;
    state_->strand_marker.clear();
    for (Link& link : state_->links) {
        link.stranded = false;
    }
    state_->resumed.notify_all();
}

void TcpProxy::strand() {
    const std::lock_guard lock(state_->mutex);
    for (Link& link : state_->links) {
        link.stranded = true;
    }
}

void TcpProxy::strand_at(std::string text) {
    const std::lock_guard lock(state_->mutex);
    state_->strand_marker = std::move(text);
}

std::size_t TcpProxy::requests_stranded() const {
    const std::lock_guard lock(state_->mutex);
    return state_->stranded;
}

void TcpProxy::drop_reply_to(std::string text) {
    const std::lock_guard lock(state_->mutex);
    state_->marker = std::move(text);
}

std::size_t TcpProxy::replies_dropped() const {
    const std::lock_guard lock(state_->mutex);
    return state_->dropped;
}

std::size_t TcpProxy::connections() const {
    const std::lock_guard lock(state_->mutex);
    return state_->accepted;
}

}  // namespace weir::test
