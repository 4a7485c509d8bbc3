// A backup of work in every state, restored somewhere new.
#include <algorithm>

#include "support/backup.hpp"
#include "support/catch.hpp"
#include "support/drills.hpp"
#include "support/eventually.hpp"
#include "support/postgres_server.hpp"
#include "support/results.hpp"

namespace restore_test {

using namespace std::chrono_literals;
using namespace weir;
using namespace weir::test;

namespace {

const std::string consumer_lines = R"(
    poll_interval = "20ms"
    queue_margin = "1500ms"
    record_margin = "100ms"
    message = { timeout = "2s", base_delay = "1h", max_delay = "1h", concurrency = "ordered" })";

const std::string schedules = stream_toml("ticks") + R"(
    [[schedule]]
    name = "tick"
    stream = "ticks"
    cron = "@every 1s"
    catch_up = "all"
    [[schedule]]
    name = "resting"
    stream = "ticks"
    cron = "@every 1s")";

void produce_in_sql(const TestDatabase& database, const std::string& payload) {
    database.sql(database.is_sqlite()
                     ? "INSERT INTO weir_outbox (stream, payload) VALUES ('jobs', '" + payload +
                           "')"
                     : "SELECT weir.produce('jobs', '" + payload + "')");
}

std::vector<SqlRows> views(const TestDatabase& database) {
    std::vector<SqlRows> all;
    for (const char* view : {"messages", "groups", "exceptions", "delivery_log"}) {
        std::ranges::sort(all.emplace_back(database.sql("SELECT * FROM " + database.table(view))));
    }
    return all;
}

}  // namespace

TEST_CASE("a restored backup resumes its cursors, leases, exceptions, outbox and schedules") {
    ON_BOTH_BACKENDS(database);
    const Drill original(database, consumer_lines, schedules);
    const Client before(database.config());
    before.scheduler("resting").suspend({});
    original.put({{"1", {.idempotency_key = "once"}},
                  {probe(R"("outcome":"terminal")")},
                  {probe(R"("outcome":"retry","times":1)"), {.key = "k"}},
                  {"4", {.key = "k"}},
                  {"5", {.delay = 1h}}});
    Process runner = original.start();
    REQUIRE(eventually([&] {
        return original.status().committed == 5 && before.scheduler("tick").get({}).last_at;
    }));
    original.put(probe(R"("sleep_ms":1400)"));
    original.wait_for_start(6);
    runner.stop(SIGKILL);
    original.put("7");
    if (!database.is_sqlite()) {
        // The new cluster's transaction ids are then far below those in the outbox.
        database.sql(R"(DO $$ BEGIN FOR i IN 1 .. 5000 LOOP
                            PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$)");
    }
    produce_in_sql(database, "8");
    produce_in_sql(database, "9");
    REQUIRE(original.status().open_leases == 1);
    REQUIRE(original.status().exceptions == ExceptionCounts{.ready = 2, .deferred = 1, .dead = 1});

    const auto server = database.is_sqlite() ? nullptr : std::make_unique<PostgresServer>();
    const TestDatabase copy = server ? TestDatabase(*server) : TestDatabase(Engine::sqlite);
    back_up(database, original.folder().file("backup"));
    restore(original.folder().file("backup"), copy);
    const Drill restored(copy, consumer_lines, schedules);
    const Client after(copy.config());
    CHECK(views(copy) == views(database));
    CHECK(restored.jobs().get({}).uuid == original.jobs().get({}).uuid);
    CHECK(after.outbox({}).depth == 2);
    CHECK(restored.jobs().produce("0", {.idempotency_key = "once"}) == Produced{1, true});
    const Time due = before.scheduler("tick").get({}).next_at;
    CHECK(after.scheduler("tick").get({}).next_at == due);

    produce_in_sql(copy, "10");
    runner = restored.start();
    CHECK(runner.wait_for_code("SQL0026")["low"] == "5");
    REQUIRE(eventually([&] { return restored.status().committed == 10; }));
    CHECK(restored.succeeded_ids() == std::set<MessageId>{6, 7, 8, 9, 10});
    for (MessageId id = 7; id <= 10; ++id) {
        CHECK(restored.wait_for_start(id).payload == std::to_string(id));
    }

    restored.jobs().group("workers").retry({}, {.ids = {3}});
    restored.wait_for_start(4);
    CHECK(restored.events(3) == Texts{"1 failure", "2 success"});
    REQUIRE(eventually([&] { return after.scheduler("tick").get({}).last_at > due; }));
    CHECK(runner.stop().status == 0);
    CHECK(restored.status().exceptions == ExceptionCounts{.ready = 1, .dead = 1});
    CHECK(restored.dead_ids() == std::vector<MessageId>{2});

    CHECK(after.scheduler("resting").get({}).suspended);
    Time occurrence = after.scheduler("tick").get({}).anchor;
    for (const StoredMessage& message : after.stream("ticks").messages({}, {.limit = 1000})) {
        if (message.fields.key == "tick") {
            CHECK(message.scheduled_at == (occurrence += 1s));
        }
    }
    CHECK(occurrence > due);
}

}  // namespace restore_test
