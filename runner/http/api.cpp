#include "http/api.hpp"

#include <algorithm>

#include <fmt/core.h>

#include <weir/text.hpp>

#include "cli/command_line.hpp"
#include "http/call.hpp"
#include "http/codes.hpp"
#include "model/near_miss.hpp"

namespace weir::http {
namespace {

std::string_view take_segment(std::string_view& path) {
    const std::string_view segment = path.substr(0, path.find('/', 1));
    path.remove_prefix(segment.size());
    return segment;
}

// What stands in `path` for the placeholders of `pattern`, if it has that shape.
std::optional<std::vector<std::string>> match(std::string_view pattern, std::string_view path) {
    std::vector<std::string> names;
    while (!pattern.empty() && !path.empty()) {
        const std::string_view wanted = take_segment(pattern);
        const std::string_view given = take_segment(path);
        if (wanted[1] >= 'A' && wanted[1] <= 'Z') {
            names.emplace_back(given.substr(1));
        } else if (wanted != given) {
            return std::nullopt;
        }
    }
    return pattern.empty() && (path.empty() || path == "/") ? std::optional(names) : std::nullopt;
}

// A misspelt parameter would otherwise widen a retry, or drop a key, without a word.
void check_parameters(const Route& route, const Request& request) {
    for (const auto& [name, value] : request.query) {
        if (std::ranges::find(route.parameters, name) == route.parameters.end()) {
            const std::string known = join(route.parameters, ", ");
            runner::refuse(fmt::format("{} is not a parameter of this route", quote(name)),
                           known.empty() ? "It takes none." : "It takes " + known + ".");
        }
    }
}

// Turns each payload into a string of its own text. A browser would round its large numbers.
Value previewed(const Value& value, std::size_t bytes_max) {
    if (const auto* payload = value.get_if<RawJson>()) {
        return to_storable_text(payload->text, bytes_max);
    }
    if (const auto* array = value.get_if<Array>()) {
        Array copy;
        for (const Value& element : *array) {
            copy.push_back(previewed(element, bytes_max));
        }
        return copy;
    }
    if (const auto* object = value.get_if<Object>()) {
        Object copy;
        for (const auto& [name, member] : *object) {
            copy.push_back({name, previewed(member, bytes_max)});
        }
        return copy;
    }
    return value;
}

}  // namespace

Api::Api(HttpConfig config, Client client, Logger logger, Turnstile& turnstile)
    : config_(std::move(config)),
      client_(std::move(client)),
      logger_(std::move(logger)),
      turnstile_(turnstile) {}

Reply Api::answer(const Context& context, const Request& request, Access access) const {
    const std::string_view path = std::string_view(request.path).substr(api_prefix.size());
    std::string allowed;
    for (const Route& route : routes()) {
        auto names = match(route.path, path);
        if (!names) {
            continue;
        }
        if (route.method != request.method) {
            allowed += (allowed.empty() ? "" : ", ") + route.method;
            continue;
        }
        const bool writes = route.method == "POST";
        require(writes ? Access::write : Access::read, access, config_);
        check_parameters(route, request);
        const std::string body = request.read_body();
        const Context bounded = context.within(config_.request_timeout);
        const Call call{bounded, client_, request, body, access, std::move(*names)};
        if (route.answer == produce) {
            return json_reply(produce(call));  // concurrent produces already share one connection
        }
        if (!body.empty()) {
            runner::refuse("this route takes no body", "Give its parameters in the query string.");
        }
        const auto preview = call.integer("preview", 16);
        Value result;
        turnstile_.pass(bounded, [&] { result = route.answer(call); });
        if (writes && !call.flag("dry_run")) {
            logger_.event(codes::http_repair, {request.path});
        }
        return json_reply(preview ? previewed(result, static_cast<std::size_t>(*preview)) : result);
    }
    return no_route(request, allowed);
}

Reply no_route(const Request& request, const std::string& allowed) {
    const Error error(codes::http_no_such_route,
                      fmt::format("there is no {} {}", request.method, quote(request.path)));
    Reply reply = error_reply(error, allowed.empty() ? 404 : 405);
    if (!allowed.empty()) {
        reply.headers.emplace_back("Allow", allowed);
    }
    return reply;
}

}  // namespace weir::http
