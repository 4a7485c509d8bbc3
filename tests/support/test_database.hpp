// An empty database for one test.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <weir/config.hpp>

#include "support/sql_session.hpp"
#include "support/temp_folder.hpp"

namespace weir::test {

class PostgresServer;

enum class Engine : std::uint8_t { sqlite, postgres, pgbouncer };

class TestDatabase {
  public:
    // A file that doesn't exist yet, or a new database on the shared server.
    explicit TestDatabase(Engine engine);

    // A new database on a server of the test's own, which must outlive it.
    enum class Afterwards : bool { leave, drop };
    explicit TestDatabase(const PostgresServer& server, Afterwards afterwards = Afterwards::leave);

    ~TestDatabase();
    TestDatabase(const TestDatabase&) = delete;
    TestDatabase& operator=(const TestDatabase&) = delete;

    [[nodiscard]] Engine engine() const { return engine_; }
    [[nodiscard]] bool is_sqlite() const { return engine_ == Engine::sqlite; }

    // For a Client, and the same as a config file's [database] table.
    [[nodiscard]] const DatabaseConfig& config() const { return config_; }
    [[nodiscard]] std::string toml() const;

    // Both change those two from here on, and leave `session` and `sql` as they are.
    void set(const std::string& setting, Value value);
    void connect_through(int port);  // of a TcpProxy

    [[nodiscard]] std::string path() const;                          // SQLite's file
    [[nodiscard]] const std::string& name() const { return name_; }  // PostgreSQL's database
    [[nodiscard]] int port() const { return port_; }
    [[nodiscard]] std::string url(const std::string& user = "postgres") const;

    // A new connection, and SQL run on one that then closes.
    [[nodiscard]] SqlSession session() const;
    SqlRows sql(const std::string& statements) const { return session().run(statements); }

    // The name of one of Weir's tables or views: "weir_messages" or "weir.messages".
    [[nodiscard]] std::string table(const std::string& name) const;

  private:
    void create_on(const PostgresServer& server);

    Engine engine_;
    TempFolder folder_;
    int port_ = 0;
    std::string name_;
    Afterwards afterwards_ = Afterwards::leave;
    DatabaseConfig config_;
};

// One of this build's PostgreSQL routines, such as "weir.r2_append" for "append".
[[nodiscard]] std::string routine_name(const std::string& name);

// SQLite and PostgreSQL. While working on one, WEIR_TEST_ONLY=sqlite or postgres leaves out the
// other.
[[nodiscard]] std::vector<Engine> both_engines();

}  // namespace weir::test

template <>
struct weir::Words<weir::test::Engine> {
    static constexpr std::array all{"sqlite", "postgres", "pgbouncer"};
};

// Runs the rest of a test case once on each backend, with a TestDatabase named `database`.
#define ON_BOTH_BACKENDS(database)                                                           \
    ::weir::test::TestDatabase database(GENERATE(from_range(::weir::test::both_engines()))); \
    INFO("on " << ::weir::to_string((database).engine()))
