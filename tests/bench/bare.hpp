#pragma once

#include <memory>

#include "bench.hpp"

namespace weir::bench {

// The least that a database can do for a log: a table of ids and payloads, on one connection,
// through its own C library with prepared statements.
class Bare {
  public:
    // Creates the table if it is missing.
    [[nodiscard]] static std::unique_ptr<Bare> open(const test::TestDatabase& database);
    virtual ~Bare() = default;

    // One durable transaction.
    virtual void insert(std::size_t count) = 0;

    // Fetches the payloads in (low, high], and counts them.
    virtual std::size_t read(MessageId low, MessageId high) = 0;
};

// A PostgreSQL connection that runs one prepared statement, whose parameter is the payload.
[[nodiscard]] std::function<void()> prepared_call(const test::TestDatabase& database,
                                                  const std::string& sql);

}  // namespace weir::bench
