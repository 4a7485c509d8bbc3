#include "cli/output.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include <fmt/core.h>

#include <weir/text.hpp>

#include "codes.hpp"

namespace weir::runner {
namespace {

// There is nowhere left to report a failure of this write.
void print_to_stderr(const std::string& text) { std::fputs(text.c_str(), stderr); }

}  // namespace

void Output::record(const Object& record) const { either(record, format_record(record)); }

void Output::table(const Array& rows, Columns columns) const {
    Listing listing(*this, std::move(columns));
    listing.add(rows);
    listing.finish();
}

void Output::either(const Value& as_json, std::string_view as_text) const {
    print(json_ ? to_safe_json(as_json) + '\n' : as_text);
}

void Output::note(std::string_view remark) const {
    if (!json_) {
        print_to_stderr(escape_controls(remark) + '\n');
    }
}

void Output::failure(const Error& error) const {
    if (json_) {
        print_to_stderr(to_safe_json(Object{{"error", error.to_value()}}) + '\n');
        return;
    }
    note(fmt::format("error {}: {}", error.code().id, error.problem()));
    for (const Error* cause = error.cause(); cause != nullptr; cause = cause->cause()) {
        note(fmt::format("  cause {}: {}", cause->code().id, cause->problem()));
    }
    note("  fix: " + error.fix());
}

Listing::Listing(const Output& output, Columns columns)
    : output_(output), table_(table_for_stdout(std::move(columns))) {}

void Listing::add(const Array& rows) {
    std::string text;
    if (output_.json()) {
        for (const Value& row : rows) {
            text += (text.empty() && empty_ ? '[' : ',') + to_safe_json(row);
        }
    } else {
        text = table_.format(rows);
    }
    print(text);
    empty_ = empty_ && rows.empty();
}

void Listing::finish() {
    if (output_.json()) {
        print(empty_ ? "[]\n" : "]\n");
    } else if (empty_) {
        print(table_.format({}));
        output_.note("(none)");
    }
}

Table table_for_stdout(Columns columns) {
    constexpr std::size_t terminal_cell_bytes_max = 72;
    return Table(std::move(columns),
                 ::isatty(STDOUT_FILENO) != 0 ? terminal_cell_bytes_max : std::string::npos);
}

std::string to_safe_json(const Value& value) {
    std::string text = to_json(value);
    // A bare tab is white space within a payload, where an escape would not be JSON.
    std::ranges::replace(text, '\t', ' ');
    return escape_controls(text);
}

void print(std::string_view text) {
    if (std::fwrite(text.data(), 1, text.size(), stdout) < text.size() ||
        std::fflush(stdout) != 0) {
        throw Error(codes::output_failed,
                    "can't write the result: " + std::generic_category().message(errno));
    }
}

}  // namespace weir::runner
