#include "driver/failure.hpp"

#include <sqlite3.h>

#include <cerrno>
#include <system_error>

#include <fmt/core.h>

#include <weir/codes.hpp>
#include <weir/error.hpp>
#include <weir/text.hpp>

namespace weir::sqlite {
namespace {

Error to_error(const Failure& failure) {
    const auto error = [&](const Code& code, std::string_view problem) {
        return Error(code, fmt::format("{}: {}", escape_controls(failure.path), problem),
                     {{"path", failure.path}, {"sqlite_result", failure.result}});
    };
    switch (failure.result) {
        case SQLITE_BUSY:
        case SQLITE_LOCKED:
        case SQLITE_PROTOCOL:
            return error(codes::database_busy, "another connection kept the file locked");
        case SQLITE_FULL:
        case SQLITE_IOERR:
        case SQLITE_NOMEM:
        case SQLITE_READONLY:
            return error(codes::database_unavailable, failure.message)
                .with_fix(
                    "Check that the disk has room, and that this user can write to the file "
                    "and its folder.");
        case SQLITE_CANTOPEN:
            return error(failure.system_error == EMFILE || failure.system_error == ENFILE
                             ? codes::database_unavailable
                             : codes::database_refused,
                         "the file can't be opened: " +
                             std::generic_category().message(failure.system_error))
                .with_fix(
                    "Check `path` in [database]. Its folder must exist, and this user must be "
                    "able to write there.");
        case SQLITE_NOTADB:
            return error(codes::database_refused, "the file is not a SQLite database")
                .with_fix(
                    "Point `path` in [database] at a SQLite database, or at a file that "
                    "doesn't exist yet. This file was left as it was.");
        case SQLITE_CORRUPT:
            return error(codes::database_refused, failure.message)
                .with_fix(
                    "Restore a backup, or salvage the file with the sqlite3 shell's .recover.");
        default:
            return error(failure.message.starts_with("no such table: weir_")
                             ? codes::tables_missing
                             : codes::database_refused,
                         failure.message);
    }
}

}  // namespace

void throw_failure(const Failure& failure, const Context& context) {
    if (failure.result == SQLITE_INTERRUPT ||
        (failure.result == SQLITE_BUSY && context.stop.stop_requested())) {
        context.check();
    }
    throw to_error(failure);
}

}  // namespace weir::sqlite
