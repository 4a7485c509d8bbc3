#include "support/results.hpp"

#include <stdexcept>

namespace weir::test {

Texts column(const Value& rows, std::string_view name) {
    Texts cells;
    for (const Value& row : rows.get<Array>()) {
        cells.push_back(to_text(row[name]));
    }
    return cells;
}

Refusal refused(const Deployment& weir, Arguments arguments, const ProcessOptions& options) {
    arguments.insert(arguments.end(), {"--output", "json"});
    const Finished finished = weir.run(arguments, options);
    const Texts lines = split_lines(finished.err);
    const bool reported = !lines.empty() && lines.back().starts_with("{\"error\":");
    const Value error = reported ? parse_json(lines.back())["error"] : Value();
    if (!finished.out.empty() || to_text(error["fix"]).empty()) {
        throw std::runtime_error("this is no refusal:\n" + finished.out + finished.err);
    }
    return {std::to_string(finished.status) + ' ' + to_text(error["code"]),
            to_text(error["problem"]) + ' ' + to_text(error["fix"]), error["values"]};
}

}  // namespace weir::test
