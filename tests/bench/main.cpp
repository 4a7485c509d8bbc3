// Usage: benchmarks [CASE...]. With no argument it runs every case.
#include <algorithm>

#include <fmt/core.h>

#include "bench.hpp"

int main(int argc, char** argv) {
    using namespace weir::bench;
    const auto on_both = [](void (*run)(weir::test::Engine)) {
        return [run] { std::ranges::for_each(weir::test::both_engines(), run); };
    };
    const std::vector<std::pair<std::string_view, std::function<void()>>> cases{
        {"throughput", on_both(throughput)},
        {"single", single_producers},
        {"sql", sql_producers},
        {"drains", on_both(hard_drains)},
        {"snapshot", old_snapshot},
        {"history", on_both(schedule_history)},
        {"burst", on_both(schedule_burst)}};

    const std::vector<std::string_view> wanted(argv + 1, argv + argc);
    for (const std::string_view name : wanted) {
        if (std::ranges::none_of(cases, [&](const auto& each) { return each.first == name; })) {
            fmt::print(stderr, "bench: there is no case \"{}\". docs/performance.md lists them.\n",
                       name);
            return 2;
        }
    }
    try {
        fmt::print("{:<46}{:>15} {:<6}{:>15}  {:>6}\n", "", "Weir", "", "yardstick", "ratio");
        for (const auto& [name, run] : cases) {
            if (wanted.empty() || std::ranges::find(wanted, name) != wanted.end()) {
                run();
            }
        }
    } catch (const std::exception& error) {
        fmt::print(stderr, "bench: {}\n", error.what());
        return 1;
    }
}
