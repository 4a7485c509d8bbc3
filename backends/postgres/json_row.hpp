#pragma once

#include <weir/names.hpp>

#include "result.hpp"

namespace weir::postgres {

// A table's row that came as a JSON object, as the rows of streams, groups and schedules do.
class JsonRow {
  public:
    explicit JsonRow(const Cell& cell) : object_(cell.json()) {}

    [[nodiscard]] std::string text(std::string_view name) const { return to_text(object_[name]); }
    [[nodiscard]] bool flag(std::string_view name) const { return object_[name].get<bool>(); }

    // An integer, an id, a Duration or a Time.
    template <typename T = std::int64_t>
    [[nodiscard]] T get(std::string_view name) const {
        const auto number = object_[name].get<std::int64_t>();
        if constexpr (std::is_same_v<T, Time>) {
            return Time(Duration(number));
        } else {
            return static_cast<T>(number);
        }
    }

    template <typename T>
    [[nodiscard]] std::optional<T> optional(std::string_view name) const {
        return object_[name].is_null() ? std::nullopt : std::optional(get<T>(name));
    }

  private:
    Value object_;
};

// `convert` applied to the first cell of each row.
template <typename Convert>
[[nodiscard]] auto each_row(const Result& result, Convert convert) {
    std::vector<decltype(convert(Cell{}))> all;
    all.reserve(result.rows.size());
    for (const std::vector<Cell>& row : result.rows) {
        all.push_back(convert(row[0]));
    }
    return all;
}

// The same for the first cell alone, unless there is none or it is NULL.
template <typename Convert>
[[nodiscard]] auto first_row(const Result& result, Convert convert) {
    return result.rows.empty() || result.row()[0].null ? std::nullopt
                                                       : std::optional(convert(result.row()[0]));
}

}  // namespace weir::postgres
