#include "support/test_database.hpp"

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include <fmt/core.h>

#include <weir/system.hpp>

#include "support/postgres_server.hpp"

namespace weir::test {

TestDatabase::TestDatabase(Engine engine) : engine_(engine) {
    if (is_sqlite()) {
        config_ = {.backend = "sqlite", .settings = {{"path", path()}}};
        return;
    }
    create_on(PostgresServer::shared());
    afterwards_ = Afterwards::drop;
    if (engine == Engine::pgbouncer) {
        connect_through(PgBouncer::shared().port());
    }
}

TestDatabase::TestDatabase(const PostgresServer& server, Afterwards afterwards)
    : engine_(Engine::postgres), afterwards_(afterwards) {
    create_on(server);
}

TestDatabase::~TestDatabase() {
    try {
        if (afterwards_ == Afterwards::drop) {
            SqlSession::postgres(postgres_url(port_))
                .run(fmt::format("DROP DATABASE {} WITH (FORCE)", name_));
        }
    } catch (const std::exception& error) {
        fmt::print(stderr, "could not drop {}: {}\n", name_, error.what());
    }
}

void TestDatabase::create_on(const PostgresServer& server) {
    static std::atomic<int> created = 0;
    port_ = server.port();
    name_ = fmt::format("test_{}", ++created);
    SqlSession::postgres(postgres_url(port_)).run("CREATE DATABASE " + name_);
    config_ = {.backend = "postgres", .settings = {{"url", url()}}};
}

// The JSON of a string, a number or a boolean is also its TOML.
std::string TestDatabase::toml() const {
    std::string text = fmt::format("[database]\nbackend = {}\n", to_json(config_.backend));
    for (const Field& setting : config_.settings) {
        text += fmt::format("{} = {}\n", setting.name, to_json(setting.value));
    }
    return text;
}

void TestDatabase::set(const std::string& setting, Value value) {
    std::erase_if(config_.settings, [&](const Field& field) { return field.name == setting; });
    config_.settings.push_back({setting, std::move(value)});
}

void TestDatabase::connect_through(int port) { set("url", postgres_url(port, name_)); }

std::string TestDatabase::path() const { return folder_.file("weir.db"); }

std::string TestDatabase::url(const std::string& user) const {
    return postgres_url(port_, name_, user);
}

SqlSession TestDatabase::session() const {
    return is_sqlite() ? SqlSession::sqlite(path()) : SqlSession::postgres(url());
}

std::string TestDatabase::table(const std::string& name) const {
    return (is_sqlite() ? "weir_" : "weir.") + name;
}

std::string routine_name(const std::string& name) {
    return fmt::format("weir.r{}_{}", routines_version, name);
}

std::vector<Engine> both_engines() {
    if (const char* only = std::getenv("WEIR_TEST_ONLY")) {
        return {from_string<Engine>(only).value()};
    }
    return {Engine::sqlite, Engine::postgres};
}

}  // namespace weir::test
