// Weir's locks on a SQLite file, beside those of the application that it runs in.
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include <weir/client.hpp>

#include "client/session.hpp"
#include "support/catch.hpp"
#include "support/paths.hpp"
#include "support/results.hpp"

namespace sqlite_locks_test {

using namespace weir;
using namespace weir::test;
namespace fs = std::filesystem;

namespace {

struct SharedFile {
    SharedFile() { Deployment(database, stream_toml("jobs")).ok({"apply"}); }

    // Runs tests/programs/own_sqlite.cpp until it has taken its steps.
    [[nodiscard]] Process application(Arguments steps) const {
        steps.insert(steps.begin(), {build_path("tests/own_sqlite"), database.path()});
        Process process(steps, {.keep_input_open = true});
        process.wait_for_line("ready");
        return process;
    }

    // Runs SQL in another process, which waits for no lock.
    [[nodiscard]] Finished outsider(const std::string& sql) const {
        return run({"sqlite3", database.path(), sql});
    }

    const TestDatabase database{Engine::sqlite};
};

std::size_t descriptors_in(const fs::path& folder) {
    std::size_t count = 0;
    for (const auto& entry : fs::directory_iterator("/proc/self/fd")) {
        std::error_code closed_meanwhile;
        count += fs::read_symlink(entry, closed_meanwhile).parent_path() == folder ? 1 : 0;
    }
    return count;
}

}  // namespace

TEST_CASE_METHOD(SharedFile, "no message is lost when another copy of SQLite closes the file") {
    Process program =
        application({"produce", "SELECT * FROM weir_groups", "close connection", "produce"});
    CHECK(program.stop(SIGKILL).out == "1\n2\n");
    CHECK(outsider("SELECT count(*) FROM weir_messages; PRAGMA integrity_check").out == "2\nok\n");
}

TEST_CASE_METHOD(SharedFile, "Weir waits for a writer that uses another copy of SQLite") {
    const Process program =
        application({"read", "BEGIN IMMEDIATE", "produce briefly", "COMMIT", "produce"});
    CHECK(program.out() == "SQL0222\n1\n");
}

TEST_CASE_METHOD(SharedFile, "closing a client leaves the application's locks in place") {
    const Process program = application({"BEGIN IMMEDIATE", "read", "close client"});
    CHECK_THAT(outsider("BEGIN IMMEDIATE").err, Catch::Contains("locked"));
}

TEST_CASE_METHOD(SharedFile, "a forked child doesn't keep its dead parent's locks") {
    const std::string needs_the_file_alone = "PRAGMA journal_mode = DELETE";
    Process parent = application({"produce", "read", "fork"});
    parent.wait_for_line("the child waits");
    CHECK_THAT(outsider(needs_the_file_alone).err, Catch::Contains("locked"));
    parent.stop(SIGKILL);
    CHECK(outsider(needs_the_file_alone).out == "delete\n");
    CHECK(outsider("SELECT count(*) FROM weir_messages").out == "1\n");
}

// SQLite before 3.51.3 can corrupt a file whose log another writer restarts during a checkpoint.
TEST_CASE_METHOD(SharedFile, "Weir makes no checkpoint while another has the write lock") {
    const Client client(database.config());
    client.stream("jobs").produce("1");
    const auto tidy_up = [&] { client.session()->backend({}).upkeep().compact({}); };
    const SqlSession other = database.session();
    other.run("PRAGMA wal_autocheckpoint = 0; CREATE TABLE big AS SELECT zeroblob(20000000)");

    other.run("BEGIN IMMEDIATE");
    const std::size_t before = file_size(database.path());
    tidy_up();
    CHECK(file_size(database.path()) == before);

    other.run("COMMIT");
    REQUIRE(eventually([&] {
        tidy_up();
        return file_size(database.path() + "-wal") == 0;
    }));
    CHECK(file_size(database.path()) > 20'000'000);
    CHECK(outsider("BEGIN IMMEDIATE; PRAGMA integrity_check").out == "ok\n");
}

TEST_CASE_METHOD(SharedFile, "Weir rolls back the journal of an application that crashed") {
    Process program =
        application({"PRAGMA journal_mode = DELETE; PRAGMA cache_size = 1; BEGIN;"
                     "DELETE FROM weir_stream; CREATE TABLE big AS SELECT zeroblob(1000000)"});
    const Stream jobs = Client(database.config()).stream("jobs");
    CHECK_THROWS_WITH(jobs.get(Context().within(std::chrono::milliseconds(200))),
                      Catch::Contains("locked"));
    program.stop(SIGKILL);
    REQUIRE(file_size(database.path() + "-journal") > 0);
    CHECK(jobs.produce("1").message_id == 1);
    CHECK(outsider("PRAGMA integrity_check").out == "ok\n");
}

TEST_CASE_METHOD(SharedFile, "the -shm file has the database's permissions and owner") {
    fs::permissions(database.path(), fs::perms(0666));
    give_to_unprivileged(database.path());
    const Process program = application({"produce"});
    struct stat file{};
    struct stat index{};
    REQUIRE(stat(database.path().c_str(), &file) == 0);
    REQUIRE(stat((database.path() + "-shm").c_str(), &index) == 0);
    CHECK(index.st_mode == file.st_mode);
    CHECK(index.st_uid == file.st_uid);
}

TEST_CASE_METHOD(SharedFile, "clients reuse descriptors, and those of a deleted file are closed") {
    const fs::path folder = fs::canonical(database.path()).parent_path();
    const auto use_a_client = [&] { Client(database.config()).stream("jobs").produce("1"); };
    use_a_client();
    const std::size_t kept = descriptors_in(folder);
    for (int i = 0; i < 10; ++i) {
        use_a_client();
    }
    CHECK(descriptors_in(folder) == kept);

    fs::remove(database.path());
    const SharedFile another;
    Client(another.database.config()).stream("jobs").produce("1");
    CHECK(descriptors_in(folder) == 0);
}

}  // namespace sqlite_locks_test
