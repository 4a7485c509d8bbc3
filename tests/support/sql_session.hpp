#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace weir::test {

// Values as text. A NULL is "NULL".
using SqlRows = std::vector<std::vector<std::string>>;

// A connection of the test's own, as an application would have. A BEGIN stays open between calls,
// and is rolled back when the session ends. One thread at a time.
class SqlSession {
  public:
    [[nodiscard]] static SqlSession postgres(const std::string& url);
    [[nodiscard]] static SqlSession sqlite(const std::string& path);

    // Runs one or more statements, and returns the rows of the last. Throws std::runtime_error with
    // the database's message.
    SqlRows run(const std::string& sql) const { return run_(sql); }

    // The first column: of every row, and of the only row.
    [[nodiscard]] std::vector<std::string> column(const std::string& sql) const;
    [[nodiscard]] std::string text(const std::string& sql) const;
    [[nodiscard]] std::int64_t number(const std::string& sql) const;

  private:
    using Run = std::function<SqlRows(const std::string&)>;
    explicit SqlSession(Run run) : run_(std::move(run)) {}

    Run run_;
};

// `text` as an SQL string literal.
[[nodiscard]] std::string sql_literal(std::string_view text);

}  // namespace weir::test
