#include "support/sql_session.hpp"

#include <libpq-fe.h>
#include <sqlite3.h>

#include <memory>
#include <stdexcept>

#include <fmt/core.h>

#include "support/eventually.hpp"

namespace weir::test {
namespace {

SqlRows run_on(PGconn* connection, const std::string& sql) {
    const std::shared_ptr<PGresult> result(PQexec(connection, sql.c_str()), PQclear);
    const ExecStatusType status = PQresultStatus(result.get());
    if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK) {
        throw std::runtime_error(PQerrorMessage(connection));
    }
    SqlRows rows(PQntuples(result.get()));
    for (int row = 0; row < std::ssize(rows); ++row) {
        for (int column = 0; column < PQnfields(result.get()); ++column) {
            rows[row].emplace_back(PQgetisnull(result.get(), row, column) != 0
                                       ? "NULL"
                                       : PQgetvalue(result.get(), row, column));
        }
    }
    return rows;
}

SqlRows rows_of(sqlite3_stmt* statement) {
    SqlRows rows;
    int status = 0;
    while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
        auto& row = rows.emplace_back();
        for (int column = 0; column < sqlite3_column_count(statement); ++column) {
            const auto* text = sqlite3_column_text(statement, column);
            row.emplace_back(text == nullptr ? "NULL" : reinterpret_cast<const char*>(text));
        }
    }
    if (status != SQLITE_DONE) {
        throw std::runtime_error(sqlite3_errmsg(sqlite3_db_handle(statement)));
    }
    return rows;
}

SqlRows run_on(sqlite3* connection, const std::string& sql) {
    SqlRows rows;
    for (const char* rest = sql.c_str(); *rest != '\0';) {
        sqlite3_stmt* statement = nullptr;
        if (sqlite3_prepare_v2(connection, rest, -1, &statement, &rest) != SQLITE_OK) {
            throw std::runtime_error(sqlite3_errmsg(connection));
        }
        if (statement != nullptr) {
            rows = rows_of(std::shared_ptr<sqlite3_stmt>(statement, sqlite3_finalize).get());
        }
    }
    return rows;
}

}  // namespace

SqlSession SqlSession::postgres(const std::string& url) {
    const std::shared_ptr<PGconn> connection(PQconnectdb(url.c_str()), PQfinish);
    if (PQstatus(connection.get()) != CONNECTION_OK) {
        throw std::runtime_error(PQerrorMessage(connection.get()));
    }
    PQsetNoticeProcessor(connection.get(), [](void*, const char*) {}, nullptr);
    return SqlSession([connection](const auto& sql) { return run_on(connection.get(), sql); });
}

SqlSession SqlSession::sqlite(const std::string& path) {
    sqlite3* opened = nullptr;
    const int status = sqlite3_open(path.c_str(), &opened);
    const std::shared_ptr<sqlite3> connection(opened, sqlite3_close);
    if (status != SQLITE_OK) {
        throw std::runtime_error(sqlite3_errmsg(opened));
    }
    sqlite3_busy_timeout(opened, static_cast<int>(std::chrono::milliseconds(patience).count()));
    return SqlSession([connection](const auto& sql) { return run_on(connection.get(), sql); });
}

std::vector<std::string> SqlSession::column(const std::string& sql) const {
    std::vector<std::string> values;
    for (const auto& row : run(sql)) {
        values.push_back(row.at(0));
    }
    return values;
}

std::string SqlSession::text(const std::string& sql) const {
    const auto values = column(sql);
    if (values.size() != 1) {
        throw std::runtime_error(fmt::format("{} rows, not one, from: {}", values.size(), sql));
    }
    return values.front();
}

std::int64_t SqlSession::number(const std::string& sql) const { return std::stoll(text(sql)); }

std::string sql_literal(std::string_view text) {
    std::string literal = "'";
    for (const char c : text) {
        literal.append(c == '\'' ? 2 : 1, c);
    }
    return literal + "'";
}

}  // namespace weir::test
