// The faults that other tests inject must really happen, or those tests would pass for nothing.
#include "support/catch.hpp"
#include "support/postgres_server.hpp"
#include "support/tcp_proxy.hpp"
#include "support/test_database.hpp"

namespace support_test {

using namespace weir;
using namespace weir::test;

TEST_CASE("the proxy drops the reply to a commit that took effect") {
    TestDatabase database(GENERATE(Engine::postgres, Engine::pgbouncer));
    const std::string direct = to_text(member(database.config().settings, "url"));
    SqlSession::postgres(direct).run("CREATE TABLE t (note text)");
    TcpProxy proxy(database.port());
    database.connect_through(proxy.port());
    const auto session = SqlSession::postgres(to_text(member(database.config().settings, "url")));

    proxy.drop_reply_to("needle");
    session.run("BEGIN; INSERT INTO t VALUES ('needle')");
    CHECK_THROWS(session.run("COMMIT"));
    CHECK(proxy.replies_dropped() == 1);
    CHECK(database.session().text("SELECT note FROM t") == "needle");
}

TEST_CASE("a crashed server comes back with its data") {
    PostgresServer server;
    const TestDatabase database(server);
    database.sql("CREATE TABLE t AS SELECT 7 AS n");
    server.crash();
    CHECK_THROWS(database.session());
    server.start();
    CHECK(database.session().number("SELECT n FROM t") == 7);
}

TEST_CASE("an outside session rolls back when it ends") {
    ON_BOTH_BACKENDS(database);
    database.sql("CREATE TABLE t (n integer)");
    database.sql("BEGIN; INSERT INTO t VALUES (1)");
    CHECK(database.session().number("SELECT count(*) FROM t") == 0);
}

}  // namespace support_test
