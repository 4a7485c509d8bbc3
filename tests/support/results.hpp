// Reading what the runner's commands print.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <weir/value.hpp>

#include "support/deployment.hpp"

namespace weir::test {

using Texts = std::vector<std::string>;

[[nodiscard]] inline bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

// One member of each row of a JSON list, as text.
[[nodiscard]] Texts column(const Value& rows, std::string_view name);

struct Refusal {
    std::string verdict;  // the exit status and the code, as in "1 SQL0005"
    std::string text;     // the problem and the fix
    Value values;
};

// Runs a command that must fail, with --output json. Throws unless it prints no result, and ends
// stderr with an error that has a fix.
Refusal refused(const Deployment& weir, Arguments arguments, const ProcessOptions& options = {});

}  // namespace weir::test
