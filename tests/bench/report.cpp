#include "report.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include <fmt/core.h>

namespace weir::bench {
namespace {

// To three significant digits, as in 1,230,000 or 4.56.
std::string rounded(double value) {
    if (std::abs(value) < 999.5) {
        return fmt::format("{:.3g}", value);
    }
    const double unit = std::pow(10, std::floor(std::log10(std::abs(value))) - 2);
    std::string digits = fmt::format("{:.0f}", std::round(std::abs(value) / unit) * unit);
    for (std::size_t at = digits.size(); at > 3; at -= 3) {
        digits.insert(at - 3, ",");
    }
    return (value < 0 ? "-" : "") + digits;
}

// The median, and half the distance between the extremes.
std::string summary(const Samples& samples, const std::string& unit) {
    const auto [low, high] = std::ranges::minmax(samples);
    const double middle = quantile(samples, 0.5);
    return rounded(middle) +
           (unit.starts_with('/') || unit.starts_with('%') || unit.empty() ? "" : " ") + unit +
           (samples.size() > 1 ? fmt::format(" ±{:.0f}%", 50 * (high - low) / middle) : "");
}

std::string verdict(const Figure& figure) {
    if (!figure.target) {
        return {};
    }
    return fmt::format("{} {:g}: {}", figure.target->kind == Target::Kind::below ? "<" : "≥",
                       figure.target->bound, figure.holds() ? "holds" : "**missed**");
}

}  // namespace

double quantile(Samples samples, double share) {
    std::ranges::sort(samples);
    return samples.at(static_cast<std::size_t>(static_cast<double>(samples.size()) * share));
}

double Figure::measure() const {
    Samples ratios = ours;
    for (std::size_t i = 0; i < theirs.size(); ++i) {
        ratios.at(i) /= theirs[i];
    }
    return quantile(ratios, 0.5);
}

bool Figure::holds() const {
    return !target || (target->kind == Target::Kind::below ? measure() < target->bound
                                                           : measure() >= target->bound);
}

void Report::add(const Figure& figure) {
    if (figures_.empty()) {
        fmt::print("| What | Weir | Beside | | Ratio | Target |\n|---|--:|---|--:|--:|---|\n");
    }
    const bool compared = !figure.theirs.empty();
    fmt::print("| {} | {} | {} | {} | {} | {} |\n", figure.name, summary(figure.ours, figure.unit),
               figure.yardstick, compared ? summary(figure.theirs, figure.unit) : "",
               compared ? fmt::format("{:.2f}", figure.measure()) : "", verdict(figure));
    std::fflush(stdout);
    figures_.push_back(figure);
}

}  // namespace weir::bench
