// [alerts] and [http].
#include <algorithm>

#include <fmt/core.h>

#include <weir/text.hpp>

#include "config/address.hpp"
#include "config/sections.hpp"

namespace weir::config {
namespace {

using namespace std::chrono_literals;

void check_token(const Document& document, const Node& table, std::string_view name,
                 const std::string& token) {
    if (!std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; })) {
        throw document.fault(
            *table.find(name), fmt::format("http.{} can't be sent in a header", name),
            "Use printable ASCII without spaces, as `openssl rand -hex 32` gives.");
    }
}

}  // namespace

Keys alerts_keys(Config& config) {
    AlertsConfig& alerts = config.alerts;
    return {
        key(alerts.backlog_age,
            {.name = "backlog_age", .help = "The oldest that a group's backlog may get."}),
        key(alerts.dead_letters,
            {.name = "dead_letters",
             .help = "How many dead letters a group must hold, one of them new.",
             .min = 0}),
        key(alerts.dead_letter_window,
            {.name = "dead_letter_window", .help = "How long a dead letter counts as new."}),
        key(alerts.no_runner_for,
            {.name = "no_runner_for", .help = "How long a group may go without a live runner."}),
        key(alerts.schedule_lateness,
            {.name = "schedule_lateness", .help = "How long an occurrence may stay due."}),
        key(alerts.outbox_age,
            {.name = "outbox_age", .help = "How long a row may wait in the outbox."}),
        key(alerts.partitions, {.name = "partitions",
                                .help = "The most partitions that a stream may have.",
                                .min = 0}),
    };
}

Keys http_keys(Config& config) {
    HttpConfig& http = config.http.emplace();
    return {
        key(http.listen,
            {.name = "listen",
             .help = "HOST:PORT. Any but a loopback address needs a token. Port 0 takes "
                     "a free one, which is logged."}),
        key(http.token, {.name = "token",
                         .help = "Allows everything. Without it, the server is read-only.",
                         .secret = true}),
        key(http.read_token, {.name = "read_token",
                              .help = "Allows only reading, for dashboards and scrapers.",
                              .secret = true}),
        key(http.max_body_bytes, {.name = "max_body_bytes",
                                  .help = "The largest body of a request.",
                                  .min = 1,
                                  .max = limits::batch_bytes_max}),
        key(http.request_timeout,
            {.name = "request_timeout",
             .help = "For a request to arrive, for its work, and for its reply to leave, each.",
             .min = Duration(100ms)}),
    };
}

void read_http(const Document& document, const Node& table, const Keys& keys, Config& config,
               ConfigScope /*scope*/) {
    read_table(document, table, keys);
    const HttpConfig& http = config.http.value();
    const auto address = parse_address(http.listen);
    if (!address || !address->port) {
        throw document.fault(
            *table.find("listen"),
            fmt::format("http.listen is {}, not a host and a port", quote(http.listen)),
            R"(Write it like "127.0.0.1:9464", "0.0.0.0:9464" or "[::1]:9464".)");
    }
    if (!address->is_loopback() && !http.has_token()) {
        throw document.fault(*table.find("listen"),
                             "http.listen is not a loopback address, and no token is set",
                             "Set token or read_token in [http], or listen on 127.0.0.1.");
    }
    check_token(document, table, "token", http.token);
    check_token(document, table, "read_token", http.read_token);
    if (!http.token.empty() && http.token == http.read_token) {
        throw document.fault(*table.find("read_token"), "http.read_token is the same as http.token",
                             "Give it a value of its own, or every reader can write.");
    }
}

}  // namespace weir::config
