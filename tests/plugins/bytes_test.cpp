// What handler ABI 1.1 added: payloads of bytes, and retry_for.
#include <weir/client.hpp>
#include <weir/handler.hpp>

#include "base/base64.hpp"
#include "plugins/handlers.hpp"

namespace weir::test {
namespace {

using Catch::Contains;
using namespace std::chrono_literals;

std::string every_byte() {
    std::string bytes;
    for (int value = 0; value < 256; ++value) {
        bytes += static_cast<char>(value);
    }
    return bytes;
}

// JSON around bytes of each awkward kind: not UTF-8, empty, and valid as JSON.
std::vector<Message> mixed_messages() {
    return {{"1"},
            {every_byte(), {.content_type = "image/png"}},
            {"", {.content_type = R"(text/plain; note="a\b")"}},
            {R"({"probe":{"outcome":"terminal"}})", {.content_type = "text/plain"}},
            {"5"}};
}

// Emits each message as it came, to the stream `out`.
const std::string echo_script = R"(
import json, sys
for line in map(json.loads, sys.stdin):
    kept = {name: line[name] for name in line if name.startswith(("payload", "content_type"))}
    print(json.dumps({"type": "emit", "stream": "out", **kept}))
    print('{"outcome":"ok"}', flush=True)
)";

void check_line_holds(const Value& line, const Message& sent) {
    const bool bytes = !sent.fields.content_type.empty();
    CHECK(to_text(line["content_type"]) == (bytes ? sent.fields.content_type : "application/json"));
    CHECK(line["payload"].is_null() == bytes);
    CHECK(line["payload_base64"] == (bytes ? Value(to_base64(sent.payload)) : Value()));
}

TEST_CASE("bytes pass unchanged through a plugin that takes them, forward and exec") {
    ON_BOTH_BACKENDS(database);
    UNDER_BOTH_ISOLATIONS(isolation);
    const auto [handler, settings] = GENERATE(table<std::string, std::string>(
        {{test_handler("echo"), ""},
         {"forward", "settings.stream = 'out'"},
         {"exec", "settings.bytes = true\nsettings.command = " +
                      to_json(Array{"python3", "-c", echo_script})}}));
    INFO(handler);
    const Deployment weir(database, stream_toml("jobs") + stream_toml("out") +
                                        consumer_toml("g", handler, isolation + settings));
    weir.ok({"apply"});
    const Client client(database.config());
    const std::vector<Message> sent = mixed_messages();
    client.stream("jobs").produce({}, sent);
    weir.ok({"--drain"});

    const auto copies = client.stream("out").messages({}, {.limit = 10});
    REQUIRE(copies.size() == sent.size());
    for (std::size_t i = 0; i < sent.size(); ++i) {
        CHECK(copies[i].payload == sent[i].payload);
        CHECK(copies[i].fields.content_type == sent[i].fields.content_type);
    }
}

TEST_CASE("print and probe write bytes as base64, and discard takes them") {
    const TestDatabase database(Engine::sqlite);
    const Deployment weir(database, stream_toml("jobs") + consumer_toml("a", "print") +
                                        consumer_toml("b", "probe", "settings.ledger = 'seen'") +
                                        consumer_toml("c", "discard"));
    weir.ok({"apply"});
    const std::vector<Message> sent = mixed_messages();
    Client(database.config()).stream("jobs").produce({}, sent);
    const Finished finished = weir.ok({"--drain"});

    const auto printed = split_lines(finished.out);
    const auto ledger = split_lines(read_file(weir.folder().file("seen")));
    for (std::size_t i = 0; i < sent.size(); ++i) {
        check_line_holds(parse_json(printed.at(i)), sent[i]);
        check_line_holds(parse_json(ledger.at(2 * i)), sent[i]);
    }
    const auto summaries = parse_log(finished.err, "SQL0041");
    CHECK(summaries.size() == 3);
    for (const LogLine& summary : summaries) {
        CHECK(summary["success_count"] == "5");
    }
}

TEST_CASE("bytes are dead for a handler that doesn't ask for them, and those around them run") {
    const TestDatabase database(Engine::sqlite);
    UNDER_BOTH_ISOLATIONS(isolation);
    const auto [handler, settings] = GENERATE(table<std::string, std::string>(
        {{test_handler("first_abi"), ""},
         {test_handler("first_abi_rebuilt"), ""},
         {test_handler("batch"), ""},
         {"exec", "settings.command = " + to_json(Array{"python3", "-c", echo_script})}}));
    INFO(handler);
    const Deployment weir(database, stream_toml("jobs") + stream_toml("out") +
                                        consumer_toml("g", handler, isolation + settings));
    weir.ok({"apply"});
    const Client client(database.config());
    std::vector<Message> sent = mixed_messages();
    for (Message& message : sent) {
        message.fields.headers = {{"h", "v"}};  // first_abi reads one
    }
    client.stream("jobs").produce({}, sent);
    CHECK(parse_log(weir.ok({"--drain"}).err, "SQL0041").at(0)["success_count"] == "2");

    const auto dead = client.stream("jobs").group("g").exceptions({}, {}, 10, 0);
    REQUIRE(dead.size() == 3);
    for (const auto& letter : dead) {
        CHECK(letter.state == ExceptionState::dead);
        CHECK(letter.attempts == 1);
        CHECK_THAT(letter.last_error,
                   Catch::Matchers::StartsWith("SQL0340") && Contains(letter.content_type));
    }
}

TEST_CASE("a handler sees the retry_for that applies, and can set one on an emit") {
    const TestDatabase database(Engine::sqlite);
    UNDER_BOTH_ISOLATIONS(isolation);
    const Deployment weir(database, stream_toml("jobs") + stream_toml("out") +
                                        consumer_toml("g", test_handler("echo"),
                                                      isolation + "message.retry_for = '1h'"));
    weir.ok({"apply"});
    const Client client(database.config());
    client.stream("jobs").produce({}, std::vector<Message>{{"1"},
                                                           {"2", {.options = {.retry_for = 5s}}},
                                                           {"3", {.options = {.retry_for = 0s}}},
                                                           {"4", {.options = {.max_retries = 2}}}});
    weir.ok({"--drain"});

    std::vector<std::optional<Duration>> seen;
    for (const StoredMessage& copy : client.stream("out").messages({}, {.limit = 10})) {
        seen.push_back(copy.fields.options.retry_for);
    }
    CHECK((seen == std::vector<std::optional<Duration>>{1h, 5s, 1us, std::nullopt}));
}

TEST_CASE("plugin test hands over bytes and retry_for as a runner does") {
    const TestDatabase database(Engine::sqlite);
    const auto tried = [&](const std::string& handler) {
        return Deployment(database)
            .json({"plugin", "test", test_handler(handler), "--envelope", "--file", "-"},
                  {.input = R"({"payload_base64":"AP8=","content_type":"a/b"})"})
            .get<Array>()
            .at(0);
    };
    CHECK(to_text(tried("echo")["emits"].get<Array>().at(0)["payload_base64"]) == "AP8=");
    CHECK_THAT(to_text(tried("first_abi")["error"]), Catch::Matchers::StartsWith("SQL0340"));

    const auto timed = Tried(test_handler("echo"), {}).run({"1", {.options = {.retry_for = 5s}}});
    CHECK(timed.emits.at(0).message.fields.options.retry_for == 5s);
}

TEST_CASE("on a host with ABI 1.0, a C++ handler reads no later member and sets none in vain") {
    static constexpr weir_emit_service accept_all{
        sizeof(weir_emit_service),
        [](const weir_call*, std::size_t, const weir_outgoing*) -> const weir_error* {
            return nullptr;
        }};
    const weir_host host{.size = sizeof host, .abi_version = 1U << 16U, .emit = &accept_all};
    // What lies past a 1.0 message's end is no part of it.
    const weir_message raw{.size = offsetof(weir_message, content_type),
                           .content_type = {"a/b", 3},
                           .retry_for = 7,
                           .tenant = {"t", 1},
                           .priority = 3};
    const weir_message* const list = &raw;
    const weir_call call{.size = sizeof call, .host = &host, .messages = &list, .message_count = 1};

    const handler::Message message(call, 0);
    CHECK(!message.is_bytes());
    CHECK(!message.retry_for());
    CHECK((message.tenant().empty() && message.priority() == 0));
    CHECK_NOTHROW(message.emit("out", "1", {.content_type = message.content_type()}));
    CHECK_THROWS_WITH(message.emit("out", "1", {.content_type = "a/b"}), Contains("ABI 1.1"));
    CHECK_THROWS_WITH(message.emit("out", "1", {.retry_for = 1s}), Contains("ABI 1.1"));
    CHECK_THROWS_WITH(message.emit("out", "1", {.tenant = "t"}), Contains("ABI 1.1"));
}

}  // namespace
}  // namespace weir::test
