// The promises, checked against the evidence. No check depends on how fast the machine was.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "chaos/harness/evidence.hpp"

namespace weir::chaos {

struct Verdict {
    // For each rule that was broken, a sentence about each breach.
    std::map<std::string, std::vector<std::string>> breaches;
    std::map<std::string, std::int64_t> figures;

    void breach(const std::string& rule, std::string detail) {
        breaches[rule].push_back(std::move(detail));
    }

    // The first few breaches of each rule. Empty if there are none.
    [[nodiscard]] std::string complaints() const;
};

[[nodiscard]] Verdict judge(const Evidence& evidence);

// Its two halves: what reached the log, and what the groups did with it.
void judge_log(const Evidence& evidence, Verdict& verdict);
void judge_runs(const Evidence& evidence, Verdict& verdict);

}  // namespace weir::chaos
