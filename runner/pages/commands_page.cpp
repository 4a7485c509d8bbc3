#include <fmt/core.h>

#include "pages/help.hpp"
#include "pages/markdown.hpp"

namespace weir::runner {
namespace {

std::string flags_table(const std::vector<Flag>& flags) {
    std::string text = flags.empty() ? "" : table_heading({"Flag", "Meaning"});
    for (const Flag& flag : flags) {
        text += table_row({'`' + flag.usage() + '`', flag.help});
    }
    return text;
}

}  // namespace

std::string commands_page() {
    std::string text =
        fmt::format("{}\n{}\n\nThese flags may stand anywhere on the line:\n{}",
                    page_heading("Commands"), conventions, flags_table(global_flags()));
    text += table_heading({"Command", "Does"});
    for (const Command& command : commands()) {
        text += table_row(
            {fmt::format("[`{}`](#{})", command.usage(), anchor(command.name)), command.summary});
    }
    for (const Command& command : commands()) {
        text += fmt::format("\n## {}\n\n`runner {}`\n\n{}{}\n{}\n```sh\nrunner {}\n```\n",
                            command.name, command.usage(), command.summary,
                            command.details.empty() ? "" : ' ' + command.details,
                            flags_table(command.flags), command.example);
    }
    return text;
}

}  // namespace weir::runner
