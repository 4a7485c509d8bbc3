// A cap on file size, as `ulimit -f` or systemd's LimitFSIZE sets. It fails writes as a full disk
// does, and also sends SIGXFSZ.
#include <filesystem>

#include <fmt/core.h>

#include "support/catch.hpp"
#include "support/drills.hpp"
#include "support/paths.hpp"
#include "support/results.hpp"

namespace file_size_test {

using namespace weir;
using namespace weir::test;

TEST_CASE("a runner outlasts a SQLite file that can't grow") {
    const TestDatabase database(Engine::sqlite);
    const Drill weir(database, "bindings = ['mine']");
    Process runner = weir.start();
    runner.wait_for_line("consumer started");
    const auto cap = [&](const char* bytes) {
        return run({"prlimit", fmt::format("--pid={}", runner.pid()),
                    fmt::format("--fsize={}:", bytes)})
            .status;
    };
    REQUIRE(cap("300000") == 0);
    weir.put({{to_json(std::string(400'000, 'x'))}, {"2", {.routing_key = "mine"}}});
    CHECK(parse_json(runner.wait_for_code("SQL0108")["error"])["recovery"] == Value("transient"));
    REQUIRE(cap("unlimited") == 0);
    CHECK(weir.wait_for_ends(1).at(0).message_id == 2);
    CHECK(runner.stop().status == 0);
}

TEST_CASE("a handler's file that can't grow is an error, and not a crash") {
    ON_BOTH_BACKENDS(database);
    const std::string isolation = GENERATE("thread", "process");
    const Deployment weir(database, stream_toml("jobs") + fmt::format(R"(
        [[consumer]]
        stream = "jobs"
        group = "workers"
        handler = "print"
        isolation = "{}"
        message.max_retries = 0
        settings.path = "full.jsonl")",
                                                                      isolation));
    weir.ok({"apply"});
    weir.produce("jobs", {"1"});
    std::filesystem::resize_file(weir.folder().write("full.jsonl", ""), 64 * limits::mib);
    CHECK(run({"prlimit", fmt::format("--fsize={}", 64 * limits::mib), build_path("bin/runner"),
               "--config", weir.config_file(), "--drain"})
              .status == 0);
    CHECK(contains(column(weir.json({"dead", "list", "jobs", "workers"}), "last_error").at(0),
                   "File too large"));
}

}  // namespace file_size_test
