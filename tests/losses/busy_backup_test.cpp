#include <filesystem>
#include <regex>
#include <thread>

#include "support/catch.hpp"
#include "support/drills.hpp"
#include "support/paths.hpp"

namespace busy_backup_test {

using namespace weir;
using namespace weir::test;

namespace {

// The command in the table of docs/deploying.md. It copies weir.db to weir.bak.
std::string documented_command() {
    const std::string page = read_file(source_path("docs/deploying.md"));
    std::smatch found;
    REQUIRE(std::regex_search(page, found, std::regex(R"(\| SQLite \| `(sqlite3 [^`]+)`)")));
    return found[1];
}

}  // namespace

TEST_CASE("the documented backup of a SQLite file ends under steady writes, and can be restored") {
    const std::string consumer = "bindings = ['mine']";
    const TestDatabase database(Engine::sqlite);
    const Drill weir(database, consumer);
    weir.put(to_json(std::string(100'000, 'x')), 500);
    const MessageId acknowledged = weir.jobs().produce("1", {.routing_key = "mine"}).message_id;

    const TempFolder folder;
    std::filesystem::create_symlink(database.path(), folder.file("weir.db"));
    {
        // It doesn't wait for the disk, so that its pace is the same on any machine.
        const std::jthread writer([&](const std::stop_token& stop) {
            const SqlSession application = database.session();
            application.run("PRAGMA synchronous = OFF; CREATE TABLE visits AS SELECT 0 AS n");
            while (!stop.stop_requested()) {
                application.run("UPDATE visits SET n = n + 1");
                std::this_thread::sleep_for(std::chrono::milliseconds(1));
            }
        });
        REQUIRE(eventually([&] {
            return !database.sql("SELECT 1 FROM sqlite_master WHERE name = 'visits'").empty();
        }));
        const Finished backup =
            run({"sh", "-c", "exec " + documented_command()}, {.folder = folder.path()});
        CHECK(backup.err == "");
        REQUIRE(backup.status == 0);
    }

    const TestDatabase restored(Engine::sqlite);
    std::filesystem::copy_file(folder.file("weir.bak"), restored.path());
    CHECK(restored.session().text("PRAGMA integrity_check") == "ok");
    CHECK(restored.session().text("PRAGMA journal_mode") == "delete");
    const Drill again(restored, consumer);
    CHECK(again.jobs().produce("2", {.routing_key = "mine"}).message_id == acknowledged + 1);
    again.drain();
    CHECK(again.succeeded_ids() == std::set{acknowledged, acknowledged + 1});
    CHECK(restored.session().text("PRAGMA journal_mode") == "wal");
    CHECK(restored.session().number("PRAGMA auto_vacuum") == 2);
}

}  // namespace busy_backup_test
