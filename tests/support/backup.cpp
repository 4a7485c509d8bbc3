#include "support/backup.hpp"

#include <filesystem>
#include <stdexcept>

#include "support/process.hpp"

namespace weir::test {
namespace {

void run_to_success(const Arguments& command) {
    const Finished finished = run(command);
    if (finished.status != 0) {
        throw std::runtime_error(command.front() + " failed: " + finished.err);
    }
}

}  // namespace

void back_up(const TestDatabase& database, const std::string& file) {
    run_to_success(database.is_sqlite()
                       ? Arguments{"sqlite3", "-cmd", ".timeout 10000", database.path(),
                                   "VACUUM INTO " + sql_literal(file)}
                       : Arguments{"pg_dump", "--format=custom", "--schema=weir", "--file=" + file,
                                   database.url()});
}

void restore(const std::string& file, const TestDatabase& empty) {
    if (empty.is_sqlite()) {
        std::filesystem::copy_file(file, empty.path());
    } else {
        run_to_success({"pg_restore", "--dbname=" + empty.url(), file});
    }
}

}  // namespace weir::test
