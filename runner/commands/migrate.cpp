#include "cli/invocation.hpp"
#include "commands/families.hpp"

namespace weir::runner {
namespace {

std::string_view state_of(const std::optional<TablesVersion>& tables) {
    if (!tables) {
        return "missing";
    }
    if (tables->version < format_version) {
        return tables->version < format_version_min ? "too_old" : "older";
    }
    if (tables->version > format_version) {
        return tables->usable_from > format_version ? "too_new" : "newer";
    }
    return "current";
}

void report(Invocation& invocation, const std::optional<TablesVersion>& tables) {
    invocation.output().record({{"state", state_of(tables)},
                                {"version", tables ? Value(tables->version) : Value()},
                                {"usable_from", tables ? Value(tables->usable_from) : Value()},
                                {"build_version", format_version}});
}

}  // namespace

Commands migrate_commands() {
    return {
        {.name = "migrate status",
         .summary = "Compare the tables' version with this build's.",
         .details = "`state` is `missing`, `current`, `older`, `newer`, `too_old` or `too_new`. "
                    "This build can't use the last two.",
         .example = "migrate status",
         .run =
             [](Invocation& call) { report(call, call.client().tables_version(call.context())); }},
        {.name = "migrate up",
         .summary = "Create the tables, or bring them up to this build.",
         .details = "A runner creates missing tables by itself, but never changes existing ones.",
         .example = "migrate up",
         .run = [](Invocation& call) { report(call, call.client().migrate(call.context())); }},
    };
}

}  // namespace weir::runner
