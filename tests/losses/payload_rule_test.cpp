// Every way in takes the same payloads: all that JSON's grammar allows.
#include <random>
#include <set>

#include <fmt/core.h>

#include "support/catch.hpp"
#include "support/drills.hpp"
#include "support/http_client.hpp"
#include "support/paths.hpp"
#include "support/results.hpp"

namespace payload_rule_test {

using namespace weir;
using namespace weir::test;

namespace {

// Halves of surrogate pairs, and numbers that no machine type holds.
const Texts unusual{
    R"("\ud83d")", "1e99999999999", R"({"\uDE00":["\ud83d\u0041","\ud83d\n",-0.5E-99999999999]})",
    "[\"" + std::string(300, 'x') + R"(\udead",1e+2147483648,")" + std::string(3'000, 'y') + "\"]"};

const std::string messages = "/api/v1/streams/jobs/messages";

std::string lines_of(const Texts& payloads, const std::string& before = {},
                     const std::string& after = {}) {
    std::string lines;
    for (const std::string& payload : payloads) {
        lines.append(before).append(payload).append(after).append("\n");
    }
    return lines;
}

std::multiset<std::string> stored(const TestDatabase& database, const std::string& stream) {
    std::multiset<std::string> payloads;
    for (const auto& row : Client(database.config()).stream(stream).messages({}, {.limit = 100})) {
        payloads.insert(row.payload);
    }
    return payloads;
}

std::multiset<std::string> copies_of_unusual(int count) {
    std::multiset<std::string> payloads;
    for (int i = 0; i < count; ++i) {
        payloads.insert(unusual.begin(), unusual.end());
    }
    return payloads;
}

std::string produce_sql(const TestDatabase& database, const std::string& payload) {
    return database.is_sqlite() ? "INSERT INTO weir_outbox (stream, payload) VALUES ('jobs', " +
                                      sql_literal(payload) + ")"
                                : "SELECT weir.produce('jobs', " + sql_literal(payload) + ")";
}

// Makes JSON from pieces that parsers tend to disagree on, and often damages it a little.
class PayloadMaker {
  public:
    std::string next() {
        static const Texts damage{"",  ",",  "]", "}", "[", "\"", "\\", "-",  "+",    ".",   "e",
                                  "0", "\t", " ", ":", "u", "d",  "x",  "\f", "\x01", "\x7f"};
        std::string text = value(3);
        if (below(2) == 0) {
            text.replace(below(text.size() + 1), below(2), any(damage));
        }
        return text;
    }

  private:
    std::size_t below(std::size_t bound) { return random_() % bound; }
    const std::string& any(const Texts& texts) { return texts[below(texts.size())]; }

    std::string string() {
        static const Texts parts{R"(\ud83d)", R"(\uDE00)", R"(\u0000)", R"(\uffff)",
                                 R"(\u00e9)", R"(\\)",     R"(\")",     R"(\/)",
                                 R"(\n)",     "ud83d",     "e99",       "some plain words"};
        std::string text = "\"";
        for (std::size_t left = below(4); left > 0; --left) {
            text += any(parts);
        }
        return text + '"';
    }

    std::string value(int depth) {
        static const Texts scalars{"true",
                                   "false",
                                   "null",
                                   "-0",
                                   "10.25",
                                   "1E+2",
                                   "0e-2147483648",
                                   "1e99999999999",
                                   "-1.5e2147483647",
                                   "1e999",
                                   "0.0e0000000001",
                                   std::string(400, '9')};
        const std::size_t kind = below(depth > 0 ? 4 : 2);
        if (kind < 2) {
            return kind == 0 ? any(scalars) : string();
        }
        std::string members;
        for (std::size_t left = below(4); left > 0; --left) {
            members += kind == 2 ? "" : string() + ":";
            members += value(depth - 1) + (left > 1 ? ",\r\n" : "");
        }
        return kind == 2 ? "[" + members + "]" : "{" + members + "}";
    }

    std::mt19937 random_{20'260'301};
};

template <typename Call>
bool is_accepted(Call call) {
    try {
        call();
        return true;
    } catch (const std::exception& error) {
        const auto* coded = dynamic_cast<const Error*>(&error);
        REQUIRE_THAT(coded != nullptr ? coded->code().id : error.what(),
                     Catch::Contains("SQL0097"));
        return false;
    }
}

}  // namespace

TEST_CASE("lone surrogates and huge exponents go in every way, and come out as they went in") {
    ON_BOTH_BACKENDS(database);
    const Drill weir(database, "", http_toml("token = 'secret'"));
    Process runner = weir.start();
    const HttpClient http = http_client_of(runner).with_token("secret");
    const std::string envelopes = lines_of(unusual, R"({"payload":)", R"(,"key":"k"})");
    for (const std::string& payload : unusual) {
        CAPTURE(payload);
        database.sql(produce_sql(database, payload));
        CHECK_NOTHROW(weir.jobs().produce(payload));
        CHECK(weir.run({"produce", "jobs", payload}).status == 0);
        CHECK(weir.run({"produce", "jobs"}, {.input = payload}).status == 0);
        CHECK(http.post(messages, payload).status == 200);
        CHECK(http.post(messages + "?envelope=true", R"({"payload":)" + payload + "}").status ==
              200);
    }
    weir.produce("jobs", unusual);
    weir.ok({"produce", "jobs", "--envelope", "--file", "-"}, {.input = envelopes});
    CHECK(http.post(messages + "?many=true", lines_of(unusual)).status == 200);
    CHECK(http.post(messages + "?many=true&envelope=true", envelopes).status == 200);

    std::multiset<std::string> handled;
    for (const LedgerLine& line : weir.wait_for_ends(10 * unusual.size())) {
        handled.insert(line.payload);
    }
    CHECK(handled == copies_of_unusual(10));
    const std::string listing = http.get(messages + "?limit=100").body;
    for (const std::string& payload : unusual) {
        CHECK(contains(listing, payload));
        const std::string id = std::to_string(weir.jobs().produce(payload).message_id);
        CHECK(contains(weir.ok({"message", "jobs", id, "--output", "json"}).out, payload));
    }
}

TEST_CASE("schedules and handlers can produce such payloads too") {
    ON_BOTH_BACKENDS(database);
    std::string config = stream_toml("jobs") + stream_toml("out") + R"(
        [[consumer]]
        stream = "jobs"
        group = "forward"
        handler = "forward"
        settings.stream = "out"

        [[consumer]]
        stream = "jobs"
        group = "exec"
        handler = "exec"
        message.max_retries = 0
        settings.command = ["sed", "-u", "-E", '''s/.*"payload":(.*)}$/{"type":"emit","stream":"out","payload":\1}\n{"outcome":"ok"}/''']
    )";
    for (std::size_t i = 0; i < unusual.size(); ++i) {
        config += fmt::format(
            "[[schedule]]\nname = 's{}'\nstream = 'jobs'\ncron = '@every 1000h'\npayload = '{}'\n",
            i, unusual[i]);
    }
    const Deployment weir(database, config);
    weir.ok({"apply"});
    for (std::size_t i = 0; i < unusual.size(); ++i) {
        weir.ok({"scheduler", "run", fmt::format("s{}", i)});
    }
    weir.ok({"--drain"});
    CHECK(stored(database, "jobs") == copies_of_unusual(1));
    CHECK(stored(database, "out") == copies_of_unusual(2));
}

TEST_CASE("bundled handlers read the rest of a text that holds such values") {
    const auto tried = [](const Arguments& handler, const std::string& input) {
        Arguments command{build_path("bin/runner"), "--output", "json", "plugin", "test"};
        command.insert(command.end(), handler.begin(), handler.end());
        command.insert(command.end(), {"--file", "-"});
        return column(parse_json(run(command, {.input = input}).out), "error");
    };
    CHECK(tried({"probe"}, lines_of(unusual, R"({"probe":{"outcome":"terminal","error":"no"},"x":)",
                                    "}")) == Texts(unusual.size(), "no"));
    const Array command{"sed", "-u",
                        R"(s/.*/{"outcome":"retry","error":"\\ud83d \\ud83d\\ude00"}/)"};
    CHECK(tried({"exec", "--set", "command=" + to_json(command)}, "1") == Texts{"\uFFFD 😀"});
}

TEST_CASE("such a payload in the stream of alerts doesn't hide the alerts") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database, stream_toml("jobs") + probe_toml("__system.alerts", "pager"));
    weir.ok({"apply"});
    database.sql(database.is_sqlite() ? "INSERT INTO weir_outbox (stream, payload) VALUES "
                                        "('__system.alerts', '1e99999999999')"
                                      : "SELECT weir.produce('__system.alerts', '1e99999999999')");
    weir.ok({"--drain"});
    REQUIRE(stored(database, "__system.alerts").size() == 1);
    CHECK(weir.json({"alert", "list"}) == Value(Array{}));
}

TEST_CASE("a field must still be text that can be stored") {
    const TestDatabase database(Engine::sqlite);
    const Drill weir(database, "");
    const Refusal refusal = refused(weir, {"produce", "jobs", "--envelope", "--file", "-"},
                                    {.input = R"({"payload":1,"key":"\ud83d"})"});
    CHECK(refusal.verdict.ends_with("SQL0202"));
    CHECK(contains(refusal.text, "surrogate"));
    CHECK(find_json_fault(R"("\ud83d")"));
}

TEST_CASE("values with no white space between them are refused, and nothing is stored") {
    const TestDatabase database(Engine::sqlite);
    const Drill weir(database, "", http_toml("token = 'secret'"));
    Process runner = weir.start();
    const HttpClient http = http_client_of(runner).with_token("secret");
    for (const std::string text : {"[][]", "{}{}", "[1]2", "{}\"a\"", "1\n[1]{}"}) {
        CAPTURE(text);
        const std::string file = weir.folder().write("values.json", text + "\n");
        for (const char* arrays : {"whole", "split"}) {
            const Refusal refusal =
                refused(weir, {"produce", "jobs", "--file", file, "--array", arrays});
            CHECK(refusal.verdict.ends_with("SQL0097"));
            CHECK(contains(refusal.text, "own line"));
        }
        CHECK(http.post(messages + "?many=true", text).code() == "SQL0097");
    }
    CHECK(weir.jobs().get({}).head == 0);
    CHECK(http.post(messages + "?many=true", "{}\xEF\xBB\xBF{} []").status == 200);
    CHECK(weir.jobs().get({}).head == 3);
}

TEST_CASE("the client and SQL agree on what is a payload") {
    ON_BOTH_BACKENDS(database);
    Deployment(database, stream_toml("jobs")).ok({"apply"});
    Texts payloads{"", " ", "\xEF\xBB\xBF{}", "\"\xEF\xBF\xBF\"", "\"\xF4\x8F\xBF\xBF\"", "1 2"};
    for (const std::size_t depth : {limits::payload_depth_max, limits::payload_depth_max + 1}) {
        for (const char* core : {"", "1", "{}", R"("\ud83d")"}) {
            payloads.push_back(std::string(depth, '[') + core + std::string(depth, ']'));
        }
    }
    PayloadMaker maker;
    std::generate_n(std::back_inserter(payloads), 3'000, [&] { return maker.next(); });

    const SqlSession session = database.session();
    session.run(database.is_sqlite() ? "PRAGMA synchronous = OFF" : "SET synchronous_commit = off");
    std::size_t accepted = 0;
    for (const std::string& payload : payloads) {
        CAPTURE(payload);
        const bool by_sql = is_accepted([&] { session.run(produce_sql(database, payload)); });
        REQUIRE(is_accepted([&] { check_message(payload, {}, limits::mib); }) == by_sql);
        accepted += by_sql ? 1 : 0;
    }
    CHECK(accepted > payloads.size() / 4);
    CHECK(accepted < payloads.size() * 3 / 4);
}

}  // namespace payload_rule_test
