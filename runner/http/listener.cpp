// The one file that knows cpp-httplib.
#include "http/listener.hpp"

#include <sstream>

#include <fmt/core.h>
#include <httplib.h>

#include <weir/limits.hpp>

#include "http/acceptor.hpp"
#include "http/codes.hpp"
#include "http/connection.hpp"

namespace weir::http {
namespace {

constexpr std::string_view turned_away =
    "HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nConnection: close\r\nContent-Length: "
    "0\r\n\r\n";

// One connection, as the library reads and writes it.
class Wire final : public httplib::Stream {
  public:
    Wire(int socket, Duration timeout, std::stop_token stop)
        : connection(socket, timeout, std::move(stop)) {}

    [[nodiscard]] bool is_readable() const override { return true; }
    [[nodiscard]] bool is_writable() const override { return true; }
    ssize_t read(char* out, size_t size) override {
        const ssize_t count = connection.read(out, size);
        if (head && count > 0) {
            head->append(out, static_cast<std::size_t>(count));
        }
        return count;
    }
    ssize_t write(const char* bytes, size_t size) override { return connection.write(bytes, size); }
    void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
    void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
    [[nodiscard]] socket_t socket() const override { return connection.socket(); }

    Connection connection;
    bool reusable = false;            // the last request was read to its end
    std::optional<std::string> head;  // the request's bytes so far, until its headers have ended
};

// The library hands its handlers no connection, but each has a thread of its own.
thread_local Wire* current_wire = nullptr;

Refusal unreadable(int status, std::string problem) {
    return {status, Error(codes::http_unreadable, std::move(problem))};
}

bool has_body(const httplib::Request& request) {
    const std::string length = request.get_header_value("Content-Length");
    return request.has_header("Transfer-Encoding") || (!length.empty() && length != "0");
}

// The library's own reading keeps only the end of a value that holds an =.
void read_query(const std::string& target, Request& request) {
    for (std::size_t at = target.find('?'); at != std::string::npos;) {
        const std::size_t end = target.find('&', at + 1);
        const std::string pair = target.substr(at + 1, end - at - 1);
        const std::string name = pair.substr(0, pair.find('='));
        if (!pair.empty()) {
            const std::string value = pair.substr(std::min(name.size() + 1, pair.size()));
            request.query.emplace(httplib::detail::decode_url(name, true),
                                  httplib::detail::decode_url(value, true));
        }
        at = end;
    }
}

// The library percent-decodes the values of headers, so they are read again from the request's own
// bytes. Like the library, this skips a line that lacks its CR, its colon or its value.
httplib::Headers headers_as_written(const std::string& head) {
    httplib::Headers headers;
    std::istringstream lines(head);
    std::string line;
    std::getline(lines, line);  // the method and the target
    while (std::getline(lines, line)) {
        const std::size_t colon = line.find(':');
        if (colon == std::string::npos || !line.ends_with('\r')) {
            continue;
        }
        line.pop_back();
        line.erase(line.find_last_not_of(" \t") + 1);
        if (const auto value = line.find_first_not_of(" \t", colon + 1);
            value != std::string::npos) {
            headers.emplace(line.substr(0, colon), line.substr(value));
        }
    }
    return headers;
}

Request translate(const httplib::Request& from) {
    Request request{.method = from.method == "HEAD" ? "GET" : from.method, .path = from.path};
    read_query(from.target, request);
    for (const auto& [name, value] : from.headers) {
        std::string lower(name.size(), ' ');
        std::ranges::transform(name, lower.begin(),
                               [](unsigned char c) { return std::tolower(c); });
        request.headers.emplace(std::move(lower), value);
    }
    return request;
}

void translate(Reply reply, httplib::Response& to) {
    to.status = reply.status;
    to.body = std::move(reply.body);
    to.set_header("Content-Type", reply.content_type);
    for (const auto& [name, value] : reply.headers) {
        to.set_header(name, value);
    }
}

}  // namespace

// It derives for `process_request`, the library's only way to serve a stream of our own.
class Listener::Server final : public httplib::Server {
  public:
    Server(const HttpConfig& config, weir::Logger logger, Answer answer)
        : config_(config), log_(std::move(logger)), answer_(std::move(answer)) {
        route();
        acceptor_.emplace(config_.listen, [this](int socket) { admit(socket); });
    }

    ~Server() override { stopping_.request_stop(); }

    [[nodiscard]] const std::string& url() const { return acceptor_->url(); }

  private:
    struct Worker {
        std::atomic<bool> done = false;
        std::jthread thread;
    };

    void route() {
        set_default_headers({{"Cache-Control", "no-store"},
                             {"X-Content-Type-Options", "nosniff"},
                             {"Referrer-Policy", "no-referrer"}});
        // Only a handler registered with Post is given the means to read a body.
        set_pre_routing_handler([this](const httplib::Request& in, httplib::Response& out) {
            if (in.method == "POST") {
                return HandlerResponse::Unhandled;
            }
            respond(in, out, nullptr);
            return HandlerResponse::Handled;
        });
        Post(".*", [this](const httplib::Request& in, httplib::Response& out,
                          const httplib::ContentReader& reader) { respond(in, out, &reader); });
        set_error_handler(Handler([this](const httplib::Request& /*in*/, httplib::Response& out) {
            if (out.body.empty()) {
                translate(guarded([&]() -> Reply { throw read_failure(431, out.status); }), out);
            }
        }));
        set_post_routing_handler([](const httplib::Request& /*in*/, httplib::Response& out) {
            out.headers.erase("Keep-Alive");
            out.headers.erase("Accept-Ranges");
            if (!current_wire->reusable && !out.has_header("Connection")) {
                out.set_header("Connection", "close");
            }
        });
    }

    // Runs on the accepting thread, which alone touches `workers_`.
    void admit(int socket) {
        workers_.remove_if([](const Worker& worker) { return worker.done.load(); });
        auto wire = std::make_shared<Wire>(socket, config_.request_timeout, stopping_.get_token());
        try {
            if (workers_.size() >= limits::http_connections_max) {
                throw Error(codes::http_overloaded, "too many connections are open");
            }
            Worker& worker = workers_.emplace_back();
            worker.thread = std::jthread([this, wire, &worker]() mutable {
                converse(*wire);
                wire.reset();
                worker.done = true;
            });
        } catch (...) {
            workers_.remove_if([](const Worker& worker) { return !worker.thread.joinable(); });
            log_.failure(current_error());
            wire->connection.write(turned_away.data(), turned_away.size());
        }
    }

    void converse(Wire& wire) {
        current_wire = &wire;
        const auto prepare = [&](httplib::Request& request) {
            request.headers = headers_as_written(*std::exchange(wire.head, std::nullopt));
            // Leaves room for the framing of chunks. The body itself is counted as it is read.
            wire.connection.allow(2 * config_.max_body_bytes + limits::http_head_bytes_max);
            // Neither is worth its cost in time: the library compresses at Brotli's slowest.
            request.ranges.clear();
            request.headers.erase("Accept-Encoding");
        };
        try {
            for (bool closed = false; !closed && wire.connection.await_request();) {
                wire.reusable = false;
                wire.head.emplace();
                if (!process_request(wire, false, closed, prepare) || !wire.reusable) {
                    wire.connection.linger();
                    return;
                }
            }
        } catch (...) {
            log_.failure(current_error());
        }
    }

    void respond(const httplib::Request& in, httplib::Response& out,
                 const httplib::ContentReader* reader) {
        current_wire->reusable = !has_body(in);
        Request request = translate(in);
        request.read_body = [&] {
            return reader != nullptr && has_body(in) ? read_body(in, *reader) : "";
        };
        translate(guarded([&] { return answer_({.stop = stopping_.get_token()}, request); }), out);
    }

    std::string read_body(const httplib::Request& in, const httplib::ContentReader& reader) const {
        if (in.has_header("Content-Encoding") || in.is_multipart_form_data()) {
            throw unreadable(415, "the body must be plain JSON, not compressed or multipart");
        }
        const auto most = static_cast<std::size_t>(config_.max_body_bytes);
        bool fits = in.get_header_value<std::uint64_t>("Content-Length") <= most;
        std::string body;
        const bool whole = fits && reader([&](const char* bytes, std::size_t size) {
                               body.append(bytes, size);
                               return fits = body.size() <= most;
                           });
        if (!fits) {
            throw unreadable(413, fmt::format("the body is over the limit of {} bytes", most));
        }
        if (!whole) {
            throw read_failure(413, 400);
        }
        current_wire->reusable = true;
        return body;
    }

    [[nodiscard]] Refusal read_failure(int if_too_large, int otherwise) const {
        switch (current_wire->connection.fault()) {
            case Connection::Fault::too_slow:
                return unreadable(408, fmt::format("the request took over {} to arrive",
                                                   format_duration(config_.request_timeout)));
            case Connection::Fault::too_large:
                return unreadable(if_too_large, "the request is too large");
            default:
                return unreadable(otherwise, "the request is not valid HTTP");
        }
    }

    // The caller's own mistakes are in its reply. Only what an operator should know is logged.
    template <typename Make>
    Reply guarded(const Make& make) const {
        try {
            return make();
        } catch (...) {
            Reply reply = failure_reply();
            const Error error = current_error();
            if (error.is(codes::http_not_allowed) || error.is(codes::http_unreadable) ||
                (reply.status >= 500 && !error.is(codes::cancelled))) {
                log_.failure(error);
            }
            return reply;
        }
    }

    const HttpConfig config_;
    const weir::Logger log_;
    const Answer answer_;
    std::stop_source stopping_;

    // Last, so that the acceptor ends before the workers, and they before what they use.
    std::list<Worker> workers_;
    std::optional<Acceptor> acceptor_;
};

Listener::Listener(const HttpConfig& config, const Logger& logger, Answer answer)
    : server_(std::make_unique<Server>(config, logger, std::move(answer))) {}

Listener::~Listener() = default;

const std::string& Listener::url() const { return server_->url(); }

}  // namespace weir::http
