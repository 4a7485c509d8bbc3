#include "link.hpp"
#include "yardsticks.hpp"

namespace weir::bench {
namespace {

class BarePostgres final : public Yardstick {
  public:
    BarePostgres(const test::TestDatabase& database, std::size_t batch)
        : link_(database.url()), batch_(batch) {
        link_.run("CREATE TABLE bare (id bigserial PRIMARY KEY, payload text)");
    }

    void produce() override {
        // One dimension, no NULLs, the type text, the length, and the lower bound.
        std::string array =
            binary<4>(1) + binary<4>(0) + binary<4>(25) + binary<4>(batch_) + binary<4>(1);
        const std::string element = binary<4>(payload().size()) + payload();
        for (std::size_t i = 0; i < batch_; ++i) {
            array += element;
        }
        link_.run("INSERT INTO bare (payload) SELECT unnest($1::text[])", {array});
    }

    void drain(Checklist& ids) override {
        for (std::size_t low = 0; low < ids.size(); low += range_size) {
            const Link::Reply rows =
                link_.run("SELECT id, payload FROM bare WHERE id > $1 AND id <= $2 ORDER BY id",
                          {binary<8>(low), binary<8>(low + range_size)});
            for (int row = 0; row < PQntuples(rows.get()); ++row) {
                ids.tick(first_number(rows, row));
            }
        }
    }

  private:
    Link link_;
    std::size_t batch_;
};

}  // namespace

std::unique_ptr<Yardstick> bare_postgres(const test::TestDatabase& database) {
    return bare_postgres_by(database, batch_size);
}

std::unique_ptr<Yardstick> bare_postgres_by(const test::TestDatabase& database, std::size_t batch) {
    return std::make_unique<BarePostgres>(database, batch);
}

}  // namespace weir::bench
