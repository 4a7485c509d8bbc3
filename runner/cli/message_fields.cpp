#include "cli/message_fields.hpp"

#include <algorithm>
#include <charconv>
#include <limits>

#include <fmt/format.h>

#include <weir/text.hpp>

#include "cli/invocation.hpp"
#include "input/message_reader.hpp"
#include "model/message/field_table.hpp"

namespace weir::runner {
namespace {

std::string value_placeholder(const FieldInfo& field) {
    switch (field.type) {
        case FieldType::text:
            return "TEXT";
        case FieldType::integer:
            return "N";
        case FieldType::number:
            return "NUMBER";
        case FieldType::duration:
            return "DURATION";
        case FieldType::time:
            return "TIME";
        case FieldType::choice:
            return fmt::format("{}", fmt::join(field.choices, "|"));
        case FieldType::headers:
            return "K=V";
        case FieldType::boolean:
            break;
    }
    return {};
}

double to_number(std::string_view what, std::string_view text) {
    double number = 0;
    const auto [end, status] = std::from_chars(text.begin(), text.end(), number);
    if (status != std::errc() || end != text.end()) {
        refuse(fmt::format("{} takes a number, not {}", what, quote(text)),
               "Write it like 2 or 1.5.");
    }
    return number;
}

}  // namespace

std::string parameter_name(const FieldInfo& field) {
    return field.type == FieldType::headers ? "header" : field.name;
}

Flag field_flag(const FieldInfo& field) {
    Flag flag{.name = parameter_name(field),
              .value = value_placeholder(field),
              .help = field.help,
              .repeats = field.type == FieldType::headers};
    std::ranges::replace(flag.name, '_', '-');
    if (flag.repeats) {
        flag.help += " Repeat it for more.";
    }
    return flag;
}

Value field_value(const FieldInfo& field, std::string_view what, const std::string& text) {
    if (field.type == FieldType::integer) {
        return to_integer(what, text, std::numeric_limits<std::int64_t>::min());
    }
    return field.type == FieldType::number ? Value(to_number(what, text)) : Value(text);
}

Object fields_from_flags(const Invocation& invocation) {
    Object fields;
    for (const FieldInfo& field : message_fields) {
        const std::string flag = field_flag(field).name;
        const auto text = invocation.text(flag);
        if (!text) {
            continue;
        }
        if (field.type == FieldType::boolean) {
            fields.push_back({field.name, true});
        } else if (field.type == FieldType::headers) {
            fields.push_back({field.name, to_headers(invocation.all(flag))});
        } else {
            fields.push_back({field.name, field_value(field, "--" + flag, *text)});
        }
    }
    return fields;
}

}  // namespace weir::runner
