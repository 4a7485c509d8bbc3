// Destroying a large stream or group.
#include <future>

#include <weir/codes.hpp>

#include "growth/workload.hpp"
#include "support/catch.hpp"
#include "support/eventually.hpp"

namespace destroy_test {

using namespace std::chrono_literals;
using namespace weir;
using namespace weir::backend;
using namespace weir::test;

namespace {

constexpr std::size_t message_count = 25'000;

// Dead letters with a delivery each, and as many compacted messages with idempotency keys.
void fill(const Workload& load) {
    load.leave_as(message_count, {.state = ExceptionState::dead});
    std::vector<std::string> keys;
    std::vector<NewRow> rows;
    std::vector<Delivery> deliveries;
    keys.reserve(message_count);
    for (MessageId id = 1; keys.size() < message_count; ++id) {
        const std::string& key = keys.emplace_back("it's " + std::to_string(id));
        rows.push_back({.payload = "1", .key = key, .idempotency_key = key, .rank = 0});
        deliveries.push_back({.id = id});
    }
    load.backend().log().append({}, load.stream, next_token(), rows);
    const Claim claim{.group = load.group, .token = next_token(), .messages_max = 1, .lease = 1h};
    REQUIRE(load.backend().claims().claim_range({}, claim));
    const std::array emits{Emit{load.stream, {.payload = "2"}}};
    REQUIRE(load.backend().claims().record_range({},
                                                 {.group = load.group,
                                                  .token = claim.token,
                                                  .next_token = next_token(),
                                                  .deliveries = deliveries,
                                                  .emits = emits},
                                                 {}) == Recorded::applied);
}

std::int64_t rows_of_groups(const Workload& load) {
    return load.rows_in("exception_rows", "exception") + load.rows_in("deliveries", "delivery");
}

std::int64_t rows_of_streams(const Workload& load) {
    return load.rows_in("log", "log") + load.rows_in("heads", "head") +
           load.rows_in("idempotency_keys", "idempotency") + load.rows_in("outbox", "outbox") +
           load.rows_in("remains", "remains") + rows_of_groups(load);
}

// Stops `destroy` after its first transaction, and before it has removed the exception rows.
void interrupt(const Workload& load, const std::function<void(const Context&)>& destroy) {
    std::stop_source stop;
    const auto run = [&] {
        try {
            destroy({.stop = stop.get_token()});
        } catch (const Error& error) {
            if (!error.is(codes::cancelled)) {
                throw;
            }
        }
    };
    if (load.database().is_sqlite()) {
        const auto hook = on_sqlite_commit([&] { stop.request_stop(); });
        run();
        return;
    }
    const SqlSession blocker = load.database().session();
    blocker.run("BEGIN; LOCK TABLE weir.exception_rows IN SHARE MODE");
    std::future<void> running = std::async(std::launch::async, run);
    const std::string waiting = " FROM pg_locks WHERE NOT granted";
    CHECK(eventually([&] { return !load.database().sql("SELECT" + waiting).empty(); }));
    stop.request_stop();
    running.get();
    load.database().sql("SELECT pg_terminate_backend(pid, 60000)" + waiting);
}

}  // namespace

TEST_CASE("destroying a stream goes in steps, and leaves nothing") {
    Workload load(GENERATE(from_range(both_engines())), {.name = "jobs", .partition_size = 20'000});
    INFO("on " << to_string(load.database().engine()));
    fill(load);
    const std::int64_t rows = rows_of_streams(load);
    const Work work = load.work_of([&] { load.client().stream("jobs").destroy({}, Force::yes); });
    CHECK(work.writes > rows / 10'000);
    CHECK(rows_of_streams(load) == 0);
}

TEST_CASE("an interrupted destroy has freed the stream's name, and upkeep finishes it") {
    Workload load(GENERATE(from_range(both_engines())));
    INFO("on " << to_string(load.database().engine()));
    fill(load);
    Backend& backend = load.backend();
    interrupt(load,
              [&](const Context& context) { backend.streams().destroy(context, load.stream); });
    REQUIRE(rows_of_groups(load) > 0);
    const std::vector<NewRow> one{{.payload = "3"}};
    CHECK_THROWS_AS(backend.log().append({}, load.stream, next_token(), one), Error);

    // The new stream inherits nothing, not even from the outbox.
    const StreamId again = backend.streams().declare({}, {.name = "jobs"}).after.id;
    backend.log().move_outbox({}, 100, {});
    CHECK(backend.log().append({}, again, next_token(), one).at(0).message_id == 1);
    backend.upkeep().compact({});
    CHECK(rows_of_streams(load) == 1);
}

TEST_CASE("an interrupted destroy has freed the group's name, and upkeep finishes it") {
    Workload load(GENERATE(from_range(both_engines())));
    INFO("on " << to_string(load.database().engine()));
    fill(load);
    Backend& backend = load.backend();
    interrupt(load, [&](const Context& context) { backend.groups().destroy(context, load.group); });
    REQUIRE(rows_of_groups(load) > 0);

    load.group = backend.groups().declare({}, load.stream, {.name = "workers"}).after.id;
    CHECK(load.workers().get({}).exceptions == ExceptionCounts{});
    load.leave_as(1, {.state = ExceptionState::dead});
    backend.upkeep().compact({});
    CHECK(rows_of_groups(load) == 1);
    CHECK(load.rows_in("remains", "remains") == 0);
}

TEST_CASE("a long query of the log delays neither a destroy nor another stream's producers") {
    Workload load(Engine::postgres);
    load.leave_as(1, {.state = ExceptionState::dead});
    load.client().declare({}, StreamSpec{.name = "other"});
    const SqlSession analyst = load.database().session();
    analyst.run("BEGIN; SELECT count(*) FROM weir.messages");

    load.client().stream("jobs").destroy({}, Force::yes);
    CHECK(load.client().stream("other").produce("1").message_id == 1);
    CHECK(load.rows_in("log", "log") == 2);
    analyst.run("COMMIT");
    load.backend().upkeep().compact({});
    CHECK(rows_of_streams(load) == 1);
    CHECK(load.database().session().text("SELECT to_regclass('weir.log_1')") == "NULL");
}

}  // namespace destroy_test
