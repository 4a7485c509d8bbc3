// What Weir's batches are measured beside. Each works on one connection.
#pragma once

#include <memory>

#include "bench.hpp"
#include "checklist.hpp"

namespace weir::bench {

class Yardstick {
  public:
    virtual ~Yardstick() = default;

    // Stores a batch of messages in one durable transaction. Ids count from 1.
    virtual void produce() = 0;

    // Fetches the id and the payload of every message.
    virtual void drain(Checklist& ids) = 0;
};

// Messages a second, for a yardstick that holds `count` of them in `database`.
[[nodiscard]] inline double drain_rate(Yardstick& yardstick, const test::TestDatabase& database,
                                       std::size_t count) {
    settle(database);
    Checklist ids(count);
    const double seconds = seconds_of([&] { yardstick.drain(ids); });
    ids.require_complete();
    return static_cast<double>(count) / seconds;
}

// A table of ids and payloads. Its drain reads range_size rows at a time, and acknowledges nothing.
[[nodiscard]] std::unique_ptr<Yardstick> bare_postgres(const test::TestDatabase& database);

// The same, with batches of another size than batch_size.
[[nodiscard]] std::unique_ptr<Yardstick> bare_postgres_by(const test::TestDatabase& database,
                                                          std::size_t batch);

// The same table through SOCI. Its drain commits a cursor before and after each batch_size rows.
[[nodiscard]] std::unique_ptr<Yardstick> bare_sqlite(const test::TestDatabase& database);

// PgQ's queue "jobs", filled by binary COPY and drained in batches of range_size.
[[nodiscard]] std::unique_ptr<Yardstick> pgq(const test::TestDatabase& database);

}  // namespace weir::bench
