#pragma once

#include <array>
#include <chrono>
#include <string>

#include <weir/time.hpp>

namespace weir::chaos {

// A lease lasts this long, of which the last `record_margin` is after any run's deadline and grace.
inline constexpr std::chrono::milliseconds lease_length{1700};
inline constexpr std::chrono::milliseconds record_margin{400};

// The deadline of each call to the database.
inline constexpr std::chrono::milliseconds call_timeout{700};

// Each is due every second.
inline constexpr std::array schedule_names{"tick", "tock"};

// All of the config but [database]. `handler` is the path of a build of programs/handler.cpp.
[[nodiscard]] std::string workload_toml(const std::string& handler);

}  // namespace weir::chaos
