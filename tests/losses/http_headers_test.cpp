// HTTP has no percent-encoding in headers, so a % there stands for itself.
#include <weir/client.hpp>

#include "support/catch.hpp"
#include "support/http_client.hpp"
#include "support/results.hpp"

namespace http_headers_test {

using namespace weir;
using namespace weir::test;

namespace {

const std::string messages = "/api/v1/streams/jobs/messages";

std::string served_with(const std::string& token) {
    return http_toml("token = '" + token + "'") + stream_toml("jobs");
}

}  // namespace

TEST_CASE("an Idempotency-Key is stored as it is written") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database, served_with("secret"));
    Process runner = weir.start();
    const HttpClient http = http_client_of(runner).with_token("secret");
    const Texts keys{"a%41", "aA", "a%2541", "a%u0041", "a%00", "100%", "a+b: c", "a b: c"};
    for (const bool again : {false, true}) {
        for (const std::string& key : keys) {
            CAPTURE(key);
            CHECK(http.with("Idempotency-Key", key).post(messages, "1").json()["duplicate"] ==
                  Value(again));
        }
    }
    Texts stored;
    for (const auto& message : Client(database.config()).stream("jobs").messages({}, {})) {
        stored.push_back(message.fields.idempotency_key);
    }
    CHECK(stored == keys);
}

TEST_CASE("a token is compared as it is written") {
    const TestDatabase database(Engine::sqlite);
    const Deployment weir(database, served_with("s%41"));
    Process runner = weir.start();
    const HttpClient http = http_client_of(runner);
    CHECK(http.with_token("s%41").post(messages, "1").status == 200);
    CHECK(http.with_token("s%2541").post(messages, "1").status == 401);
    CHECK(http.with_token("sA").post(messages, "1").status == 401);
}

TEST_CASE("each request on a connection has its own headers, without the space around them") {
    const TestDatabase database(Engine::sqlite);
    const Deployment weir(database, served_with("secret"));
    Process runner = weir.start();
    HttpConnection connection(http_client_of(runner).port);
    const auto is_duplicate = [&](const std::string& header) {
        connection.send("POST " + messages + " HTTP/1.1\r\nHost: 127.0.0.1\r\n" + header +
                        "Authorization: Bearer secret\r\nContent-Length: 1\r\n\r\n1");
        return connection.receive().json()["duplicate"];
    };
    CHECK(is_duplicate("Idempotency-Key:%41\r\n") == Value(false));
    CHECK(is_duplicate("") == Value(false));
    CHECK(is_duplicate("Idempotency-Key: A\r\n") == Value(false));
    CHECK(is_duplicate("idempotency-key: \t%41 \t\r\n") == Value(true));
}

}  // namespace http_headers_test
