// The OpenAPI description, held against the routes and against their real replies.
#include <set>

#include "api/server.hpp"
#include "support/catch.hpp"
#include "support/paths.hpp"
#include "support/results.hpp"

namespace openapi_test {

using namespace weir;
using namespace weir::test;

namespace {

// Makes requests, and keeps each with its reply.
struct Recorder {
    HttpClient client;
    Array exchanges{};

    Value call(int status, const std::string& method, const std::string& path,
               const std::string& body = {}) {
        const HttpReply reply = client.request(method, "/api/v1" + path, body);
        INFO(method << ' ' << path << ": " << reply.body);
        CHECK(reply.status == status);
        exchanges.emplace_back(Object{{"method", method},
                                      {"path", "/api/v1" + path},
                                      {"body", body},
                                      {"status", reply.status},
                                      {"reply", reply.body}});
        return reply.json();
    }
};

// Debian's own Python is the one that has Debian's jsonschema.
std::string faults(const Value& description, const Array& exchanges) {
    const Finished checked =
        run({"/usr/bin/python3", source_path("tests/api/check_openapi.py")},
            {.input = to_json(Object{{"description", description}, {"exchanges", exchanges}})});
    return checked.out + checked.err;
}

// A listed route's path, with names of objects that exist for its placeholders.
std::string example_path(std::string path) {
    for (const auto& [placeholder, name] :
         {std::pair("STREAM", "jobs"), std::pair("GROUP", "workers"), std::pair("NAME", "digest"),
          std::pair("ID", "1")}) {
        if (const std::size_t at = path.find(placeholder); at != std::string::npos) {
            path.replace(at, std::string_view(placeholder).size(), name);
        }
    }
    return path.substr(std::string_view("/api/v1").size());
}

}  // namespace

TEST_CASE("every route is described, with its parameters and its reply") {
    const TestDatabase database(Engine::sqlite);
    const Server server(database);
    const Value description = server.get("/openapi.json").json();
    std::set<std::string> ids;
    for (const auto& [path, methods] : description["paths"].get<Object>()) {
        for (const auto& [method, operation] : methods.get<Object>()) {
            CAPTURE(method, path);
            ids.insert(to_text(operation["operationId"]));
            INFO("give the route a reply's schema, and each parameter a row in runner/openapi/");
            CHECK(operation["responses"]["200"]["content"]["application/json"]["schema"] !=
                  Value(Object()));
            CHECK(std::ranges::count(column(operation["parameters"], "description"), "") == 0);
        }
    }
    CHECK(ids.size() == server.get("").json().get<Array>().size());

    const Texts produce = column(
        description["paths"]["/api/v1/streams/{stream}/messages"]["post"]["parameters"], "name");
    for (const std::string name : {"stream", "many", "header", "max_retries"}) {
        CHECK_THAT(produce, Catch::Matchers::VectorContains(name));
    }
    const Value& stream = description["components"]["schemas"]["StreamDeclaration"]["properties"];
    CHECK(stream["max_payload_bytes"]["maximum"] == Value(limits::payload_bytes_max));
    CHECK(stream["idempotency_key_ttl"]["default"] == Value("1d"));
}

TEST_CASE("the description is valid, and real requests and replies fit it") {
    ON_BOTH_BACKENDS(database);
    const Server server(database, "[upkeep]\ninterval = '50ms'\n" + stream_toml("jobs") +
                                      probe_toml("jobs", "workers"));
    const std::string group = "/streams/jobs/groups/workers";
    Recorder http{server.client};
    http.call(201, "PUT", "/streams/other", R"({"retention": "7d", "delivery_log_mode": "all"})");
    http.call(200, "PUT", "/streams/other");
    http.call(
        201, "PUT", "/streams/jobs/groups/idle",
        R"({"bindings": ["*"], "schema_versions": [1], "message": {"timeout": "5s", "exponent": 1.5}})");
    http.call(201, "PUT", "/schedules/digest",
              R"({"stream": "jobs", "cron": "@yearly", "timeout": "5s", "payload": "hi"})");
    http.call(200, "POST", "/streams/jobs/messages?key=k&header=a=b&max_retries=0",
              R"({"probe": {"outcome": "terminal", "error": "no"}})");
    http.call(200, "POST", "/streams/jobs/messages?many=true&envelope=true",
              R"({"payload": 1, "key": "c", "compact": true})");
    http.call(200, "POST", "/streams/jobs/messages?content_type=text/plain", "bytes");
    http.call(200, "POST", "/streams/jobs/messages?envelope=true",
              R"({"payload_base64": "AAE=", "content_type": "image/png"})");
    http.call(200, "GET", "/streams/jobs/messages/3");
    REQUIRE(eventually([&] { return server.get(group).json()["exceptions"]["dead"] == Value(1); }));
    http.call(200, "POST", "/schedules/digest/run");
    REQUIRE(eventually([&] { return !server.get("/alerts").json().get<Array>().empty(); }));

    const Value routes = server.get("").json();
    for (const Value& route : routes.get<Array>()) {
        if (route["method"] == Value("GET")) {
            CAPTURE(to_text(route["path"]));
            CHECK(http.call(200, "GET", example_path(to_text(route["path"]))) != Value(Array()));
        }
    }
    for (const std::string& path :
         {group + "/pause", group + "/resume", group + "/exceptions/retry?all=true&dry_run=true",
          group + "/exceptions/discard?id=1", std::string("/schedules/digest/suspend"),
          std::string("/schedules/digest/unsuspend")}) {
        http.call(200, "POST", path);
    }
    http.call(200, "POST", "/streams/jobs/messages?content_type=image/png&key=p", "png");
    const Value pulled =
        http.call(200, "POST", "/pull",
                  R"({"from": [{"stream": "jobs", "group": "idle", "max": 9}], "worker": "w"})");
    const std::string receipt = to_json(pulled["messages"].get<Array>().at(0)["receipt"]);
    http.call(200, "POST", "/settle",
              R"({"items": [{"outcome": "ok", "receipt": )" + receipt +
                  R"(}, {"type": "heartbeat", "receipt": "x"},)"
                  R"( {"outcome": "delay", "error": "busy", "receipt": "x"}]})");
    const std::string of_bytes = to_json(pulled["messages"].get<Array>().at(2)["receipt"]);
    http.call(200, "POST", "/settle",
              R"({"items": [{"outcome": "terminal", "receipt": )" + of_bytes + "}]}");
    const Value dead = http.call(200, "GET", "/streams/jobs/groups/idle/exceptions");
    CHECK(column(dead, "content_type") == Texts{"text/plain"});
    REQUIRE(eventually([&] { return server.get("/runners").json().get<Array>().size() == 2; }));
    http.call(200, "GET", "/runners");
    http.call(200, "DELETE", "/schedules/digest");
    http.call(404, "GET", "/schedules/digest");
    http.call(400, "GET", "/streams?nothing=1");
    http.client = server.client.with("If-None-Match", "*");
    http.call(412, "PUT", "/streams/jobs");
    http.client = server.client.with_token("wrong");
    http.call(401, "GET", "/status");

    // The last exchange is false, which shows that the check can fail.
    http.exchanges.emplace_back(Object{{"method", "POST"},
                                       {"path", "/api/v1/schedules/x/run"},
                                       {"body", ""},
                                       {"status", 200},
                                       {"reply", R"({"message_id": "one"})"}});
    CHECK(faults(server.get("/openapi.json").json(), http.exchanges) ==
          "POST /api/v1/schedules/x/run ['message_id']: 'one' is not of type 'integer'\n");
}

}  // namespace openapi_test
