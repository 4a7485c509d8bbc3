#include "http/exchange.hpp"

#include "http/codes.hpp"

namespace weir::http {
namespace {

int status_of(const Error& error) {
    const std::initializer_list<std::pair<const Code&, int>> statuses{
        {codes::invalid_argument, 400}, {codes::invalid_message, 400},
        {codes::payload_not_json, 400}, {codes::no_such_stream, 404},
        {codes::no_such_group, 404},    {codes::no_such_schedule, 404},
        {codes::no_such_message, 404},  {codes::payload_too_large, 413},
        {codes::cancelled, 503}};
    for (const auto& [code, status] : statuses) {
        if (error.is(code)) {
            return status;
        }
    }
    return error.transient() ? 503 : 500;
}

}  // namespace

std::optional<std::string> Request::header(std::string_view name) const {
    std::optional<std::string> joined;
    for (auto [at, end] = headers.equal_range(name); at != end; ++at) {
        joined = joined ? *joined + ", " + at->second : at->second;
    }
    return joined;
}

Reply json_reply(const Value& value, int status) {
    return {.status = status, .body = to_json(value) + "\n"};
}

Reply error_reply(const Error& error, int status) {
    Reply reply = json_reply(Object{{"error", error.to_value()}}, status);
    if (status == 401) {
        reply.headers.emplace_back("WWW-Authenticate", bearer_challenge);
    }
    return reply;
}

Reply failure_reply() {
    try {
        throw;
    } catch (const Refusal& refusal) {
        return error_reply(refusal, refusal.status);
    } catch (...) {
        const Error error = current_error();
        return error_reply(error, status_of(error));
    }
}

}  // namespace weir::http
