// Metrics. Each is declared once, and /metrics, `metric list` and the docs follow from that.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <weir/overview.hpp>
#include <weir/runtime.hpp>

namespace weir {

enum class MetricType : std::uint8_t { gauge, counter, histogram };

template <>
struct Words<MetricType> {
    static constexpr std::array all{"gauge", "counter", "histogram"};
};

// Every runner reports the same values from the database, and only its own for the rest.
enum class MetricScope : std::uint8_t { database, runner };

template <>
struct Words<MetricScope> {
    static constexpr std::array all{"database", "runner"};
};

struct Metric {
    std::string name{};
    MetricType type = MetricType::gauge;
    std::vector<std::string> labels{};
    std::string help{};
    MetricScope scope = MetricScope::database;
};

[[nodiscard]] std::vector<Metric> declared_metrics();

struct MetricSources {
    const Overview* overview = nullptr;  // null if the database couldn't be read
    std::vector<ConsumerStats> consumers{};
    std::vector<CodeCount> log_counts{};
    bool leads = false;
};

// In Prometheus's text format, version 0.0.4.
[[nodiscard]] std::string format_metrics(const MetricSources& sources);

}  // namespace weir
