// Pulls that wait, and the workers behind them.
#include <algorithm>
#include <filesystem>
#include <list>

#include <fmt/core.h>

#include "pulling/site.hpp"
#include "support/catch.hpp"
#include "support/tcp_proxy.hpp"

namespace waiting_test {

using namespace std::chrono_literals;
using namespace weir;
using namespace weir::test;

namespace {

Ids ids_in(const HttpReply& reply) { return ids_of(reply.json()["messages"].get<Array>()); }

// Not every descriptor counts, since a runner may open its database again at any moment.
std::ptrdiff_t sockets_of(const Process& process) {
    const std::filesystem::directory_iterator open(fmt::format("/proc/{}/fd", process.pid()));
    return std::ranges::count_if(open, [](const auto& entry) {
        std::error_code closed_meanwhile;
        return entry.is_socket(closed_meanwhile);
    });
}

}  // namespace

TEST_CASE("a waiting pull is answered for an append, the outbox, and another runner's retry") {
    ON_BOTH_BACKENDS(database);
    const Site site(database, {.message = {.base_delay = 0s}});
    const Site other(database, {.message = {.base_delay = 0s}});
    HttpConnection first = site.start_pull("first");
    site.jobs.produce("1");
    const HttpReply reply = first.receive();
    CHECK(ids_in(reply) == Ids{1});

    HttpConnection second = site.start_pull("second");
    database.sql(database.is_sqlite()
                     ? "INSERT INTO weir_outbox (stream, payload) VALUES ('jobs', '2')"
                     : "SELECT weir.produce('jobs', '2')");
    CHECK(ids_in(second.receive()) == Ids{2});

    HttpConnection third = site.start_pull("third");
    other.settle({item(reply.json()["messages"].get<Array>().at(0), R"("outcome":"retry")")});
    CHECK(ids_in(third.receive()) == Ids{1});
}

TEST_CASE("a wait may outlast request_timeout, and its connection serves the next request") {
    const TestDatabase database(Engine::sqlite);
    const Deployment weir(
        database, http_toml("token = 'secret'\nrequest_timeout = '1s'\n") + stream_toml("jobs") +
                      "[[consumer]]\nstream = 'jobs'\ngroup = 'g'\nhandler = 'pull'\n");
    Process runner = weir.start();
    HttpConnection connection(http_client_of(runner).port);
    for (const char* wait : {R"(,"wait":"1200ms")", ""}) {
        connection.send(pull_request(Site::pull_body(1, wait)));
        CHECK(connection.receive().body == "{\"messages\":[]}\n");
    }
}

TEST_CASE("a pull whose worker has hung up takes nothing") {
    const TestDatabase database(Engine::sqlite);
    const Site site(database);
    std::optional<HttpConnection> gone = site.start_pull("gone");
    HttpConnection staying = site.start_pull("staying");
    const std::ptrdiff_t sockets = sockets_of(site.runner);
    gone.reset();
    REQUIRE(eventually([&] { return sockets_of(site.runner) < sockets; }));
    site.jobs.produce("1");
    CHECK(ids_in(staying.receive()) == Ids{1});
}

TEST_CASE("a worker that doesn't read its reply holds nothing past its lease") {
    ON_BOTH_BACKENDS(database);
    const Site site(database);
    site.put(std::vector<Message>(12, {'"' + std::string(1'000'000, 'x') + '"'}));
    const HttpConnection deaf(site.http.port);
    deaf.send(pull_request(Site::pull_body(100, brief_lease)));
    REQUIRE(eventually([&] { return site.status().claimed == 12; }));
    CHECK(site.settle(all_ok(site.await_pull())) == Texts(12, "applied"));
}

TEST_CASE("waiting pulls take no threads and no room for bodies, and a stop answers them all") {
    const TestDatabase database(Engine::sqlite);
    Site site(database);
    std::list<HttpConnection> waiting;
    for (int i = 0; i < 300; ++i) {
        waiting.emplace_back(site.http.port)
            .send(pull_request(Site::pull_body(1, R"(,"wait":"5m")" + std::string(60'000, ' '))));
    }
    waiting.push_back(site.start_pull("last"));
    CHECK(site.runner.threads() < 30);

    site.put(std::vector<Message>(100, {"0"}));
    REQUIRE(eventually([&] { return site.status().claimed == 100; }));
    CHECK(site.runner.stop().status == 0);
    std::map<int, int> statuses;
    for (HttpConnection& connection : waiting) {
        ++statuses[connection.receive().status];
    }
    CHECK(statuses == std::map<int, int>{{200, 100}, {503, 201}});
}

TEST_CASE("a worker counts as its group's runner, but never leads") {
    ON_BOTH_BACKENDS(database);
    Site site(database, {}, "[upkeep]\ninterval = '100ms'\n[alerts]\nno_runner_for = '1ms'\n");
    const auto alerts = [&] { return site.weir.json({"status"})["alerts"].get<Array>().size(); };
    REQUIRE(eventually([&] { return alerts() == 1; }));
    const HttpConnection waiting = site.start_pull("web-1:4711");
    REQUIRE(eventually([&] { return alerts() == 0; }));

    const Value runners = site.weir.json({"status"})["runners"];
    CHECK(column(runners, "kind") == Texts{"runner", "worker"});
    CHECK(column(runners, "host").at(1) == "web-1:4711");
    const std::string metrics = site.http.get("/metrics").body;
    CHECK(contains(metrics, R"(weir_group_runners{stream="jobs",group="g"} 1)"));
    CHECK(contains(metrics, "weir_runners 1"));
    CHECK(contains(refused(site.weir, {"consumer", "destroy", "jobs", "g", "--yes"}).text,
                   "web-1:4711"));
}

TEST_CASE("a claim or a settle whose reply from the database is lost strands nothing") {
    TestDatabase database(Engine::postgres);
    TcpProxy proxy(database.port());
    database.connect_through(proxy.port());
    const Site site(database, {.filter = {{"mine"}}});
    site.put({{"1", {.routing_key = "mine"}}, {"2"}});

    proxy.drop_reply_to(GENERATE("claim_range", "record_range"));
    CHECK(site.http.post("/api/v1/pull", Site::pull_body(9)).status == 503);
    const Array held = site.pull();
    REQUIRE(ids_of(held) == Ids{1});

    proxy.drop_reply_to("settle");
    CHECK(site.http.post("/api/v1/settle", R"({"items":[)" + item(held[0]) + "]}").status == 503);
    CHECK(site.settle(all_ok(held)) == Texts{"lease_lost"});
    CHECK(proxy.replies_dropped() == 2);
    CHECK(site.finished());
}

}  // namespace waiting_test
