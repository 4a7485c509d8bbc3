// Results go to stdout, as text or as JSON. Everything else goes to stderr.
#pragma once

#include <string_view>

#include <weir/error.hpp>

#include "cli/table.hpp"

namespace weir::runner {

class Output {
  public:
    explicit Output(bool json) : json_(json) {}

    [[nodiscard]] bool json() const { return json_; }

    // One object. As text, a line for each member.
    void record(const Object& record) const;

    // A list of objects. As text, a table of these columns; JSON has every member.
    void table(const Array& rows, Columns columns = {}) const;

    // For a result that lays out its own text, which must already be safe for a terminal.
    void either(const Value& as_json, std::string_view as_text) const;

    // A remark for a person. JSON output has none.
    void note(std::string_view remark) const;

    void failure(const Error& error) const;

  private:
    bool json_;
};

// A list too long to hold, printed a page at a time.
class Listing {
  public:
    Listing(const Output& output, Columns columns);

    void add(const Array& rows);
    void finish();

  private:
    const Output& output_;
    Table table_;
    bool empty_ = true;
};

// A table for stdout, whose long cells are cut if that is a terminal.
[[nodiscard]] Table table_for_stdout(Columns columns);

// JSON on one line, with nothing in it that can steer a terminal.
[[nodiscard]] std::string to_safe_json(const Value& value);

// Writes to stdout as it is, and flushes. Throws if that fails, as on a full disk.
void print(std::string_view text);

}  // namespace weir::runner
