#include "result.hpp"

#include <algorithm>
#include <charconv>

#include <weir/codes.hpp>
#include <weir/error.hpp>

namespace weir::postgres {

std::int64_t take_number(std::string_view& text) {
    std::int64_t number = 0;
    const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (status != std::errc{}) {
        throw Error(codes::database_refused, "the database gave text where a number was expected");
    }
    text.remove_prefix(std::min(static_cast<std::size_t>(end - text.data()) + 1, text.size()));
    return number;
}

std::int64_t Cell::number() const {
    std::string_view rest = text;
    return null ? 0 : take_number(rest);
}

std::vector<std::int64_t> Cell::numbers() const {
    std::string_view rest = text.starts_with('{') ? text.substr(1, text.size() - 2) : text;
    std::vector<std::int64_t> all;
    while (!rest.empty()) {
        all.push_back(take_number(rest));
    }
    return all;
}

}  // namespace weir::postgres
