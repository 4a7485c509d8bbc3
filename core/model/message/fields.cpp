// A message's fields and options, to and from objects.
#include <limits>

#include <fmt/core.h>

#include <weir/codes.hpp>
#include <weir/error.hpp>
#include <weir/message.hpp>
#include <weir/text.hpp>

#include "model/message/options.hpp"

namespace weir {
namespace {

// Each reader returns what the value should have been, or nothing if it was read.
using Wanted = std::string_view;

template <typename T>
Wanted read_exactly(const Value& value, T& out, Wanted wanted) {
    const T* held = value.get_if<T>();
    if (held == nullptr) {
        return wanted;
    }
    out = *held;
    return {};
}

template <typename T, typename Parse>
Wanted read_parsed(const Value& value, T& out, Parse parse, Wanted wanted) {
    const auto* text = value.get_if<std::string>();
    const std::optional<T> parsed = text != nullptr ? parse(*text) : std::nullopt;
    if (!parsed) {
        return wanted;
    }
    out = *parsed;
    return {};
}

Wanted read(const Value& value, std::string& out) { return read_exactly(value, out, "a string"); }
Wanted read(const Value& value, bool& out) { return read_exactly(value, out, "true or false"); }
Wanted read(const Value& value, std::int64_t& out) {
    return read_exactly(value, out, "an integer");
}

Wanted read(const Value& value, std::int32_t& out) {
    const auto* wide = value.get_if<std::int64_t>();
    if (wide == nullptr || !std::in_range<std::int32_t>(*wide)) {
        return "a 32-bit integer";
    }
    out = static_cast<std::int32_t>(*wide);
    return {};
}

Wanted read(const Value& value, double& out) {
    const auto* whole = value.get_if<std::int64_t>();
    return read_exactly(whole != nullptr ? Value(static_cast<double>(*whole)) : value, out,
                        "a number");
}

Wanted read(const Value& value, Duration& out) {
    return read_parsed(to_text(value), out, parse_duration, R"(a duration such as "30s")");
}

Wanted read(const Value& value, Time& out) {
    return read_parsed(to_text(value), out, parse_time,
                       R"(an RFC 3339 time such as "2026-03-01T09:00:00Z")");
}

Wanted read(const Value& value, Concurrency& out) {
    return read_parsed(value, out, from_string<Concurrency>, "parallel, exclusive or ordered");
}

Wanted read(const Value& value, Headers& out) {
    constexpr Wanted wanted = "an object of strings";
    const auto* object = value.get_if<Object>();
    if (object == nullptr) {
        return wanted;
    }
    for (const Field& header : *object) {
        if (!read(header.value, out.emplace_back(header.name, "").second).empty()) {
            return wanted;
        }
    }
    return {};
}

template <typename T>
Wanted read(const Value& value, std::optional<T>& out) {
    T held{};
    const Wanted wanted = read(value, held);
    if (wanted.empty()) {
        out = held;
    }
    return wanted;
}

template <typename Visit>
void for_each_field(MessageFields& fields, Visit visit) {
    visit("key", fields.key);
    visit("routing_key", fields.routing_key);
    visit("idempotency_key", fields.idempotency_key);
    visit("compact", fields.compact);
    visit("rank", fields.rank);
    visit("schema_version", fields.schema_version);
    visit("headers", fields.headers);
    visit("deliver_at", fields.deliver_at);
    visit("delay", fields.delay);
    for_each_option([&](const char* name, auto option) { visit(name, fields.options.*option); });
}

[[noreturn]] void refuse_unknown(const std::string& name) {
    MessageFields fields;
    std::string names = "payload";
    for_each_field(fields, [&](const char* known, auto&) { names += fmt::format(", {}", known); });
    throw Error(codes::invalid_message, fmt::format("{} is not a message field", quote(name)))
        .with_fix(fmt::format("Use one of: {}.", names));
}

}  // namespace

Object to_object(const MessageOptions& options) {
    Object object;
    for_each_option([&](const char* name, auto option) {
        if (const auto& value = options.*option) {
            if constexpr (requires { to_string(*value); }) {
                object.push_back({name, to_string(*value)});
            } else {
                object.push_back({name, *value});
            }
        }
    });
    return object;
}

MessageOptions to_options(const Value& object) {
    MessageOptions options;
    for_each_option([&](const char* name, auto option) { read(object[name], options.*option); });
    return options;
}

MessageFields to_fields(const Object& envelope) {
    MessageFields fields;
    for (const Field& given : envelope) {
        bool known = given.name == "payload";
        for_each_field(fields, [&](const char* name, auto& field) {
            if (given.name != name) {
                return;
            }
            known = true;
            const Wanted wanted = given.value.is_null() ? Wanted() : read(given.value, field);
            if (!wanted.empty()) {
                throw Error(codes::invalid_message, fmt::format("{} must be {}", name, wanted),
                            {{"field", name}});
            }
        });
        if (!known) {
            refuse_unknown(given.name);
        }
    }
    return fields;
}

}  // namespace weir
