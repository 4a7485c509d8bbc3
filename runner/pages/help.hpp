// What the declarations of the commands are turned into.
#pragma once

#include <string>
#include <string_view>

#include "cli/command.hpp"

namespace weir::runner {

inline constexpr std::string_view about =
    "Weir is a durable message log with consumer groups, retries, dead letters and schedules, kept "
    "in PostgreSQL or SQLite. With no command, the runner runs the config.";

inline constexpr std::string_view conventions =
    "Results go to stdout; logs, errors and progress go to stderr. A JSON list is an array, and "
    "times are RFC 3339. The exit status is 0 for success, empty results included; 1 for a failure "
    "or an absent object; and 2 for bad usage or a bad config.";

// The commands of one family with their examples, or of all if `family` is empty.
[[nodiscard]] std::string overview(std::string_view family);

[[nodiscard]] std::string command_help(const Command& command);

[[nodiscard]] std::string commands_page();
[[nodiscard]] std::string man_page();

[[nodiscard]] std::string bash_completion();
[[nodiscard]] std::string zsh_completion();

}  // namespace weir::runner
