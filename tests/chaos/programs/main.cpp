// Usage: chaos LENGTH [SEED] [BACKEND]. An empty seed is a random one, and an empty backend is
// both. Each run starts on release 1, which `make release-1` builds.
#include <random>

#include <fmt/core.h>

#include "chaos/harness/faults.hpp"
#include "chaos/harness/verdict.hpp"

namespace weir::chaos {
namespace {

void print_counts(std::string_view title, const std::map<std::string, std::int64_t>& counts) {
    fmt::print("  {}\n", title);
    for (const auto& [name, count] : counts) {
        fmt::print("    {:<44}{:>10}\n", name, count);
    }
}

// Returns the complaints, which are empty if every check held.
std::string run_and_judge(Cluster& cluster, std::uint64_t seed, Duration length) {
    const auto faults = deal_faults(cluster, seed, length);
    std::int64_t total = 0;
    for (const auto& [name, count] : faults) {
        total += count;
    }
    print_counts(fmt::format("{} faults", total), faults);

    const Evidence evidence = cluster.finish();
    const Verdict verdict = judge(evidence);
    print_counts("Work", verdict.figures);
    print_counts("Warnings and errors that runners logged", evidence.warnings);
    return verdict.complaints(evidence);
}

bool survives(test::Engine engine, std::uint64_t seed, Duration length) {
    fmt::print("{}, seed {}, {} of faults\n", to_string(engine), seed, format_duration(length));
    std::fflush(stdout);
    Cluster cluster(engine, seed, test::Release::first);
    std::string complaints;
    try {
        complaints = run_and_judge(cluster, seed, length);
    } catch (const std::exception& error) {
        complaints = fmt::format("The run could not go on: {}\n", error.what());
    }
    if (complaints.empty()) {
        fmt::print("  Every check held.\n\n");
        return true;
    }
    fmt::print("{}", complaints);
    fmt::print("The evidence is in {}\n\n", cluster.keep_evidence(complaints));
    return false;
}

}  // namespace
}  // namespace weir::chaos

int main(int argc, char** argv) {
    using weir::test::Engine;
    std::vector<std::string> words(argv + 1, argv + argc);
    words.resize(std::max<std::size_t>(words.size(), 3));
    const auto length = weir::parse_duration(words[0]);
    const std::string& seed = words[1];
    const std::string& backend = words[2];
    if (words.size() > 3 || !length || seed.size() > 18 ||
        seed.find_first_not_of("0123456789") != std::string::npos ||
        !(backend.empty() || backend == "sqlite" || backend == "postgres")) {
        fmt::print(stderr, "Usage: chaos LENGTH [SEED] [sqlite|postgres], such as: chaos 2m 7\n");
        return 2;
    }
    try {
        const std::uint64_t chosen = seed.empty() ? std::random_device()() : std::stoull(seed);
        bool held = true;
        for (const Engine engine : {Engine::sqlite, Engine::postgres}) {
            if (backend.empty() || backend == weir::to_string(engine)) {
                held &= weir::chaos::survives(engine, chosen, *length);
            }
        }
        return held ? 0 : 1;
    } catch (const std::exception& error) {
        fmt::print(stderr, "chaos: {}\n", error.what());
        return 1;
    }
}
