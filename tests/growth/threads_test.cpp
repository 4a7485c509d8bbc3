// How many threads a runner takes, and what it does when it can have no more.
#include <fmt/core.h>

#include "support/catch.hpp"
#include "support/drills.hpp"
#include "support/http_client.hpp"
#include "support/paths.hpp"
#include "support/results.hpp"

namespace threads_test {

using namespace weir;
using namespace weir::test;

namespace {

// The groups g0, g1 and so on. Each gets the messages whose routing key is its name, or "all".
std::string groups_toml(int count, const std::string& lines) {
    std::string toml = stream_toml("jobs");
    for (int i = 0; i < count; ++i) {
        toml += probe_toml("jobs", fmt::format("g{}", i),
                           fmt::format("bindings = ['g{}', 'all']\n{}", i, lines));
    }
    return toml;
}

}  // namespace

TEST_CASE("300 idle groups take under 40 threads, and each still runs its messages") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database, groups_toml(300, "parallelism = 4") + http_toml());
    Process runner = weir.start();
    REQUIRE(eventually([&] {
        return std::ranges::count_if(split_lines(runner.err()), [](const std::string& line) {
                   return contains(line, "consumer started");
               }) == 300;
    }));
    // The last group's first claim comes after the others', so every handler has been created.
    const Stream jobs = Client(database.config()).stream("jobs");
    jobs.produce("1", {.routing_key = "g299"});
    REQUIRE(eventually([&] {
        return std::ranges::all_of(jobs.groups({}),
                                   [](auto& group) { return group.committed == 1; });
    }));
    CHECK(runner.threads() < 40);

    jobs.produce("2", {.routing_key = "all"});
    weir.wait_for_ends(301);
    CHECK(runner.stop().status == 0);
    CHECK(runner.log("SQL0041").size() == 300);
}

TEST_CASE("a handler that never returns holds up no group that shared its thread") {
    const TestDatabase database(Engine::sqlite);
    constexpr int groups = 24;
    const Deployment weir(database,
                          groups_toml(groups, "message.timeout = '1h'\nshutdown_timeout = '1ms'"));
    Process runner = weir.start();
    runner.wait_for_line("consumer started");
    const Stream jobs = Client(database.config()).stream("jobs");
    // One after another, so each of the later ones finds its thread taken by an earlier one.
    for (int i = 0; i < groups; ++i) {
        jobs.produce(probe(R"("outcome":"hang")"), {.routing_key = fmt::format("g{}", i)});
        REQUIRE(eventually([&] { return std::ssize(weir.ledger()) == i + 1; }));
    }
    CHECK(runner.stop().status == 0);
    CHECK(runner.log("SQL0248").size() == groups);
}

TEST_CASE("a reload replaces the consumers that share a thread with a call that never returns") {
    const TestDatabase database(Engine::sqlite);
    constexpr int groups = 24;
    const std::string patient = "message.timeout = '1h'\n";
    // It starts last, so it has to share.
    const std::string stuck = probe_toml("jobs", "stuck", patient + "bindings = ['stuck']");
    const Deployment weir(database, groups_toml(groups, patient) + stuck);
    Process runner = weir.start();
    runner.wait_for_line("consumer started");
    const Stream jobs = Client(database.config()).stream("jobs");
    jobs.produce(probe(R"("outcome":"hang")"), {.routing_key = "stuck"});
    REQUIRE(eventually([&] { return weir.ledger().size() == 1; }));

    weir.configure(groups_toml(groups, patient + "parallelism = 2") + stuck);
    runner.signal(SIGHUP);
    runner.wait_for_line("config reloaded");
    jobs.produce("1", {.routing_key = "all"});
    weir.wait_for_ends(groups);
}

// strace makes each thread of the runner fail to start any more, once it has started so many.
TEST_CASE("a runner that can start no more threads works with those it has, or says so by code") {
    ON_BOTH_BACKENDS(database);
    const Deployment weir(database, groups_toml(3, "parallelism = 2"));
    weir.ok({"apply"});
    const Stream jobs = Client(database.config()).stream("jobs");
    std::set<std::string> endings;
    for (int allowed = 0; allowed <= 16; ++allowed) {
        CAPTURE(allowed);
        jobs.produce("1", {.routing_key = "all"});
        // With -D, strace runs apart, and the process that is started here is the runner. With
        // --seccomp-bpf, no other system call stops it.
        Process runner(
            {"strace", "-D", "--follow-forks", "--seccomp-bpf", "--output=/dev/null",
             "--trace=clone3", fmt::format("--inject=clone3:error=EAGAIN:when={}+", allowed + 1),
             build_path("bin/runner"), "--config", weir.config_file(), "--drain"},
            {.env = {{"ASAN_OPTIONS", "detect_leaks=0"}}, .folder = weir.folder().path()});
        const Finished end = runner.wait();
        INFO(end.err);
        REQUIRE(end.status <= 1);
        CHECK((end.status == 0 || contains(end.err, "SQL0208")));
        endings.insert(end.status == 0 ? "drained" : "refused");
    }
    CHECK(endings == std::set<std::string>{"drained", "refused"});
}

}  // namespace threads_test
