// Values on their way into and out of statements. Times and durations are stored as microseconds,
// enums that have words as those words, and an empty string as NULL.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include <weir/names.hpp>
#include <weir/time.hpp>

namespace weir::sqlite {

struct Cell {
    bool is_text = false;  // the same for every run of a statement, even when the cell is null
    bool is_null = false;
    std::int64_t number = 0;
    std::string_view text{};
};

template <typename T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;

template <typename T>
consteval bool stored_as_text() {
    if constexpr (Optional<T>) {
        return stored_as_text<typename T::value_type>();
    } else {
        return Worded<T> || std::convertible_to<T, std::string_view>;
    }
}

// The cell points into `value`. An optional that is set is never NULL, even if it is empty text.
template <typename T>
Cell to_cell(const T& value) {
    if constexpr (Optional<T>) {
        Cell cell = value ? to_cell(*value) : Cell{.is_text = stored_as_text<T>()};
        cell.is_null = !value;
        return cell;
    } else if constexpr (Worded<T>) {
        return {.is_text = true, .text = to_string(value)};
    } else if constexpr (stored_as_text<T>()) {
        return {.is_text = true, .is_null = value.empty(), .text = value};
    } else if constexpr (std::same_as<T, Time>) {
        return {.number = value.time_since_epoch().count()};
    } else if constexpr (std::same_as<T, Duration>) {
        return {.number = value.count()};
    } else {
        return {.number = static_cast<std::int64_t>(value)};
    }
}

// NULL is nothing, empty text or zero.
template <typename T>
T from_cell(const Cell& cell) {
    if constexpr (Optional<T>) {
        return cell.is_null ? T() : T(from_cell<typename T::value_type>(cell));
    } else if constexpr (Worded<T>) {
        return from_string<T>(cell.text).value();
    } else if constexpr (stored_as_text<T>()) {
        return T(cell.text);
    } else if constexpr (std::same_as<T, Time> || std::same_as<T, Duration>) {
        return T(Duration(cell.number));
    } else {
        return static_cast<T>(cell.number);
    }
}

}  // namespace weir::sqlite
