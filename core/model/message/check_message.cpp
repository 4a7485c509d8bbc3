// What makes a message acceptable. Each backend's SQL entry point applies the same rules.
#include <algorithm>
#include <set>

#include <fmt/core.h>

#include <weir/codes.hpp>
#include <weir/error.hpp>
#include <weir/limits.hpp>
#include <weir/message.hpp>
#include <weir/text.hpp>

namespace weir {
namespace {

// Apart from `require`, which is then small enough to be inlined.
[[noreturn]] void refuse(std::string_view field, std::string_view problem) {
    throw Error(codes::invalid_message, fmt::format("{} {}", field, problem), {{"field", field}});
}

void require(bool holds, std::string_view field, std::string_view problem) {
    if (!holds) {
        refuse(field, problem);
    }
}

void check_payload(std::string_view payload, std::size_t bytes_max) {
    if (payload.size() > bytes_max) {
        throw Error(
            codes::payload_too_large,
            fmt::format("the payload has {} bytes, and the stream's max_payload_bytes is {}",
                        payload.size(), bytes_max),
            {{"bytes", payload.size()}, {"max_payload_bytes", bytes_max}});
    }
    if (const auto fault = find_payload_fault(payload)) {
        throw Error(
            codes::payload_not_json,
            fmt::format("the payload is not JSON: {} at byte {}", fault->reason, fault->offset + 1),
            {{"offset", fault->offset}});
    }
}

void check_key(std::string_view field, std::string_view key) {
    if (key.empty()) {
        return;
    }
    static const std::string too_long = fmt::format("is over {} bytes", limits::key_bytes_max);
    require(key.size() <= limits::key_bytes_max, field, too_long);
    require(is_storable_text(key), field, "must be UTF-8 text without a NUL");
}

void check_headers(const Headers& headers) {
    if (headers.empty()) {
        return;
    }
    require(headers.size() <= limits::headers_count_max, "headers",
            fmt::format("are more than {}", limits::headers_count_max));
    std::set<std::string_view> names;
    std::size_t bytes = 0;
    for (const auto& [name, value] : headers) {
        require(!name.empty(), "headers", "must each have a name");
        require(names.insert(name).second, "headers", "have the same name twice");
        bytes += name.size() + value.size();
        require(bytes <= limits::headers_bytes_max, "headers",
                fmt::format("are over {} bytes", limits::headers_bytes_max));
        require(is_storable_text(name) && is_storable_text(value), "headers",
                "must be UTF-8 text without a NUL");
    }
}

void check_duration(std::string_view field, std::optional<Duration> duration) {
    require(!duration || (*duration >= Duration::zero() && *duration <= limits::duration_max),
            field, "must be from 0s to 36500d");
}

void check_options(const MessageOptions& options) {
    require(!options.timeout || *options.timeout > Duration::zero(), "timeout", "must be above 0s");
    check_duration("timeout", options.timeout);
    check_duration("base_delay", options.base_delay);
    check_duration("max_delay", options.max_delay);
    require(!options.max_retries ||
                (*options.max_retries >= 0 && *options.max_retries <= limits::retries_max),
            "max_retries", "must be from 0 to 1000000");
    require(
        !options.exponent || (*options.exponent >= 1 && *options.exponent <= limits::exponent_max),
        "exponent", "must be from 1 to 100");
}

void check_deliver_at(std::optional<Time> time) {
    using namespace std::chrono;
    require(!time || (*time >= sys_days(1970y / 1 / 1) && *time < sys_days(10000y / 1 / 1)),
            "deliver_at", "must be in the years 1970 to 9999");
}

}  // namespace

void check_message(std::string_view payload, const MessageFields& fields,
                   std::size_t max_payload_bytes) {
    check_payload(payload, max_payload_bytes);
    check_key("key", fields.key);
    check_key("routing_key", fields.routing_key);
    check_key("idempotency_key", fields.idempotency_key);
    check_headers(fields.headers);
    check_options(fields.options);
    check_duration("delay", fields.delay);
    check_deliver_at(fields.deliver_at);

    const Concurrency concurrency = fields.options.concurrency.value_or(Concurrency::parallel);
    require(fields.schema_version >= 1, "schema_version", "must be 1 or more");
    require(!fields.compact || !fields.key.empty(), "compact", "needs a key");
    require(!fields.rank || fields.compact, "rank", "needs compact");
    require(concurrency != Concurrency::exclusive || !fields.key.empty(), "concurrency",
            "exclusive needs a key");
    require(concurrency != Concurrency::ordered || !fields.key.empty(), "concurrency",
            "ordered needs a key");
    require(concurrency != Concurrency::ordered || !fields.compact, "concurrency",
            "ordered excludes compact");
    require(!fields.delay || !fields.deliver_at, "delay", "excludes deliver_at");
}

}  // namespace weir
