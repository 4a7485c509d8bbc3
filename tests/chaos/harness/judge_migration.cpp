// The format that each step of the migration left. Every other rule holds across those steps too.
#include <fmt/core.h>

#include "chaos/harness/verdict.hpp"

namespace weir::chaos {
namespace {

// A step that is interrupted happens whole or not at all.
bool may_leave(MigrationStep::Kind kind, const TablesVersion& tables) {
    const bool untouched = tables.version == 1 && tables.usable_from == 1;
    const bool shared = tables.version == format_version && tables.usable_from == 1;
    const bool finished = tables.version == format_version && tables.usable_from == format_version;
    switch (kind) {
        case MigrationStep::Kind::created_by_release_1:
            return untouched;
        case MigrationStep::Kind::interrupted_up:
            return untouched || shared;
        case MigrationStep::Kind::up:
        case MigrationStep::Kind::early_finish:
            return shared;
        case MigrationStep::Kind::interrupted_finish:
            return shared || finished;
        case MigrationStep::Kind::created:
        case MigrationStep::Kind::finish:
            return finished;
    }
    return false;
}

}  // namespace

void judge_migration(const Evidence& evidence, Verdict& verdict) {
    for (const auto& [kind, after, errors] : evidence.migration) {
        const std::string detail =
            fmt::format("{} left version {}, usable from {}. {}", to_string(kind), after.version,
                        after.usable_from, errors);
        if (!may_leave(kind, after)) {
            verdict.breach("each step of a migration leaves its format", detail);
        }
        if (kind == MigrationStep::Kind::early_finish &&
            errors.find("SQL0206") == std::string::npos) {
            verdict.breach("finish is refused while release 1 runs", detail);
        }
        ++verdict.figures[fmt::format("tables: {}", to_string(kind))];
    }
}

}  // namespace weir::chaos
