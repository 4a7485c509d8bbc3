// Plain HTTP/1.1 to a port on loopback, byte for byte, so that a test can also send what is wrong.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include <weir/value.hpp>

#include "support/file_descriptor.hpp"
#include "support/process.hpp"

namespace weir::test {

struct HttpReply {
    int status = 0;                                // 0 if the connection closed without a reply
    std::map<std::string, std::string> headers{};  // names in lower case
    std::string body{};

    [[nodiscard]] Value json() const { return parse_json(body); }
    [[nodiscard]] std::string code() const { return to_text(json()["error"]["code"]); }
};

class HttpConnection {
  public:
    explicit HttpConnection(int port);

    // False once the server has closed the connection.
    bool send(std::string_view bytes) const;

    [[nodiscard]] bool has_reply() const;
    HttpReply receive();

    // For a reply that has no body, such as one to HEAD.
    HttpReply receive_head();

  private:
    bool read_more();

    FileDescriptor socket_;
    std::string received_;
};

// Makes each request on a new connection.
struct HttpClient {
    int port = 0;
    std::map<std::string, std::string> headers{};  // Host is the server's own unless it is here

    [[nodiscard]] HttpClient with(const std::string& name, const std::string& value) const;
    [[nodiscard]] HttpClient with_token(const std::string& token) const;

    HttpReply request(const std::string& method, const std::string& target,
                      const std::string& body = {}) const;
    [[nodiscard]] HttpReply get(const std::string& target) const { return request("GET", target); }
    HttpReply post(const std::string& target, const std::string& body = {}) const {
        return request("POST", target, body);
    }
};

// An [http] table on a free port. `more` is further lines of it.
[[nodiscard]] std::string http_toml(const std::string& more = {});

// A client of the runner's server, once it listens.
[[nodiscard]] HttpClient http_client_of(Process& runner);

}  // namespace weir::test
