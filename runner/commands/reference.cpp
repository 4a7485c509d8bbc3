#include <map>

#include "cli/invocation.hpp"
#include "commands/families.hpp"
#include "model/near_miss.hpp"
#include "pages/code_catalog.hpp"
#include "pages/configuration.hpp"
#include "pages/help.hpp"
#include "pages/message_fields_page.hpp"
#include "pages/metrics_page.hpp"

namespace weir::runner {
namespace {

using Pages = std::map<std::string, std::string (*)()>;

// Completes a command whose one argument chooses what it prints.
Command printing(Command command, const Pages& pages) {
    std::vector<std::string> names;
    for (const auto& [name, page] : pages) {
        names.push_back(name);
    }
    command.arguments = {join(names, "|")};
    command.run = [pages](Invocation& invocation) {
        const std::string text = pages.at(invocation.argument(0))();
        invocation.output().either(text, text);
    };
    return command;
}

}  // namespace

Commands reference_commands() {
    return {
        printing({.name = "completion",
                  .summary = "Print a script that completes commands and flags.",
                  .details = "Load it with `source <(runner completion bash)`, or save zsh's as "
                             "`_runner` in a folder of `$fpath`.",
                  .example = "completion bash"},
                 {{"bash", bash_completion}, {"zsh", zsh_completion}}),
        printing({.name = "reference",
                  .summary = "Print a reference page for this build.",
                  .details = "`man` is in roff, and the others are in Markdown.",
                  .example = "reference configuration"},
                 {{"commands", commands_page},
                  {"configuration", configuration_page},
                  {"log-codes", log_codes_page},
                  {"man", man_page},
                  {"message-fields", message_fields_page},
                  {"metrics", metrics_page}}),
    };
}

}  // namespace weir::runner
