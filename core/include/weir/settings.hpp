// A setting is declared once. Its validation, its default, its docs and its secrecy follow from
// that.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <weir/names.hpp>
#include <weir/value.hpp>

namespace weir {

// Each with the type that its checked Value holds.
enum class SettingType : std::uint8_t {
    text,          // std::string
    path,          // std::string, made absolute from the config file's folder
    integer,       // std::int64_t
    number,        // double
    boolean,       // bool
    duration,      // Duration
    text_list,     // Array of std::string
    integer_list,  // Array of std::int64_t
    table,         // Object of std::string
};

template <>
struct Words<SettingType> {
    static constexpr std::array all{"text",     "path",      "integer",      "number", "boolean",
                                    "duration", "text_list", "integer_list", "table"};
};

struct Setting {
    std::string name{};
    SettingType type = SettingType::text;
    std::string help{};
    Value fallback{};  // the default, as a checked value; null for none
    bool required = false;
    bool secret = false;  // its value is never printed, not even in a complaint about it
    Value min{};          // bounds on an integer, number or duration, or on a list's integers
    Value max{};
    std::vector<std::string> choices{};  // for text; empty allows any
};

}  // namespace weir
