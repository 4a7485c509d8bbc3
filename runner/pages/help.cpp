#include "pages/help.hpp"

#include <fmt/core.h>

#include "cli/table.hpp"

namespace weir::runner {
namespace {

// A term with its description beside it, or below it if the term is long.
std::string entry(const std::string& term, std::string_view description) {
    constexpr std::size_t column = 26;
    const std::string start = "  " + term + "  ";
    return (start.size() > column ? "  " + term + '\n' + std::string(column, ' ')
                                  : fmt::format("{:<{}}", start, column)) +
           wrap(description, column);
}

std::string flag_entries(std::string_view title, const std::vector<Flag>& flags) {
    std::string text = flags.empty() ? "" : fmt::format("\n{}:\n", title);
    for (const Flag& flag : flags) {
        text += entry(flag.usage(), flag.help);
    }
    return text;
}

}  // namespace

std::string overview(std::string_view family) {
    std::string text = family.empty() ? wrap(about, 0) + '\n' : "";
    text += fmt::format("Usage: runner {} [FLAGS]\n\nCommands:\n",
                        family.empty() ? "[COMMAND]" : std::string(family) + " COMMAND");
    std::string examples;
    for (const Command& command : commands()) {
        if (family.empty() || command.family() == family) {
            text += entry(command.name, command.summary);
            examples += "  runner " + command.example + '\n';
        }
    }
    return text + flag_entries("Flags for every command", global_flags()) + "\nExamples:\n" +
           examples + '\n' + wrap(conventions, 0) +
           "\n`runner COMMAND --help` describes one command.\n";
}

std::string command_help(const Command& command) {
    return fmt::format("Usage: runner {} [FLAGS]\n\n{}{}{}{}\nExample:\n  runner {}\n",
                       command.usage(), wrap(command.summary, 0),
                       command.details.empty() ? "" : '\n' + wrap(command.details, 0),
                       flag_entries("Flags", command.flags),
                       flag_entries("Flags for every command", global_flags()), command.example);
}

}  // namespace weir::runner
