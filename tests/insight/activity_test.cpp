// "Why is this group slow?", and the samples of the same work.
#include <fmt/core.h>

#include <weir/client.hpp>

#include "support/catch.hpp"
#include "support/http_client.hpp"
#include "support/results.hpp"

namespace activity_test {

using namespace weir;
using namespace weir::test;
using namespace std::chrono_literals;

namespace {

Duration duration_in(const Value& value) { return parse_duration(to_text(value)).value(); }

std::int64_t total(const Value& series, std::string_view count) {
    std::int64_t sum = 0;
    for (const Value& sample : series["samples"].get<Array>()) {
        sum += sample[count].get<std::int64_t>();
    }
    return sum;
}

Message probe(const std::string& order, const std::string& key, const std::string& tenant) {
    return {R"({"probe":{)" + order + "}}", {.key = key, .tenant = tenant}};
}

std::string ended(const Value& message, const std::string& outcome) {
    return fmt::format(R"({{"receipt":{},"outcome":"{}"}})", to_json(message["receipt"]), outcome);
}

}  // namespace

TEST_CASE("a group shows its rate, its handler's time, what runs where, and who keeps it busy") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database,
                          http_toml("token = 'secret'\n") + "[upkeep]\ninterval = '100ms'\n" +
                              stream_toml("jobs") + stream_toml("mail") +
                              probe_toml("jobs", "g",
                                         "parallelism = 2\nshutdown_timeout = '1ms'\n"
                                         "message = { timeout = '5m' }\n") +
                              "[[consumer]]\nstream = 'mail'\ngroup = 'p'\nhandler = 'pull'\n");
    Process first = weir.start();
    const HttpClient http = http_client_of(first).with_token("secret");
    Process second = weir.start();
    const HttpClient other = http_client_of(second).with_token("secret");
    const auto activity = [&](const std::string& group) {
        return http.get("/api/v1/streams/" + group).json()["activity"];
    };
    CHECK(to_json(activity("jobs/groups/g")["handler"]) ==
          R"({"runs":0,"mean":null,"p50":null,"p99":null,"max":null})");

    const Client client(database.config());
    const std::string odd_key = "\x1b[2J'stuck";
    std::vector<Message> messages(5, probe(R"("sleep_ms":100)", "slow", "acme"));
    messages.insert(messages.end(), 20, Message{"1"});
    messages.push_back(probe(R"("outcome":"terminal")", "bad", "bob"));
    messages.push_back(probe(R"("sleep_ms":200000)", odd_key, "carol"));
    const Instant produced_from = steady_now();
    client.stream("jobs").produce({}, messages);

    // A worker pulls three through one runner, and settles two through the other.
    const std::vector<Message> mail{{"1", {.key = "a", .tenant = "acme"}},
                                    {"2", {.key = "b", .tenant = "bob"}},
                                    {"3", {.key = "a", .tenant = "acme"}}};
    client.stream("mail").produce({}, mail);
    const Array pulled =
        http.post("/api/v1/pull", R"({"from":[{"stream":"mail","group":"p","max":3}],
                                   "wait":"50s","lease":"1h","worker":"web-1"})")
            .json()["messages"]
            .get<Array>();
    REQUIRE(pulled.size() == 3);
    const Instant pulled_by = steady_now();
    weir.wait_for_ends(26);
    const Duration held_for = between(pulled_by, steady_now());
    other.post("/api/v1/settle", fmt::format(R"({{"items":[{},{}]}})", ended(pulled[0], "ok"),
                                             ended(pulled[2], "terminal")));

    Value plugin;
    REQUIRE(eventually([&] {
        plugin = activity("jobs/groups/g");
        return plugin["finished"] == Value(25) && plugin["dead"] == Value(1) &&
               plugin["running_count"] == Value(1) &&
               column(plugin["running"], "message_id") == Texts{"27"};
    }));
    INFO(to_json(plugin));
    CHECK(plugin["failed"] == Value(1));
    const std::chrono::duration<double> window = duration_in(plugin["window"]);
    CHECK_THAT(std::stod(to_text(plugin["rate"])) * window.count(),
               Catch::Matchers::WithinAbs(25, 0.25));
    CHECK(plugin["handler"]["runs"] == Value(26));
    CHECK(duration_in(plugin["handler"]["max"]) >= 100ms);
    CHECK(duration_in(plugin["handler"]["mean"]) >= 19ms);
    CHECK(duration_in(plugin["handler"]["p50"]) < duration_in(plugin["handler"]["p99"]));
    CHECK(column(plugin["busiest_keys"], "key") == Texts{"slow", "bad"});
    CHECK(column(plugin["busiest_tenants"], "tenant") == Texts{"acme", "bob"});
    const Value stuck = plugin["running"].get<Array>().at(0);
    CHECK(stuck["key"] == Value(odd_key));
    CHECK(stuck["tenant"] == Value("carol"));
    CHECK(stuck["kind"] == Value("runner"));
    const auto runs_it = [&](const Process& runner) {
        return to_text(stuck["where"]).ends_with(fmt::format(":{}", runner.pid()));
    };
    CHECK((runs_it(first) || runs_it(second)));
    CHECK(duration_in(stuck["running_for"]) > 0s);
    CHECK(duration_in(stuck["running_for"]) < between(produced_from, steady_now()));

    Value workers;
    REQUIRE(eventually([&] {
        workers = activity("mail/groups/p");
        return workers["finished"] == Value(1) && workers["running_count"] == Value(1);
    }));
    INFO(to_json(workers));
    CHECK(workers["failed"] == Value(1));
    CHECK(duration_in(workers["handler"]["mean"]) >= held_for * 99 / 100);
    CHECK(column(workers["busiest_keys"], "runs") == Texts{"2"});
    CHECK(column(workers["busiest_tenants"], "tenant") == Texts{"acme"});
    CHECK(column(workers["running"], "message_id") == Texts{"2"});
    CHECK(column(workers["running"], "key") == Texts{"b"});
    CHECK(column(workers["running"], "where") == Texts{"web-1"});
    CHECK(contains(other.get("/metrics").body,
                   R"(weir_handler_duration_seconds_count{stream="mail",group="p"} 2)"));

    const std::string text = weir.ok({"consumer", "get", "jobs", "g"}).out;
    for (const char* part : {"waiting_for", "activity.rate", "activity.handler.p99", "RUNNING_FOR",
                             "\nbusiest_keys:\n", "\\u001b[2J'stuck"}) {
        CHECK_THAT(text, Catch::Contains(part));
    }

    // The samples of each level have the same work, once, although two runners wrote them.
    Value all;
    REQUIRE(eventually([&] {
        all = http.get("/api/v1/samples").json();
        return total(all, "produced") >= 30 &&
               all["samples"].get<Array>().back()["dead_letters"] == Value(2);
    }));
    CHECK(all["samples"].get<Array>().size() == 1440);
    CHECK(all["samples"].get<Array>().front()["backlog"].is_null());
    CHECK(total(all, "finished") == 26);
    CHECK(total(all, "dead") == 2);
    const Value of_stream = http.get("/api/v1/streams/jobs/samples?last=1h&step=5m").json();
    CHECK(of_stream["samples"].get<Array>().size() == 12);
    CHECK(total(of_stream, "produced") == 27);
    CHECK(of_stream["samples"].get<Array>().back()["bytes"].get<std::int64_t>() > 0);
    const Value of_group = weir.json({"samples", "mail", "p"});
    CHECK(total(of_group, "produced") == 3);
    CHECK(total(of_group, "runs") == 2);
    CHECK(total(of_group, "failed") == 1);
    CHECK_THAT(weir.ok({"samples", "--last", "2m"}).out, Catch::Contains("BACKLOG"));
    for (const char* query : {"last=25h", "last=0s", "step=90s", "step=soon"}) {
        CHECK(http.get(std::string("/api/v1/samples?") + query).status == 400);
    }
    CHECK(refused(weir, {"samples", "jobs", "none"}).verdict == "1 SQL0014");

    // Runners that stop report their last work, and run nothing.
    other.post("/api/v1/settle", fmt::format(R"({{"items":[{}]}})", ended(pulled[1], "ok")));
    first.stop();
    second.stop();
    const Group pulling = client.stream("mail").group("p");
    CHECK(pulling.activity({}).finished == 2);
    CHECK(pulling.activity({}).running_count == 0);
    CHECK(client.stream("jobs").group("g").activity({}).running.empty());
}

}  // namespace activity_test
