#include "support/http_client.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <stdexcept>

#include <fmt/core.h>

#include "support/eventually.hpp"
#include "support/loopback.hpp"

namespace weir::test {
namespace {

bool is_readable(int socket, std::chrono::milliseconds within) {
    pollfd watched{.fd = socket, .events = POLLIN};
    return poll(&watched, 1, static_cast<int>(within.count())) > 0;
}

HttpReply parse_head(const std::string& head) {
    HttpReply reply{.status = std::stoi(head.substr(head.find(' ')))};
    for (std::string line : split_lines(head)) {
        line.pop_back();  // the \r
        if (const std::size_t colon = line.find(':'); colon != std::string::npos) {
            std::string name = line.substr(0, colon);
            for (char& c : name) {
                c = static_cast<char>(std::tolower(c));
            }
            const std::size_t start = line.find_first_not_of(' ', colon + 1);
            reply.headers[name] = line.substr(std::min(start, line.size()));
        }
    }
    return reply;
}

}  // namespace

HttpConnection::HttpConnection(int port) : socket_(connect_to(port).value()) {}

bool HttpConnection::send(std::string_view bytes) const {
    return ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

bool HttpConnection::has_reply() const { return is_readable(socket_.get(), {}); }

bool HttpConnection::read_more() {
    if (!is_readable(socket_.get(), patience)) {
        throw std::runtime_error("the HTTP server neither answered nor closed the connection");
    }
    std::array<char, 65'536> piece{};
    const ssize_t size = recv(socket_.get(), piece.data(), piece.size(), 0);
    received_.append(piece.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
    return size > 0;
}

HttpReply HttpConnection::receive_head() {
    constexpr std::string_view blank_line = "\r\n\r\n";
    while (received_.find(blank_line) == std::string::npos) {
        if (!read_more()) {
            return {};
        }
    }
    const std::size_t start = received_.find(blank_line) + blank_line.size();
    HttpReply reply = parse_head(received_.substr(0, start));
    received_.erase(0, start);
    return reply;
}

HttpReply HttpConnection::receive() {
    HttpReply reply = receive_head();
    const std::size_t length =
        reply.status == 0 ? 0 : std::stoul(reply.headers.at("content-length"));
    while (received_.size() < length && read_more()) {
    }
    reply.body = received_.substr(0, length);
    received_.erase(0, length);
    return reply;
}

HttpClient HttpClient::with(const std::string& name, const std::string& value) const {
    HttpClient copy = *this;
    copy.headers[name] = value;
    return copy;
}

HttpClient HttpClient::with_token(const std::string& token) const {
    return with("Authorization", "Bearer " + token);
}

HttpReply HttpClient::request(const std::string& method, const std::string& target,
                              const std::string& body) const {
    auto all = headers;
    all.try_emplace("Host", fmt::format("127.0.0.1:{}", port));
    if (!body.empty() && !all.contains("Transfer-Encoding")) {
        all.try_emplace("Content-Length", std::to_string(body.size()));
    }
    std::string text = fmt::format("{} {} HTTP/1.1\r\n", method, target);
    for (const auto& [name, value] : all) {
        text += fmt::format("{}: {}\r\n", name, value);
    }
    HttpConnection connection(port);
    connection.send(text + "\r\n" + body);
    return connection.receive();
}

std::string http_toml(const std::string& more) {
    return "[http]\nlisten = \"127.0.0.1:0\"\n" + more + "\n";
}

HttpClient http_client_of(Process& runner) {
    const std::string url = runner.wait_for_code("SQL0310")["url"];
    return {.port = std::stoi(url.substr(url.rfind(':') + 1))};
}

}  // namespace weir::test
