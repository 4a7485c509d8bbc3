// What a long-running transaction elsewhere does to Weir, and what an idle runner writes.
#include <atomic>
#include <thread>

#include <fmt/core.h>

#include "bare.hpp"
#include "support/eventually.hpp"

namespace weir::bench {
namespace {

using namespace std::chrono_literals;

constexpr Duration slice = 2s;
constexpr int slices = 30;
constexpr std::chrono::seconds idle_length{20};

}  // namespace

void old_snapshot() {
    const test::TestDatabase database = durable_database(test::Engine::postgres);
    const test::Deployment weir(database, jobs_toml());
    weir.ok({"apply"});
    const Client client(database.config());
    const Stream jobs = client.stream("jobs");
    const test::Process runner = weir.start();
    const test::SqlSession report = database.session();
    report.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM weir.groups");

    // Small appends and the outbox together, which churns every table that a snapshot can bloat. A
    // slice ends only when the runner has caught up.
    const std::vector<std::function<void()>> producers{
        [&] { jobs.produce(payload()); },
        prepared_call(database, "SELECT weir.produce('jobs', $1)"),
        [&] { jobs.produce(payload()); },
        prepared_call(database, "SELECT weir.produce('jobs', $1)")};
    std::atomic<MessageId> produced = 0;
    std::vector<double> rates;
    for (int i = 0; i < slices; ++i) {
        const MessageId before = produced;
        const double seconds = seconds_of([&] {
            const double rate = rate_of(producers.size(), slice, [&](std::size_t n) {
                producers[n]();
                ++produced;
            });
            require(rate > 0 && test::eventually([&] {
                        return jobs.group("workers").get({}).committed == produced;
                    }),
                    "the runner did not catch up");
        });
        rates.push_back(static_cast<double>(produced - before) / seconds);
    }
    Comparison{"postgres: after a minute under an old snapshot",
               "/s",
               "the same load at its start",
               {rates.end() - 5, rates.end()},
               {rates.begin(), rates.begin() + 5}}
        .print();

    // Every transaction that writes takes an id, and these reads don't.
    const test::SqlSession watcher = database.session();
    const auto next_xid = [&] {
        return watcher.number("SELECT pg_snapshot_xmax(pg_current_snapshot())");
    };
    watcher.run("ANALYZE");  // or autovacuum would, and be counted
    std::this_thread::sleep_for(UpkeepConfig{}.interval + 1s);
    const std::int64_t before = next_xid();
    std::this_thread::sleep_for(idle_length);
    fmt::print(
        "postgres: an idle runner made {} writes in {} s; its presence row is due every 10 s\n",
        next_xid() - before, idle_length.count());
}

}  // namespace weir::bench
