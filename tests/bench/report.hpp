// The figures, printed as the rows of a Markdown table as they come.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace weir::bench {

using Samples = std::vector<double>;

// The sample that `share` of the others lie below.
[[nodiscard]] double quantile(Samples samples, double share);

// A bound on Weir's figure over its yardstick's, or with no yardstick, on the figure itself.
struct Target {
    enum class Kind : std::uint8_t { at_least, below };
    Kind kind;
    double bound;
};

[[nodiscard]] constexpr Target at_least(double bound) { return {Target::Kind::at_least, bound}; }
[[nodiscard]] constexpr Target below(double bound) { return {Target::Kind::below, bound}; }

// One row. `ours` and `theirs` have a sample for each round.
struct Figure {
    std::string name;
    std::string unit;
    std::string yardstick{};
    std::optional<Target> target{};
    Samples ours{};
    Samples theirs{};

    // What a target bounds: the median of the rounds' ratios, or of `ours`.
    [[nodiscard]] double measure() const;
    [[nodiscard]] bool holds() const;
};

class Report {
  public:
    void add(const Figure& figure);
    [[nodiscard]] const std::vector<Figure>& figures() const { return figures_; }

  private:
    std::vector<Figure> figures_;
};

// An SVG bar chart of the rates that have a yardstick and a target.
[[nodiscard]] std::string chart(const std::vector<Figure>& figures);

}  // namespace weir::bench
