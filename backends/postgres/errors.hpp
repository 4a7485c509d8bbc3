#pragma once

#include <cstdint>

#include <weir/error.hpp>

#include "connection.hpp"

namespace weir::postgres {

enum class Access : std::uint8_t { read, write };

inline constexpr std::string_view insufficient_privilege = "42501";

// Classes a failure by its SQLSTATE, as the appendix "PostgreSQL Error Codes" defines them.
[[nodiscard]] Error to_error(const Failure& failure, Access access);

[[nodiscard]] bool has_sqlstate(const Error& error, std::string_view sqlstate);

}  // namespace weir::postgres
