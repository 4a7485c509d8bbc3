#include "chaos/harness/verdict.hpp"

#include <span>

#include <fmt/core.h>

namespace weir::chaos {

std::string Verdict::complaints() const {
    constexpr std::size_t shown_max = 5;
    std::string text;
    for (const auto& [rule, details] : breaches) {
        text += fmt::format("BROKEN, {} time(s): {}\n", details.size(), rule);
        for (const auto& detail : std::span(details).first(std::min(shown_max, details.size()))) {
            text += "    " + detail + "\n";
        }
    }
    return text;
}

Verdict judge(const Evidence& evidence) {
    Verdict verdict;
    for (const std::string& mishap : evidence.mishaps) {
        verdict.breach("processes carry on", mishap);
    }
    judge_log(evidence, verdict);
    judge_runs(evidence, verdict);
    return verdict;
}

}  // namespace weir::chaos
