#include "http/acceptor.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>
#include <memory>
#include <system_error>

#include <fmt/core.h>

#include <weir/context.hpp>
#include <weir/error.hpp>

#include "config/address.hpp"
#include "http/codes.hpp"

namespace weir::http {
namespace {

void set_option(const FileDescriptor& socket, int level, int name, int value) {
    ::setsockopt(socket.get(), level, name, &value, sizeof value);
}

// On the first of the host's addresses that can be had.
FileDescriptor listen_on(const config::Address& address) {
    const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    const int status = ::getaddrinfo(address.host.c_str(),
                                     std::to_string(address.port.value()).c_str(), &hints, &found);
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
    std::string cause = "the host is not known";
    for (const addrinfo* at = status == 0 ? found : nullptr; at != nullptr; at = at->ai_next) {
        FileDescriptor socket(::socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
        if (socket.get() >= 0) {
            set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
            set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
            if (at->ai_family == AF_INET6) {
                set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
            }
            if (::bind(socket.get(), at->ai_addr, at->ai_addrlen) == 0 &&
                ::listen(socket.get(), SOMAXCONN) == 0) {
                return socket;
            }
        }
        cause = std::generic_category().message(errno);
    }
    throw Error(codes::http_cannot_listen,
                fmt::format("can't listen on {}: {}", address.text(), cause));
}

int port_of(const FileDescriptor& socket) {
    static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));
    sockaddr_in6 bound{};
    socklen_t size = sizeof bound;
    ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&bound), &size);
    return ntohs(bound.sin6_port);
}

}  // namespace

Acceptor::Acceptor(const std::string& listen, std::function<void(int socket)> admit) {
    config::Address address = config::parse_address(listen).value();
    socket_ = listen_on(address);
    address.port = port_of(socket_);
    url_ = "http://" + address.text();
    thread_ = std::jthread([this, admit = std::move(admit)](const std::stop_token& stop) {
        const Context context{.stop = stop};
        while (!context.ended()) {
            if (const int socket = ::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC);
                socket >= 0) {
                admit(socket);
            } else {
                static_cast<void>(context.sleep(std::chrono::milliseconds(20)));
            }
        }
    });
}

Acceptor::~Acceptor() {
    thread_.request_stop();
    ::shutdown(socket_.get(), SHUT_RDWR);  // ends accept4
}

}  // namespace weir::http
