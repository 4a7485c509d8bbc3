#include <soci/soci.h>
#include <soci/sqlite3/soci-sqlite3.h>

#include "yardsticks.hpp"

namespace weir::bench {
namespace {

class BareSqlite final : public Yardstick {
  public:
    explicit BareSqlite(const test::TestDatabase& database)
        : session_(soci::sqlite3, database.path()) {
        for (const char* sql : {"PRAGMA journal_mode = WAL", "PRAGMA synchronous = FULL",
                                "CREATE TABLE bare (id INTEGER PRIMARY KEY, payload TEXT)",
                                "CREATE TABLE cursor AS SELECT 0 AS claimed, 0 AS committed"}) {
            session_ << sql;
        }
    }

    void produce() override {
        std::string text;
        soci::statement insert =
            (session_.prepare << "INSERT INTO bare (payload) VALUES (?)", soci::use(text));
        session_ << "BEGIN IMMEDIATE";
        for (std::size_t i = 0; i < batch_size; ++i) {
            text = payload();
            insert.execute(true);
        }
        session_ << "COMMIT";
    }

    void drain(Checklist& ids) override {
        long long low = 0;
        long long high = 0;
        long long id = 0;
        std::string text;
        soci::statement claim =
            (session_.prepare << "UPDATE cursor SET claimed = ?", soci::use(high));
        soci::statement commit =
            (session_.prepare << "UPDATE cursor SET committed = ?", soci::use(high));
        soci::statement read =
            (session_.prepare << "SELECT id, payload FROM bare WHERE id > ? AND id <= ?",
             soci::use(low), soci::use(high), soci::into(id), soci::into(text));
        for (; std::cmp_less(low, ids.size()); low = high) {
            high = low + static_cast<long long>(batch_size);
            claim.execute(true);
            for (bool found = read.execute(true); found; found = read.fetch()) {
                ids.tick(id);
            }
            commit.execute(true);
        }
    }

  private:
    soci::session session_;
};

}  // namespace

std::unique_ptr<Yardstick> bare_sqlite(const test::TestDatabase& database) {
    return std::make_unique<BareSqlite>(database);
}

}  // namespace weir::bench
