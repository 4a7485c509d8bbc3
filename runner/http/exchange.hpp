// A request and its reply, apart from the library that reads and writes them.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include <weir/error.hpp>
#include <weir/message.hpp>

namespace weir::http {

// The WWW-Authenticate header of a 401.
inline constexpr std::string_view bearer_challenge = "Bearer realm=\"weir\"";

struct Request {
    std::string method{};
    std::string path{};                                              // decoded
    std::multimap<std::string, std::string, std::less<>> query{};    // decoded
    std::multimap<std::string, std::string, std::less<>> headers{};  // names in lower case

    // Reads the body, which stays unread for a request that is refused. Call it once at most.
    std::function<std::string()> read_body{};

    // Repeats are joined by commas, as HTTP defines them.
    [[nodiscard]] std::optional<std::string> header(std::string_view name) const;
};

struct Reply {
    int status = 200;
    std::string content_type = "application/json";
    std::string body{};
    Headers headers{};
};

// An error that belongs to HTTP itself, and so names its own status.
struct Refusal : Error {
    Refusal(int http_status, const Error& error) : Error(error), status(http_status) {}
    int status;
};

[[nodiscard]] Reply json_reply(const Value& value, int status = 200);
[[nodiscard]] Reply error_reply(const Error& error, int status);

// Inside a catch block: the exception as {"error": {...}}, with the status that fits its code.
[[nodiscard]] Reply failure_reply();

}  // namespace weir::http
