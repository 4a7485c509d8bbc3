#include "bare.hpp"

#include <array>

#include <endian.h>
#include <libpq-fe.h>
#include <sqlite3.h>

namespace weir::bench {
namespace {

class Link {
  public:
    using Reply = std::unique_ptr<PGresult, decltype(&PQclear)>;

    explicit Link(const std::string& url) : connection_(PQconnectdb(url.c_str()), PQfinish) {}

    void prepare(const char* name, const std::string& sql) const {
        checked(PQprepare(connection_.get(), name, sql.c_str(), 0, nullptr));
    }

    // Parameters and results are binary.
    Reply run(const char* name, const std::vector<std::string_view>& parameters) const {
        std::vector<const char*> values;
        std::vector<int> lengths;
        for (const std::string_view parameter : parameters) {
            values.push_back(parameter.data());
            lengths.push_back(static_cast<int>(parameter.size()));
        }
        const std::vector<int> formats(values.size(), 1);
        return checked(PQexecPrepared(connection_.get(), name, static_cast<int>(values.size()),
                                      values.data(), lengths.data(), formats.data(), 1));
    }

  private:
    Reply checked(PGresult* given) const {
        Reply reply(given, PQclear);
        const ExecStatusType status = PQresultStatus(given);
        if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) {
            throw std::runtime_error(PQerrorMessage(connection_.get()));
        }
        return reply;
    }

    std::shared_ptr<PGconn> connection_;
};

void put_int4(std::string& bytes, std::size_t value) {
    const std::uint32_t big_endian = htobe32(static_cast<std::uint32_t>(value));
    bytes.append(reinterpret_cast<const char*>(&big_endian), sizeof(big_endian));
}

class BarePostgres final : public Bare {
  public:
    explicit BarePostgres(const test::TestDatabase& database) : link_(database.url()) {
        database.sql(
            "SET client_min_messages = warning; "
            "CREATE TABLE IF NOT EXISTS bare (id bigserial PRIMARY KEY, payload text)");
        link_.prepare("one", "INSERT INTO bare (payload) VALUES ($1)");
        link_.prepare("many", "INSERT INTO bare (payload) SELECT unnest($1::text[])");
        link_.prepare(
            "read",
            "SELECT id, payload FROM bare WHERE id > $1::int AND id <= $2::int ORDER BY id");
    }

    void insert(std::size_t count) override {
        if (count == 1) {
            link_.run("one", {payload()});
            return;
        }
        std::string array;
        // One dimension, no NULLs, the type text, the length, and the lower bound.
        for (const std::size_t field : std::array<std::size_t, 5>{1, 0, 25, count, 1}) {
            put_int4(array, field);
        }
        for (std::size_t i = 0; i < count; ++i) {
            put_int4(array, payload().size());
            array += payload();
        }
        link_.run("many", {array});
    }

    std::size_t read(MessageId low, MessageId high) override {
        std::string from;
        std::string to;
        put_int4(from, low);
        put_int4(to, high);
        return PQntuples(link_.run("read", {from, to}).get());
    }

  private:
    Link link_;
};

class BareSqlite final : public Bare {
  public:
    explicit BareSqlite(const std::string& path) {
        sqlite3* opened = nullptr;
        sqlite3_open(path.c_str(), &opened);
        file_.reset(opened);
        execute(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; "
            "CREATE TABLE IF NOT EXISTS bare (id INTEGER PRIMARY KEY, payload TEXT)");
        insert_ = prepare("INSERT INTO bare (payload) VALUES (?)");
        select_ = prepare("SELECT id, payload FROM bare WHERE id > ? AND id <= ?");
    }

    void insert(std::size_t count) override {
        execute("BEGIN IMMEDIATE");
        for (std::size_t i = 0; i < count; ++i) {
            sqlite3_bind_text(insert_.get(), 1, payload().data(),
                              static_cast<int>(payload().size()), nullptr);
            sqlite3_step(insert_.get());
            check(sqlite3_reset(insert_.get()));
        }
        execute("COMMIT");
    }

    std::size_t read(MessageId low, MessageId high) override {
        sqlite3_bind_int64(select_.get(), 1, low);
        sqlite3_bind_int64(select_.get(), 2, high);
        std::size_t count = 0;
        while (sqlite3_step(select_.get()) == SQLITE_ROW) {
            count += sqlite3_column_text(select_.get(), 1) != nullptr ? 1 : 0;
        }
        check(sqlite3_reset(select_.get()));
        return count;
    }

  private:
    using Statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

    void check(int status) const {
        if (status != SQLITE_OK) {
            throw std::runtime_error(sqlite3_errmsg(file_.get()));
        }
    }

    void execute(const char* sql) const {
        check(sqlite3_exec(file_.get(), sql, nullptr, nullptr, nullptr));
    }

    Statement prepare(const char* sql) const {
        sqlite3_stmt* statement = nullptr;
        check(sqlite3_prepare_v2(file_.get(), sql, -1, &statement, nullptr));
        return {statement, sqlite3_finalize};
    }

    std::unique_ptr<sqlite3, decltype(&sqlite3_close)> file_{nullptr, sqlite3_close};
    Statement insert_{nullptr, sqlite3_finalize};
    Statement select_{nullptr, sqlite3_finalize};
};

}  // namespace

std::unique_ptr<Bare> Bare::open(const test::TestDatabase& database) {
    if (database.is_sqlite()) {
        return std::make_unique<BareSqlite>(database.path());
    }
    return std::make_unique<BarePostgres>(database);
}

std::function<void()> prepared_call(const test::TestDatabase& database, const std::string& sql) {
    const Link link(database.url());
    link.prepare("call", sql);
    return [link] { link.run("call", {payload()}); };
}

}  // namespace weir::bench
