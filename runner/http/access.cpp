#include "http/access.hpp"

#include <strings.h>

#include <fmt/core.h>

#include <weir/text.hpp>

#include "config/address.hpp"
#include "http/codes.hpp"
#include "http/digest.hpp"

namespace weir::http {
namespace {

Refusal foreign(std::string_view header, std::string_view value) {
    return {403, Error(codes::http_not_allowed,
                       fmt::format("with no token set, the {} {} is refused", header, quote(value)))
                     .with_fix("Use localhost or a loopback address, or set a token in [http].")};
}

void require_local(const Request& request) {
    const std::string host = request.header("host").value_or("");
    const auto address = config::parse_address(host);
    if (!address || !address->is_loopback()) {
        throw foreign("Host", host);
    }
    if (const auto origin = request.header("origin"); origin && *origin != "http://" + host) {
        throw foreign("Origin", *origin);
    }
}

std::string bearer_token(const Request& request) {
    constexpr std::string_view scheme = "Bearer ";
    const std::string header = request.header("authorization").value_or("");
    const bool is_bearer = strncasecmp(header.c_str(), scheme.data(), scheme.size()) == 0;
    return is_bearer ? header.substr(scheme.size()) : "";
}

}  // namespace

Access access_of(const Request& request, const HttpConfig& config) {
    if (!config.has_token()) {
        require_local(request);
        return Access::read;
    }
    const std::string given = bearer_token(request);
    if (given.empty()) {
        return Access::none;
    }
    const bool writes = same_secret(given, config.token);
    const bool reads = same_secret(given, config.read_token);
    if (writes) {
        return Access::write;
    }
    return reads ? Access::read : Access::none;
}

void require(Access needed, Access granted, const HttpConfig& config) {
    if (granted >= needed) {
        return;
    }
    if (granted == Access::none) {
        throw Refusal(401, Error(codes::http_not_allowed, "the token is missing or wrong"));
    }
    if (config.token.empty()) {
        throw Refusal(403, Error(codes::http_not_allowed, "this server is read-only")
                               .with_fix("Set `token` in [http], and restart the runner."));
    }
    throw Refusal(403, Error(codes::http_not_allowed, "this token only reads"));
}

}  // namespace weir::http
