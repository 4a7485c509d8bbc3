#include <fmt/core.h>

#include <weir/codes.hpp>

#include "subjects.hpp"

namespace weir::postgres {

extern const std::string_view schema_sql;

namespace {

constexpr std::int64_t server_version_min = 14'0000;

// Replaces a psql variable, such as :'stream', with a parameter.
void bind_variable(std::string& sql, std::string_view name, std::string_view parameter) {
    const std::string variable = fmt::format(":'{}'", name);
    for (std::size_t found = 0; (found = sql.find(variable)) != std::string::npos;) {
        sql.replace(found, variable.size(), parameter);
    }
}

class Database final : public backend::Database {
  public:
    Database(Pool& pool, const Logger& logger) : pool_(pool), logger_(logger.new_instance()) {}

    std::optional<TablesVersion> version(const Context& context) override {
        if (pool_.read(context, "SELECT to_regclass('weir.format')").row()[0].null) {
            return std::nullopt;
        }
        const Result found = pool_.read(context, "SELECT version, usable_from FROM weir.format");
        return TablesVersion{static_cast<std::int32_t>(found.row()[0].number()),
                             static_cast<std::int32_t>(found.row()[1].number())};
    }

    void create_tables(const Context& context) override {
        check_server(context);
        // One message, and so one transaction, with no wait for this client under the lock. The
        // check reads the catalog's tables, since its cache may be from before the wait.
        pool_.write(context, fmt::format(R"(
            SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
            SELECT pg_advisory_xact_lock(hashtext('weir.format'));
            DO $create$ BEGIN
                IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = '{0}') THEN
                    CREATE SCHEMA "{0}";
                END IF;
                IF NOT EXISTS (SELECT FROM pg_tables WHERE schemaname = '{0}' AND tablename = 'format')
                THEN
                    EXECUTE $schema${1}$schema$;
                    INSERT INTO weir.format VALUES ({2}, {3});
                END IF;
            END $create$)",
                                         pool_.settings().schema, schema_sql, format_version,
                                         format_version_min));
    }

    Time now(const Context& context) override {
        return pool_
            .read(context, "SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint")
            .row()[0]
            .time();
    }

    std::vector<Object> diagnose(const Context& context, const Diagnostic& diagnostic,
                                 const std::string& stream, const std::string& group) override {
        std::string sql = diagnostic.sql;
        bind_variable(sql, "stream", "$1");
        bind_variable(sql, "group", "$2");
        sql.erase(sql.find_last_not_of("; \n") + 1);
        // The WITH gives both parameters a type, whether or not the query names them.
        const Result found = pool_.read(
            context,
            "WITH given AS (SELECT $1::text, $2::text) SELECT * FROM (" + sql + "\n) found",
            {stream, group});
        std::vector<Object> rows;
        for (const std::vector<Cell>& cells : found.rows) {
            Object& row = rows.emplace_back();
            for (std::size_t i = 0; i < cells.size(); ++i) {
                row.push_back({found.columns[i], cells[i].null ? Value() : Value(cells[i].text)});
            }
        }
        return rows;
    }

    void listen(std::stop_token stop, const std::function<void(StreamId)>& wake) override {
        postgres::listen(pool_, logger_, stop, wake);
    }

  private:
    void check_server(const Context& context) {
        const Result server = pool_.read(
            context,
            "SELECT current_setting('server_version_num'), current_setting('server_encoding')");
        if (server.row()[0].number() < server_version_min) {
            throw Error(codes::database_refused, "the server is older than PostgreSQL 14")
                .with_fix("Use PostgreSQL 14 or later.");
        }
        const std::string encoding = server.row()[1].string();
        if (encoding != "UTF8" && encoding != "SQL_ASCII") {
            throw Error(codes::database_refused, "the database's encoding is " + encoding +
                                                     ", which can't hold every payload")
                .with_fix("Use a database that was created with ENCODING 'UTF8'.");
        }
    }

    Pool& pool_;
    Logger logger_;
};

}  // namespace

std::unique_ptr<backend::Database> make_database(Pool& pool, const Logger& logger) {
    return std::make_unique<Database>(pool, logger);
}

}  // namespace weir::postgres
