#include <fmt/core.h>

#include "link.hpp"
#include "yardsticks.hpp"

namespace weir::bench {
namespace {

class Pgq final : public Yardstick {
  public:
    explicit Pgq(const test::TestDatabase& database) : link_(database.url()) {
        const test::SqlSession setup = database.session();
        setup.run("CREATE EXTENSION pgq");
        setup.run("SELECT pgq.create_queue('jobs')");
        setup.run("SELECT pgq.register_consumer('jobs', 'workers')");
        copy_ = fmt::format("COPY {} (ev_time, ev_data) FROM STDIN (FORMAT binary)",
                            setup.text("SELECT pgq.current_event_table('jobs')"));
    }

    void produce() override {
        // The signature, flags and header extension. Then each row's count of fields, and those.
        std::string data = std::string("PGCOPY\n\377\r\n") + '\0' + binary<8>(0);
        const std::string row =
            binary<2>(2) + binary<4>(8) + binary<8>(0) + binary<4>(payload().size()) + payload();
        for (std::size_t i = 0; i < batch_size; ++i) {
            data += row;
        }
        link_.copy(copy_, data + binary<2>(UINT16_MAX));

        // What PgQ's daemon does. A tick ends a batch.
        produced_ += batch_size;
        if (produced_ % range_size == 0) {
            link_.run("SELECT pgq.ticker('jobs')");
        }
    }

    void drain(Checklist& ids) override {
        while (const std::int64_t batch =
                   first_number(link_.run("SELECT pgq.next_batch('jobs', 'workers')"))) {
            const Link::Reply rows = link_.run(
                "SELECT ev_id, ev_data FROM pgq.get_batch_events($1)", {binary<8>(batch)});
            for (int row = 0; row < PQntuples(rows.get()); ++row) {
                ids.tick(first_number(rows, row));
            }
            link_.run("SELECT pgq.finish_batch($1)", {binary<8>(batch)});
        }
    }

  private:
    Link link_;
    std::string copy_;
    std::size_t produced_ = 0;
};

}  // namespace

std::unique_ptr<Yardstick> pgq(const test::TestDatabase& database) {
    return std::make_unique<Pgq>(database);
}

}  // namespace weir::bench
