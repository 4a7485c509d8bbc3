// A message's fields as flags and as query parameters, both of which give every value as text.
#pragma once

#include <string>
#include <string_view>

#include <weir/value.hpp>

#include "cli/command.hpp"
#include "model/message/field.hpp"

namespace weir::runner {

class Invocation;

// The field's own name, except that headers are given one at a time, as `header`.
[[nodiscard]] std::string parameter_name(const FieldInfo& field);

[[nodiscard]] Flag field_flag(const FieldInfo& field);

// The value that `text` stands for in an envelope. Not for a boolean or for headers, which are not
// given as one text. `what` names the flag or the parameter in a refusal.
[[nodiscard]] Value field_value(const FieldInfo& field, std::string_view what,
                                const std::string& text);

// The fields that the command's flags give, as the members of an envelope.
[[nodiscard]] Object fields_from_flags(const Invocation& invocation);

}  // namespace weir::runner
