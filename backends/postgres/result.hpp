#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weir/time.hpp>
#include <weir/value.hpp>

namespace weir::postgres {

// One value of a result, in PostgreSQL's text format. NULL reads as empty, zero or false.
struct Cell {
    std::string_view text;
    bool null = true;

    [[nodiscard]] std::string string() const { return std::string(text); }
    [[nodiscard]] bool flag() const { return text == "t"; }
    [[nodiscard]] std::int64_t number() const;
    [[nodiscard]] Time time() const { return Time(Duration(number())); }
    [[nodiscard]] Value json() const { return null ? Value() : parse_json(text); }

    // Every integer in it, whether it is an array or a list with spaces.
    [[nodiscard]] std::vector<std::int64_t> numbers() const;

    template <typename T>
    [[nodiscard]] std::optional<T> optional() const {
        return null ? std::nullopt : std::optional(T(Duration(number())));
    }
};

struct Result {
    std::vector<std::string> columns;
    std::vector<std::vector<Cell>> rows;
    std::shared_ptr<const void> storage;  // what the cells point into
    bool any_bytes = false;               // whether its text may not be UTF-8

    // The row of a statement that always gives one.
    [[nodiscard]] const std::vector<Cell>& row() const { return rows.at(0); }
};

// Removes an integer and the one character after it from the front of `text`.
std::int64_t take_number(std::string_view& text);

}  // namespace weir::postgres
