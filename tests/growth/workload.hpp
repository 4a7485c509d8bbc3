// A backend to load with many rows, and a count of the work that the database does for a call.
#pragma once

#include <functional>
#include <memory>

#include <weir/backend.hpp>
#include <weir/client.hpp>

#include "support/test_database.hpp"

namespace weir::test {

// On PostgreSQL: the blocks, and the rows and index entries, that it visits in Weir's tables. On
// SQLite: the steps of its virtual machine.
struct Work {
    std::int64_t total = 0;
    std::int64_t writes = 0;  // transactions
};

// The stream "jobs" and its group "workers", in a database of their own.
class Workload {
  public:
    explicit Workload(Engine engine, const StreamSpec& spec = {.name = "jobs"});

    [[nodiscard]] const TestDatabase& database() const { return database_; }
    [[nodiscard]] const Client& client() const { return *client_; }
    [[nodiscard]] Group workers() const { return client_->stream("jobs").group("workers"); }
    [[nodiscard]] backend::Backend& backend() const;

    // `call` must get its client or backend from this object afresh, and keep neither.
    Work work_of(const std::function<void()>& call);

    // Appends a message for each row, and records it as that row, whose id it sets.
    void leave_as(std::vector<backend::Unfinished> rows) const;
    void leave_as(std::size_t count, const backend::Unfinished& row) const;

    // Runs passes of retention, with none of the messages young enough to stay, and of tidying,
    // until neither asks for more.
    void catch_up_on_upkeep() const;

    // How many rows one of Weir's tables has. It is named for PostgreSQL, and then for SQLite.
    [[nodiscard]] std::int64_t rows_in(const std::string& postgres,
                                       const std::string& sqlite) const;

    StreamId stream{};
    GroupId group{};

  private:
    Work work_so_far();

    TestDatabase database_;
    std::optional<Client> client_;
};

[[nodiscard]] backend::Token next_token();

// Has `hook` called at each commit of a write by a SQLite connection of this process, until the
// result is destroyed.
[[nodiscard]] std::shared_ptr<void> on_sqlite_commit(std::function<void()> hook);

}  // namespace weir::test
