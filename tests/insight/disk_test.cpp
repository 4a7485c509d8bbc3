// Bytes on disk, and max_bytes.
#include <random>

#include <fmt/core.h>

#include "client/session.hpp"
#include "runtime/upkeep/upkeep.hpp"
#include "support/backup.hpp"
#include "support/catch.hpp"
#include "support/http_client.hpp"
#include "support/paths.hpp"
#include "support/results.hpp"

namespace disk_test {

using namespace weir;
using namespace weir::test;

namespace {

constexpr std::int64_t mib = 1 << 20;

// A JSON string that doesn't compress.
std::string noise(std::size_t bytes) {
    std::minstd_rand random(static_cast<std::uint32_t>(bytes));
    std::string text(bytes, '"');
    std::generate(text.begin() + 1, text.end() - 1,
                  [&] { return static_cast<char>('#' + random() % 56); });
    return text;
}

void do_upkeep(const Client& client) {
    while (upkeep_pass({}, client.session()->backend({}), Logger())) {
    }
}

}  // namespace

TEST_CASE("a stream's bytes are near what the database says, whatever its messages' size") {
    ON_BOTH_BACKENDS(database);
    const Client client(database.config());
    for (const std::size_t size : {100, 1'610, 2'100, 3'990, 5'000, 100'000}) {
        CAPTURE(size);
        const Stream stream = client.stream(fmt::format("s{}", size));
        const StreamId id =
            client.declare({}, {.name = fmt::format("s{}", size), .max_bytes = mib}).id;
        const auto real = [&] {
            return database.session().number(
                database.is_sqlite()
                    ? "SELECT sum(pgsize) FROM dbstat WHERE name = 'weir_log'"
                    : fmt::format("SELECT pg_total_relation_size('weir.log_{}_0_1000000')",
                                  static_cast<std::int64_t>(id)));
        };
        const std::size_t count = 2 * mib / (size + 50);
        stream.produce({}, std::vector<Message>(count, {noise(size)}));
        const auto bytes = static_cast<double>(real());
        CHECK_THAT(static_cast<double>(stream.extent({}).bytes),
                   Catch::Matchers::WithinAbs(bytes, 0.03 * bytes));

        // What is left after max_bytes had about that share of the disk.
        do_upkeep(client);
        const auto left = static_cast<double>(count + 1 - stream.extent({}).first.value());
        CHECK_THAT(bytes * left / static_cast<double>(count) / mib,
                   Catch::Matchers::WithinAbs(1, 0.2));
        stream.destroy({}, Force::yes);
    }
}

TEST_CASE("on SQLite, appends and removals keep the total that measuring again gives") {
    const TestDatabase database(Engine::sqlite);
    const Client client(database.config());
    client.declare({}, {.name = "jobs", .max_bytes = mib});
    const Stream jobs = client.stream("jobs");
    std::vector<Message> messages(40, {"1"});
    for (const std::size_t size : {10, 3'000, 200'000}) {
        messages.push_back({noise(size)});
        messages.push_back({noise(size), {.content_type = "image/png"}});
        messages.push_back({"\"ü" + noise(size).substr(1),
                            {.key = "ké", .routing_key = "r", .headers = {{"h", noise(900)}}}});
    }
    for (int round = 0; round < 3; ++round) {
        jobs.produce({}, messages);
        jobs.produce("1", {.idempotency_key = "once"});
        do_upkeep(client);
    }
    const StreamExtent kept = jobs.extent({});
    REQUIRE(kept.first > 1);
    database.sql("UPDATE weir_stream SET measured_to = 0, measured_bytes = 0");
    do_upkeep(client);
    CHECK(jobs.extent({}).bytes == kept.bytes);
}

TEST_CASE("max_bytes waits for a finished migration, and then counts the old messages") {
    ON_BOTH_BACKENDS(database);
    restore(source_path(database.is_sqlite() ? "tests/formats/version_1/weir.sqlite"
                                             : "tests/formats/version_1/weir.pgdump"),
            database);
    const Client client(database.config());
    client.migrate({});
    const Stream jobs = client.stream("jobs");
    StreamSpec spec = jobs.get({}).spec;
    spec.max_bytes = spec.max_payload_bytes = mib;
    CHECK_THROWS_WITH(client.declare({}, spec), Catch::Contains("finished migration"));
    CHECK(jobs.extent({}).bytes > 0);

    client.finish_migration({});
    CHECK(client.declare({}, spec).spec.max_bytes == mib);
    jobs.produce(noise(mib / 2));
    do_upkeep(client);
    CHECK(jobs.extent({}).retained_bytes > mib / 2);
    CHECK(jobs.extent({}).retained_bytes < mib);
}

TEST_CASE("a stream that a paused group keeps over its max_bytes alerts, and shrinks afterwards") {
    ON_BOTH_BACKENDS(database);
    const auto config = [](std::int64_t max_bytes) {
        return http_toml() + "[upkeep]\ninterval = '50ms'\n" +
               stream_toml("jobs", fmt::format("max_bytes = {}", max_bytes)) +
               "[[consumer]]\nstream = 'jobs'\ngroup = 'g'\nhandler = 'discard'\n";
    };
    const Deployment weir(database, config(1000));
    CHECK_THAT(refused(weir, {"apply"}).text, Catch::Contains("max_bytes"));
    weir.configure(config(2 * mib));
    weir.ok({"apply"});
    weir.configure(config(mib));
    CHECK_THAT(weir.ok({"apply", "--dry-run"}).out,
               Catch::Contains("deletes the oldest finished messages"));

    const Client client(database.config());
    const Stream jobs = client.stream("jobs");
    jobs.group("g").pause({});
    jobs.produce({}, std::vector<Message>(300, {noise(10'000)}));
    Process runner = weir.start();
    const HttpClient http = http_client_of(runner);
    CHECK(runner.wait_for_code("SQL0480")["stream"] == "jobs");
    const Value over = http.get("/api/v1/streams/jobs").json();
    CHECK(over["first"] == Value(1));
    CHECK(over["max_bytes"] == Value(mib));
    CHECK(over["over_max_bytes"] == Value(true));
    CHECK(over["bytes"].get<std::int64_t>() > 3'000'000);
    CHECK_THAT(weir.ok({"status"}).out, Catch::Contains("MAX_BYTES"));
    const std::string metrics = http.get("/metrics").body;
    for (const char* line : {"weir_stream_over_max_bytes{stream=\"jobs\"} 1\n",
                             "weir_stream_max_bytes{stream=\"jobs\"} 1048576\n",
                             "weir_stream_bytes{stream=\"jobs\"} 3"}) {
        CHECK_THAT(metrics, Catch::Contains(line));
    }

    jobs.group("g").resume({});
    CHECK(runner.wait_for_code("SQL0306")["alert"] == "over_max_bytes");
    CHECK(jobs.extent({}).retained_bytes <= mib);
    CHECK(jobs.extent({}).first > 190);
    CHECK(jobs.extent({}).first < 210);
}

}  // namespace disk_test
