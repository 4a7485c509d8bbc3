#include "reply.hpp"

#include <algorithm>

#include <boost/json/parse.hpp>
#include <boost/json/parser.hpp>

#include "child.hpp"

namespace weir::exec {
namespace {

namespace json = boost::json;

constexpr std::string_view white_space = " \t\r";

json::parse_options deep_enough() {
    json::parse_options options;
    options.max_depth = 513;  // the deepest payload, inside a line
    return options;
}

// Takes one value, and the punctuation before it, off the front of valid JSON.
std::string_view take_value(std::string_view& rest) {
    rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r:,"), rest.size()));
    json::parser parser({}, deep_enough());
    json::error_code ignored;
    const std::string_view value = rest.substr(0, parser.write_some(rest, ignored));
    rest.remove_prefix(value.size());
    return value.substr(0, value.find_last_not_of(white_space) + 1);
}

std::string text(const json::object& line, std::string_view name, std::string_view fallback = {}) {
    const json::value* value = line.if_contains(name);
    if (value == nullptr || value->is_null()) {
        return std::string(fallback);
    }
    if (!value->is_string()) {
        throw Fault("wrote a line whose " + std::string(name) + " is not a string");
    }
    return std::string(value->get_string());
}

std::optional<std::int64_t> count(const json::object& line, std::string_view name) {
    const json::value* value = line.if_contains(name);
    if (value == nullptr || value->is_null()) {
        return std::nullopt;
    }
    json::error_code fault;
    const auto number = value->to_number<std::int64_t>(fault);
    if (fault || number < 0) {
        throw Fault("wrote a line whose " + std::string(name) + " is not a whole number");
    }
    return number;
}

// Slices the line, because writing a parsed value out again would change its numbers.
Emit read_emit(const json::object& parsed, std::string_view line) {
    Emit emit{.stream = text(parsed, "stream"), .fields = "{"};
    line.remove_prefix(line.find('{') + 1);
    while (!line.starts_with('}')) {
        const std::string_view name = take_value(line);
        const std::string_view value = take_value(line);
        line.remove_prefix(line.find_first_not_of(white_space));
        if (name == R"("payload")") {
            emit.payload = value;
        } else if (name != R"("type")" && name != R"("stream")" && value != "null") {
            emit.fields.append(emit.fields.size() > 1 ? "," : "")
                .append(name)
                .append(":")
                .append(value);
        }
    }
    emit.fields += '}';
    if (emit.stream.empty() || emit.payload.empty()) {
        throw Fault("wrote an emit without its stream or its payload");
    }
    return emit;
}

handler::Result read_result(const json::object& line) {
    const std::string outcome = text(line, "outcome");
    if (outcome == "ok") {
        return handler::ok();
    }
    if (outcome == "retry") {
        return handler::retry(text(line, "error", "the program asked for a retry"));
    }
    if (outcome == "terminal") {
        return handler::terminal(text(line, "error", "the program reported a terminal failure"));
    }
    if (outcome == "delay") {
        constexpr auto longest =
            std::chrono::floor<std::chrono::milliseconds>(handler::Duration::max());
        const std::chrono::milliseconds wait(count(line, "delay_ms").value_or(1000));
        return handler::delay(std::min(wait, longest), text(line, "error"));
    }
    throw Fault(
        "wrote a line with neither a type of heartbeat, emit or log, nor an outcome of ok, "
        "retry, terminal or delay");
}

}  // namespace

Reply read_reply(std::string_view line) {
    if (line.find_first_not_of(white_space) == std::string_view::npos) {
        return Blank{};
    }
    json::error_code fault;
    const json::value value = json::parse(line, fault, {}, deep_enough());
    if (fault || !value.is_object()) {
        // The line isn't quoted: it may hold a payload, and this text is logged.
        throw Fault(
            "wrote a line that is not a JSON object; what is meant for people goes to stderr");
    }
    const json::object& object = value.get_object();
    const std::string type = text(object, "type");
    if (type == "heartbeat") {
        return Heartbeat{};
    }
    if (type == "emit") {
        return read_emit(object, line);
    }
    if (type == "log") {
        return Log{text(object, "level", "info"), text(object, "message")};
    }
    return Answer{read_result(object), count(object, "message_id")};
}

}  // namespace weir::exec
