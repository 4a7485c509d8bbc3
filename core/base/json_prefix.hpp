#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace weir {

struct JsonPrefix {
    std::size_t size = 0;    // of the value and the white space around it, or up to the fault
    std::string fault{};     // empty if there is none
    bool cut_short = false;  // the fault is only that the text ends
};

// Checks the JSON value that `text` begins with, by the rule of find_payload_fault, and ignores
// what follows it. Builds no tree.
[[nodiscard]] JsonPrefix scan_json_prefix(std::string_view text);

}  // namespace weir
