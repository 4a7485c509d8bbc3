// The state of a deployment as a whole.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <weir/names.hpp>
#include <weir/time.hpp>
#include <weir/value.hpp>

namespace weir {

// The version of the tables that this build creates, and the oldest that it can use.
inline constexpr std::int32_t format_version = 1;
inline constexpr std::int32_t format_version_min = 1;

// The release, such as "0.1.0".
[[nodiscard]] std::string_view version();

struct TablesVersion {
    std::int32_t version = 0;
    std::int32_t usable_from = 0;  // the oldest format_version that can still use them
};

struct RunnerInfo {
    std::string id{};  // unique to one run of one process
    std::string host{};
    std::int64_t pid = 0;
    std::string version{};
    std::vector<GroupId> groups{};  // those that it consumes
    Time started_at{};
    Time seen_at{};
};

struct OutboxStatus {
    std::int64_t depth = 0;
    std::optional<Duration> oldest_age{};
};

// SQL that helps to find the cause of some codes. It only reads, and it may name the parameters
// `stream` and `group` as the database's own shell does.
struct Diagnostic {
    std::string label{};
    std::vector<std::string> codes{};
    std::string sql{};
};

}  // namespace weir
