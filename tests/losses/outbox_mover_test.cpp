// The outbox keeps its order, and no row or stream in it holds up the others.
#include <fmt/core.h>

#include "support/catch.hpp"
#include "support/drills.hpp"
#include "support/postgres_server.hpp"
#include "support/results.hpp"

namespace outbox_mover_test {

using namespace weir;
using namespace weir::test;

namespace {

// Produces the numbers from `first` to `last`, in one statement.
std::string produce_sql(const TestDatabase& database, const char* stream, int first, int last) {
    return fmt::format(
        "WITH RECURSIVE numbers (n) AS (SELECT {} UNION ALL SELECT n + 1 FROM numbers WHERE n < "
        "{}) "
        "{} FROM numbers",
        first, last,
        database.is_sqlite()
            ? fmt::format("INSERT INTO weir_outbox (stream, payload) SELECT '{}', n", stream)
            : fmt::format("SELECT count(weir.produce('{}', n::text))", stream));
}

// The ids of the messages whose payload is not their id.
Texts misplaced(const TestDatabase& database) {
    return database.session().column(
        "SELECT message_id FROM weir.messages WHERE payload <> message_id::text ORDER BY 1 LIMIT "
        "5");
}

// A database that stores any bytes as text.
struct AnyBytes {
    PostgresServer server{{}, {"--encoding=SQL_ASCII"}};
    TestDatabase database{server};
};

}  // namespace

TEST_CASE("a transaction that began early and produced late comes after all that had committed") {
    const TestDatabase database(Engine::postgres);
    const Deployment weir(database, stream_toml("jobs"));
    weir.ok({"apply"});
    const SqlSession early = database.session();
    early.run("BEGIN; SELECT pg_current_xact_id()");

    int last = 0;
    const std::string others = GENERATE("one large", "many small", "between its own rows");
    CAPTURE(others);
    if (others == "one large") {
        database.sql(produce_sql(database, "jobs", 1, 12'000));
        early.run(produce_sql(database, "jobs", 12'001, last = 12'001));
    } else if (others == "many small") {
        database.sql(R"(DO $$ BEGIN FOR n IN 1 .. 25000 LOOP
                            PERFORM weir.produce('jobs', n::text); COMMIT; END LOOP; END $$)");
        early.run(produce_sql(database, "jobs", 25'001, last = 25'001));
    } else {
        early.run(produce_sql(database, "jobs", 1, 1));
        database.sql(produce_sql(database, "jobs", 2, 3'000));
        early.run(produce_sql(database, "jobs", 3'001, last = 24'000));
    }
    early.run("COMMIT");

    weir.ok({"--drain"});
    CHECK(Client(database.config()).stream("jobs").get({}).head == last);
    CHECK(misplaced(database) == Texts{});
}

TEST_CASE("a stream whose rows can't be moved holds up no other, and loses none of its own") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database, stream_toml("broken") + stream_toml("jobs"));
    weir.ok({"apply"});
    const SqlSession outside = database.session();
    std::string cure = "DROP INDEX jam";
    if (database.is_sqlite()) {
        outside.run("CREATE INDEX jam ON weir_log (json(payload || '!')) WHERE position >> 44 = 1");
    } else if (GENERATE(true, false)) {
        outside.run("ALTER TABLE weir.log_1 ADD CONSTRAINT jam CHECK (payload = '')");
        cure = "ALTER TABLE weir.log_1 DROP CONSTRAINT jam";
    } else {
        outside.run("BEGIN; LOCK weir.log_1");
        cure = "ROLLBACK";
    }
    // More than one pass holds, so that they are all that a pass sees at first.
    database.sql(produce_sql(database, "broken", 1, 10'500));
    database.sql(produce_sql(database, "jobs", 1, 3));

    const Client client(database.config());
    Process runner = weir.start();
    REQUIRE(eventually([&] { return client.stream("jobs").get({}).head == 3; }));
    CHECK(runner.wait_for_code("SQL0290")["stream_id"] == "1");
    database.sql(produce_sql(database, "jobs", 4, 4));
    REQUIRE(eventually([&] { return client.stream("jobs").get({}).head == 4; }));
    CHECK(client.outbox({}).depth == 10'500);

    outside.run(cure);
    REQUIRE(eventually([&] { return client.outbox({}).depth == 0; }));
    CHECK(client.stream("broken").get({}).head == 10'500);
    CHECK(client.stream("broken").message({}, 10'500).message.payload == "10500");
}

TEST_CASE_METHOD(AnyBytes, "weir.produce refuses text that isn't UTF-8, whatever the encoding") {
    const Drill weir(database, "");
    CHECK_THROWS_WITH(database.sql(R"(SELECT weir.produce('jobs', E'"caf\xe9"'))"),
                      Catch::Contains("SQL0097"));
    for (const std::string field : {"key", "routing_key", "idempotency_key"}) {
        CHECK_THROWS_WITH(
            database.sql("SELECT weir.produce('jobs', '1', " + field + " => E'\\xe9')"),
            Catch::Contains("SQL0202: " + field + " must be UTF-8"));
    }
    CHECK_THROWS_WITH(
        database.sql(R"(SELECT weir.produce('jobs', '1', headers => E'{"a":"\xe9"}'))"),
        Catch::Contains("SQL0202: headers must be UTF-8"));

    database.sql(R"(SELECT weir.produce('jobs', '"café"', key => 'é'))");
    weir.drain();
    REQUIRE(weir.ends().size() == 1);
    CHECK(weir.ends()[0].payload == "\"café\"");
    CHECK(weir.ends()[0].key == "é");
}

TEST_CASE_METHOD(AnyBytes, "stored text that isn't UTF-8 is a dead letter, and stops nothing") {
    const Drill weir(database, "batch_limit = 1000");
    // Short ranges and long ones are read in different ways.
    const int good_ones = GENERATE(1, 2'000);
    database.sql(produce_sql(database, "jobs", 1, good_ones));
    // As release 1's weir.produce wrote them.
    database.sql(R"(
        INSERT INTO weir.outbox (stream_id, payload, key, routing_key, headers)
        VALUES (1, E'"caf\xe9"', NULL, NULL, NULL), (1, '1', E'\xe9', NULL, NULL),
               (1, '1', NULL, E'\xe9', NULL), (1, '1', NULL, NULL, E'{"a":"\xe9"}'))");
    database.sql(produce_sql(database, "jobs", 1, good_ones));

    weir.drain();
    CHECK(std::ssize(weir.succeeded_ids()) == 2L * good_ones);
    const Value dead = weir.json({"dead", "list", "jobs", "workers"});
    REQUIRE(dead.get<Array>().size() == 4);
    CHECK(to_text(dead.get<Array>()[0]["payload"]) == "caf\uFFFD");
    CHECK(contains(to_text(dead.get<Array>()[0]["last_error"]), "not UTF-8"));

    weir.ok({"dead", "retry", "jobs", "workers", "--all"});
    weir.drain();
    CHECK(weir.status().exceptions == ExceptionCounts{.dead = 4});
    CHECK(weir.jobs().message({}, good_ones + 2).message.fields.key == "\uFFFD");
}

}  // namespace outbox_mover_test
