// One connection, with its prepared statements. One thread at a time. Every failure is an Error.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <weir/context.hpp>
#include <weir/value.hpp>

#include "driver/cell.hpp"

namespace weir::sqlite {

// A prepared statement, which belongs to its connection.
class Statement {
  public:
    virtual ~Statement() = default;

    // Both tell whether there is a row, and if so fill `row`. Its text lasts until the next step.
    virtual bool start(std::span<const Cell> arguments, std::span<Cell> row) = 0;
    virtual bool step(std::span<Cell> row) = 0;

    // Lets go of its snapshot, whether or not all rows were read.
    virtual void finish() noexcept = 0;
};

class Connection {
  public:
    enum class Role : bool { reader, writer };  // only a writer creates a missing file

    Connection(const std::string& path, Role role);
    ~Connection();
    Connection(const Connection&) = delete;
    Connection& operator=(const Connection&) = delete;

    // From now on, statements and waits for a lock end with `context`. `waiting` is called during
    // such a wait. A Context that is empty never ends.
    void bound_by(Context context, std::function<void()> waiting = {});

    // Prepared at the first use of `sql`, for arguments and columns of these types.
    [[nodiscard]] Statement& statement(std::string_view sql, std::span<const Cell> arguments,
                                       std::span<const Cell> row);

    // Any number of statements, each run to its end.
    void run_script(const std::string& sql);

    // A query whose columns aren't known in advance, with parameters such as `:stream`.
    [[nodiscard]] std::vector<Object> run_named(const std::string& sql, const Object& parameters);

    // Does nothing outside a transaction. False if the connection is no longer fit for use.
    bool roll_back() noexcept;

    [[nodiscard]] std::int64_t rows_changed() const;  // by the last statement

    // Copies the write-ahead log into the file. False if another connection was in the way.
    // Either mode holds the write lock, and only `truncate` waits for it.
    enum class Checkpoint : bool { passive, truncate };
    bool checkpoint(Checkpoint mode);

    // The size of the write-ahead log after the last commit that wrote. Zero until the next one.
    [[nodiscard]] std::size_t take_wal_pages();

  private:
    class State;
    std::unique_ptr<State> state_;
};

}  // namespace weir::sqlite
