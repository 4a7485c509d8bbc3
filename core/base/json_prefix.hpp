#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <weir/value.hpp>

namespace weir {

// An envelope is an object around a payload, so it may be nested one level deeper than a payload.
enum class JsonKind : std::uint8_t { payload, envelope };

struct JsonPrefix {
    std::size_t size = 0;    // of the value and the white space around it, or up to the fault
    std::string fault{};     // empty if there is none
    bool cut_short = false;  // the fault is only that the text ends
};

// Checks the JSON value that `text` begins with, by the rule of find_payload_fault, and ignores
// what follows it. Builds no tree.
[[nodiscard]] JsonPrefix scan_json_prefix(std::string_view text, JsonKind kind = JsonKind::payload);

// find_payload_fault, for the whole text of an envelope.
[[nodiscard]] std::optional<JsonFault> find_envelope_fault(std::string_view text);

}  // namespace weir
