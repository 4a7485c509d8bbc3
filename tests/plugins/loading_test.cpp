// Which libraries load as handlers, and what they may be made of.
#include <dlfcn.h>

#include <weir/runtime.hpp>

#include "plugin/backend_loader.hpp"
#include "plugins/handlers.hpp"

extern "C" const char* whose_function() { return "the host's"; }

namespace weir::test {
namespace {

using Catch::Contains;

void check_refused(const std::string& path, const std::string& cause) {
    const auto names_file = Contains(path);
    const auto names_cause = Contains(cause);
    const auto named = names_file && names_cause;
    CHECK_THROWS_WITH(host::describe_handler(path, {}), named);
    CHECK_THROWS_WITH(host::load_handler({.handler = path}, {}), named);
    CHECK_THROWS_WITH(
        host::load_handler({.handler = path, .tuning = {.isolation = Isolation::process}}, {}),
        named);
}

TEST_CASE("a library that isn't a usable handler is refused by name, with the cause") {
    check_refused(test_handler("no_entry"), "doesn't export weir_handler_entry");
    check_refused(test_handler("next_major"), "built for ABI version 2.0");
    check_refused(test_handler("short"), "descriptor is too short");
    check_refused(test_handler("too_new"), "needs a later release");
    check_refused(test_handler("no_handle"), "no `handle`");
    check_refused(test_handler("bad_code"), "SQL9000");
    check_refused(test_handler("bad_default"), "the default of its setting n");
    check_refused(test_handler("needy"), "libtest_needed.so");

    const TempFolder folder;
    const std::string whole = read_file(test_handler("longer"));
    check_refused(folder.write("text.so", std::string(200, 'x')), "not a shared library");
    check_refused(folder.write("empty.so", ""), "not a shared library");
    check_refused(folder.write("half.so", whole.substr(0, whole.size() / 2)), "cut short");
    check_refused(folder.file("absent.so"), "is not a file");
}

TEST_CASE("a library that dies as it loads doesn't take its reader along") {
    CHECK_THROWS_WITH(host::describe_handler(test_handler("crashing_entry"), {}),
                      Contains("crashing_entry.so") && Contains("exited with status 3"));
}

TEST_CASE("a descriptor and a result from a later minor version work") {
    const host::TestResult result = Tried(test_handler("longer"), {}).run({"{}"});
    CHECK(result.outcome == host::TestOutcome::terminal);
    CHECK(result.error == "it ran");
}

TEST_CASE("a name is looked for in the given folders, and then among the bundled handlers") {
    const TempFolder folder;
    folder.write("discard.so", read_file(test_handler("twin_a")));
    CHECK(host::describe_handler("discard", {folder.file("absent"), folder.path()}).name ==
          "twin_a");
    CHECK(host::describe_handler("print", {folder.path()}).name == "print");
    CHECK_THROWS_WITH(host::describe_handler("pirnt", {folder.path()}),
                      Contains("pirnt.so is not in " + folder.path()));
}

TEST_CASE("a handler is not taken for a backend") {
    CHECK_THROWS_WITH(load_backend(test_handler("twin_a")),
                      Contains("twin_a.so") && Contains("doesn't export weir_backend_entry"));
}

TEST_CASE("a bad plugin stops the runner before it creates anything") {
    const TestDatabase database(Engine::sqlite);
    const Deployment weir(database,
                          stream_toml("jobs") + consumer_toml("g", test_handler("short")));
    const Finished finished = weir.run({"--drain"});
    CHECK(finished.status == 2);
    CHECK_THAT(finished.err, Contains("short.so") && Contains("too short"));
    CHECK(file_size(database.path()) == 0);
}

TEST_CASE("the host and its plugins each call their own function of one name") {
    REQUIRE(::dlsym(RTLD_DEFAULT, "whose_function") != nullptr);
    const TestDatabase database(Engine::sqlite);
    const Isolation isolation = GENERATE(Isolation::thread, Isolation::process);
    Config config{.database = database.config(), .streams = {{.name = "jobs"}}};
    for (const char* name : {"twin_a", "twin_b", "careless_a", "careless_b"}) {
        config.consumers.push_back({.stream = "jobs",
                                    .group = {.name = name},
                                    .handler = test_handler(name),
                                    .tuning = {.isolation = isolation}});
    }
    std::string log;
    const Logger logger({}, [&](std::string_view line) { log.append(line).push_back('\n'); });
    Runtime runtime(config, logger, RunMode::drain);
    runtime.client().stream("jobs").produce("{}");
    runtime.run({});

    const auto lines = lines_saying(log, "handled");
    REQUIRE(lines.size() == 4);
    for (const LogLine& line : lines) {
        CHECK(line["whose"] == line["group"]);
    }
    CHECK(std::string(whose_function()) == "the host's");
}

#ifndef WEIR_TSAN  // one process can't hold both sanitizers
TEST_CASE("a plugin with a thread_local, an inline static and a throw exits clean under ASan") {
    const TestDatabase database(Engine::sqlite);
    UNDER_BOTH_ISOLATIONS(isolation);
    const Deployment weir(
        database,
        stream_toml("jobs") +
            consumer_toml("g", test_handler("sanitized"),
                          isolation + "parallelism = 2\n"
                                      "message = { base_delay = '1ms', max_retries = 1 }"));
    const ProcessOptions sanitized{.env = {{"LD_PRELOAD", ASAN_LIBRARY},
                                           {"ASAN_OPTIONS", std::nullopt},
                                           {"UBSAN_OPTIONS", std::nullopt}}};
    weir.ok({"apply"});
    weir.produce("jobs", numbers(8));

    const Finished clean = weir.ok({"--drain"}, sanitized);
    CHECK_THAT(clean.err, !Contains("Sanitizer"));
    const LogLine summary = parse_log(clean.err, "SQL0041").at(0);
    CHECK(summary["ready_count"] == "8");
    CHECK(summary["success_count"] == "8");

    // The sanitizer is really watching.
    weir.produce("jobs", {R"("overrun")"});
    CHECK_THAT(weir.run({"--drain"}, sanitized).err, Contains("heap-buffer-overflow"));
}
#endif

TEST_CASE("what a batch handler leaves unsettled is not acknowledged, and doesn't spin") {
    ON_BOTH_BACKENDS(database);
    UNDER_BOTH_ISOLATIONS(isolation);
    const Deployment weir(
        database,
        stream_toml("jobs") +
            consumer_toml("g", test_handler("batch"),
                          isolation + "message = { base_delay = '1ms', max_retries = 1 }"));
    weir.ok({"apply"});
    weir.produce("jobs", {"1", R"("return")", "3", "4", R"("throw")", "6", "7", "8"});

    const auto started = lines_saying(weir.ok({"--drain"}).err, "started");
    std::map<std::string, int> runs;
    for (const LogLine& line : started) {
        ++runs[line["id"]];
    }
    CHECK(started.at(0)["of"] != "1");
    for (const char* innocent : {"1", "3", "4", "6", "7", "8"}) {
        CHECK(runs[innocent] == 1);
    }
    // Each of the two attempts may be tried in a batch, and then alone.
    CHECK(runs["2"] <= 4);
    CHECK(runs["5"] <= 4);

    const Array dead = weir.json({"dead", "list", "jobs", "g"}).get<Array>();
    REQUIRE(dead.size() == 2);
    CHECK(to_text(dead[0]["message_id"]) == "2");
    CHECK_THAT(to_text(dead[0]["last_error"]), Contains("without settling"));
    CHECK(to_text(dead[1]["last_error"]) == "thrown in a batch");
    CHECK(to_text(dead[1]["attempts"]) == "2");
}

}  // namespace
}  // namespace weir::test
