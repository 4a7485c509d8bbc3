#include <fmt/core.h>

#include <weir/system.hpp>

#include "pages/help.hpp"

namespace weir::runner {
namespace {

constexpr std::string_view ending = R"(.SH ENVIRONMENT
.TP
.B WEIR_CONFIG
The config file, unless \-\-config names one.
.SH SEE ALSO
.B runner reference configuration
describes the config file, and
.B runner explain
the log codes.
)";

// One line of running text, with what is between backticks in bold.
std::string roff(std::string_view text) {
    std::string line = "\\&";
    bool bold = false;
    for (const char c : text) {
        if (c == '`') {
            bold = !bold;
            line += bold ? "\\fB" : "\\fR";
        } else if (c == '\\') {
            line += "\\e";
        } else if (c == '\'') {
            line += "\\(aq";
        } else {
            line.append(c == '-' ? "\\" : "").push_back(c);
        }
    }
    return line + '\n';
}

std::string flag_list(const std::vector<Flag>& flags) {
    std::string text;
    for (const Flag& flag : flags) {
        text += ".TP\n" + roff('`' + flag.usage() + '`') + roff(flag.help);
    }
    return text;
}

}  // namespace

std::string man_page() {
    std::string text = fmt::format(
        ".TH RUNNER 1 \"\" \"Weir {}\" \"Weir Manual\"\n"
        ".SH NAME\nrunner \\- run and operate a Weir message log\n"
        ".SH SYNOPSIS\n{}.SH DESCRIPTION\n{}.PP\n{}.SH OPTIONS\n{}.SH COMMANDS\n",
        version(), roff("`runner` [COMMAND] [FLAGS]"), roff(about), roff(conventions),
        flag_list(global_flags()));
    for (const Command& command : commands()) {
        text += ".SS " + roff(command.usage()) + roff(command.summary);
        text += (command.details.empty() ? "" : roff(command.details)) + flag_list(command.flags);
        text += ".PP\n.RS\n.EX\n" + roff("runner " + command.example) + ".EE\n.RE\n";
    }
    return text.append(ending);
}

}  // namespace weir::runner
