// Tables that a later release has migrated.
#include <fmt/core.h>

#include <weir/client.hpp>

#include "support/catch.hpp"
#include "support/results.hpp"

namespace format_version_test {

using namespace weir;
using namespace weir::test;

namespace {

const std::string jobs = stream_toml("jobs") + probe_toml("jobs", "workers");

// As the next format would: its version, and a table and a column that this build doesn't know.
void migrate_ahead(const TestDatabase& database, std::int32_t usable_from) {
    database.sql(fmt::format(
        "UPDATE {0} SET version = {1}, usable_from = {2};"
        "ALTER TABLE {0} ADD COLUMN later text; CREATE TABLE {3} (id integer)",
        database.table("format"), format_version + 1, usable_from, database.table("later")));
}

// SQLite's file. On PostgreSQL, every row of Weir's and of the catalog's for it, with the
// transaction that wrote it, and every sequence.
std::string contents(const TestDatabase& database) {
    if (database.is_sqlite()) {
        return read_file(database.path()) + read_file(database.path() + "-wal");
    }
    const SqlSession session = database.session();
    Texts sources{"pg_class t WHERE relnamespace = 'weir'::regnamespace",
                  "pg_proc t WHERE pronamespace = 'weir'::regnamespace"};
    for (const std::string& table :
         session.column("SELECT tablename FROM pg_tables WHERE schemaname = 'weir' ORDER BY 1")) {
        sources.push_back(fmt::format("weir.\"{}\" t", table));
    }
    std::string all = session.text(
        "SELECT array_agg(s::text ORDER BY s::text) FROM pg_sequences s WHERE schemaname = 'weir'");
    for (const std::string& source : sources) {
        all += session.text("SELECT array_agg((xmin, ctid)::text ORDER BY ctid) FROM " + source);
    }
    return all;
}

}  // namespace

TEST_CASE("newer tables that this build can't use are refused, and left as they were") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database, jobs);
    weir.ok({"apply"});
    weir.produce("jobs", {"1"});
    migrate_ahead(database, format_version + 1);
    weir.configure(jobs + stream_toml("more"));
    const std::string before = contents(database);

    for (const Arguments& command : std::vector<Arguments>{
             {"run"},
             {"--drain"},
             {"apply"},
             {"migrate", "up"},
             {"status"},
             {"produce", "jobs", "2"},
             {"produce", "jobs", "--file", "-"},
             {"stream", "destroy", "jobs", "--force", "--yes"},
             {"consumer", "pause", "jobs", "workers"},
             {"dead", "retry", "jobs", "workers", "--all"},
             {"scheduler", "run", "nightly"},
         }) {
        CAPTURE(command);
        const Refusal refusal = refused(weir, command);
        CHECK(refusal.verdict == "1 SQL0023");
        CHECK(refusal.values["usable_from"] == Value(format_version + 1));
        CHECK(refusal.values["build_version"] == Value(format_version));
    }
    CHECK_THROWS_WITH(Client(database.config()).stream("jobs").produce("3"),
                      Catch::Contains("the tables need format version"));
    CHECK(to_text(weir.json({"migrate", "status"})["state"]) == "too_new");
    CHECK(weir.ledger().empty());
    CHECK((contents(database) == before));

    // The comparison above can see a write.
    database.sql(fmt::format("UPDATE {} SET later = 'x'", database.table("format")));
    CHECK((contents(database) != before));
}

TEST_CASE("newer tables that this build can use are used, and keep their version") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database, jobs);
    weir.ok({"apply"});
    weir.produce("jobs", {"1"});
    migrate_ahead(database, format_version);

    weir.configure(jobs + probe_toml("jobs", "added"));
    weir.produce("jobs", {"2"});
    weir.ok({"--drain"});
    CHECK(weir.ends("workers").size() == 2);
    CHECK(weir.ends("added").size() == 2);
    const Value tables = weir.json({"migrate", "up"});
    CHECK(to_text(tables["state"]) == "newer");
    CHECK(tables["version"] == Value(format_version + 1));
    CHECK(tables["usable_from"] == Value(format_version));
}

TEST_CASE("a running process stops once a later release has finished its migration") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database, jobs + "[upkeep]\ninterval = '20ms'");
    Process runner = weir.start();
    runner.wait_for_line("consumer started");
    const Stream stream = Client(database.config()).stream("jobs");
    stream.produce("1");

    migrate_ahead(database, format_version + 1);
    if (!database.is_sqlite()) {
        database.sql(fmt::format("DROP PROCEDURE weir.r{}_append", routines_version));
    }
    const Finished end = runner.wait();
    CHECK(end.status == 1);
    CHECK(end.err.substr(end.err.rfind("SQL0"), 7) == "SQL0023");
    try {
        stream.produce("2");
        FAIL("the produce was acknowledged");
    } catch (const Error& error) {
        CHECK(error.code().id == "SQL0023");
    }
}

TEST_CASE("new routines are installed with no change to the tables") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database, jobs);
    weir.ok({"apply"});
    const auto triggers = [&] {
        return database.sql(database.is_sqlite()
                                ? "SELECT name FROM sqlite_schema WHERE type = 'trigger' ORDER BY 1"
                                : "SELECT tgname FROM pg_trigger ORDER BY 1");
    };
    const auto at_first = triggers();
    // As the version before would have left them.
    database.sql(fmt::format("UPDATE {0} SET routines = {1}, routines_from = {1}",
                             database.table("format"), routines_version - 1));
    database.sql(database.is_sqlite() ? "DROP TRIGGER weir_outbox_fields" : R"(
        DO $$ BEGIN
            EXECUTE (SELECT 'DROP ROUTINE ' || string_agg(oid::regprocedure::text, ',') || ' CASCADE'
                     FROM pg_proc WHERE pronamespace = 'weir'::regnamespace AND proname ~ '^r\d+_');
            EXECUTE (SELECT 'DROP TYPE ' || string_agg(oid::regtype::text, ',') FROM pg_type
                     WHERE typnamespace = 'weir'::regnamespace AND typname ~ '^r\d+_');
        END $$)");
    CHECK(refused(weir, {"produce", "jobs", "1"}).verdict == "1 SQL0022");

    const Value tables = weir.json({"migrate", "up"});
    CHECK(tables["version"] == Value(format_version));
    CHECK(tables["routines"] == Value(routines_version));
    CHECK(tables["finished"] == Value(false));
    CHECK(triggers() == at_first);
    weir.produce("jobs", {"1"});
    CHECK_THROWS_WITH(
        database.sql(database.is_sqlite() ? "INSERT INTO weir_outbox (stream) VALUES ('jobs')"
                                          : "SELECT weir.produce('jobs', NULL)"),
        Catch::Contains("SQL0097"));
}

TEST_CASE("tables that are too old are refused, and left as they were") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database, jobs);
    weir.ok({"apply"});
    database.sql(fmt::format("UPDATE {0} SET version = {1}, usable_from = {1}",
                             database.table("format"), format_version_first - 1));
    const std::string before = contents(database);
    CHECK(refused(weir, {"--drain"}).verdict == "1 SQL0022");
    CHECK(to_text(weir.json({"migrate", "status"})["state"]) == "too_old");
    CHECK((contents(database) == before));
}

}  // namespace format_version_test
