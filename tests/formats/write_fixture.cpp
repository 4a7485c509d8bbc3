// Writes the fixtures of a new format version: build/tests/formats_tests '[write]'
#include <filesystem>

#include "formats/fixture.hpp"
#include "support/backup.hpp"
#include "support/catch.hpp"
#include "support/drills.hpp"

namespace write_fixture {

using namespace std::chrono_literals;
using namespace weir;
using namespace weir::test;

namespace {

// Nothing expires or falls due within the century, but the leases.
const std::string toml = stream_toml("jobs", R"(
    delivery_log_mode = "all"
    idempotency_key_ttl = "36500d"
    max_payload_bytes = 5000
    partition_size = 8
    revision = 2)") + stream_toml("out", R"(retention = "36500d")") +
                         probe_toml("jobs", "workers", R"(
    parallelism = 2
    message = { base_delay = "36500d", max_delay = "36500d", concurrency = "ordered" })") +
                         probe_toml("out", "watcher") + first_abi_toml() + R"(
    [[schedule]]
    name = "report"
    stream = "out"
    cron = "0 9 29 2 *"
    timezone = "Europe/Berlin"
    catch_up = "none"
    concurrency = "exclusive"
    timeout = "7s"
    payload = { kind = "report" })";

std::vector<Message> first_messages() {
    const Time far = *parse_time("2125-01-01T00:00:00Z");
    return {{"[1.50]",
             {.key = "a",
              .routing_key = "emit.first",
              .idempotency_key = "once",
              .schema_version = 2,
              .headers = {{"trace", "t-1"}},
              .options = {.timeout = 9s, .max_retries = 5}}},
            {probe(R"("outcome":"terminal","error":"no such invoice")")},
            {probe(R"("outcome":"retry","error":"try later")"), {.key = "k"}},
            {R"({"text": "zo\u0000ë"})", {.key = "k"}},
            {"5", {.deliver_at = far}},
            {"6", {.key = "c", .compact = true, .rank = 2}},
            {"7", {.key = "c", .compact = true, .rank = 1}},
            {'"' + std::string(3000, 'x') + '"'},
            {probe(R"("outcome":"hang")"), {.deliver_at = far}}};
}

}  // namespace

TEST_CASE("write this format version's fixtures", "[.][write]") {
    ON_BOTH_BACKENDS(database);
    const std::filesystem::path path = fixture_path(database, format_version);
    REQUIRE_FALSE(std::filesystem::exists(path));

    const Deployment weir(database, toml);
    weir.ok({"apply"});
    const Client client(database.config());
    const Stream jobs = client.stream("jobs");
    const Group workers = jobs.group("workers");
    jobs.produce({}, first_messages());
    client.scheduler("report").run({});
    Process runner = weir.start();
    REQUIRE(eventually([&] {
        return workers.get({}).committed == 9 &&
               client.stream("out").group("watcher").get({}).committed == 2;
    }));
    client.scheduler("report").suspend({});
    client.stream("out").group("watcher").pause({});

    // The runner dies with an exception in flight, and a range under lease.
    workers.retry({}, {.ids = {9}});
    REQUIRE(eventually([&] { return workers.get({}).exceptions.inflight == 1; }));
    jobs.produce(probe(R"("outcome":"hang")"));
    REQUIRE(eventually([&] {
        return workers.get({}).claimed == 10 && jobs.group("emitter").get({}).committed == 10;
    }));
    runner.stop(SIGKILL);
    jobs.produce("11");
    database.sql(database.is_sqlite() ? R"(
        UPDATE weir_runner SET host = 'example';
        INSERT INTO weir_outbox (stream, payload, key, routing_key, headers, timeout)
        VALUES ('jobs', '12', 'o', 'emit.second', '{"trace":"t-2"}', '3s');
        VACUUM)"
                                      : R"(
        UPDATE weir.runners SET host = 'example';
        SELECT weir.produce('jobs', '12', key => 'o', routing_key => 'emit.second',
                            headers => '{"trace":"t-2"}', timeout => '3s'))");

    std::filesystem::create_directories(path.parent_path());
    back_up(database, path);
}

}  // namespace write_fixture
