// What a runner with 100 groups costs while there are no messages.
#include <thread>

#include <fmt/core.h>

#include "cases.hpp"
#include "usage.hpp"

namespace weir::bench {
namespace {

constexpr int idle_groups = 100;
constexpr Duration idle_length = 30s;
constexpr Duration presence_interval = 10s;
constexpr double connections_max = 9;  // the default pool, and the one that listens

// Counts the transactions that others commit.
class WriteCounter {
  public:
    explicit WriteCounter(const test::TestDatabase& database)
        : sqlite_(database.is_sqlite()), session_(database.session()), mark_(mark()) {}

    // SQLite tells only whether there were any, so this must be called often.
    std::int64_t since_last_call() {
        const std::int64_t before = std::exchange(mark_, mark());
        return sqlite_ ? std::int64_t{mark_ != before} : mark_ - before;
    }

  private:
    // On PostgreSQL, every transaction that writes takes an id.
    [[nodiscard]] std::int64_t mark() const {
        return session_.number(sqlite_ ? "PRAGMA data_version"
                                       : "SELECT pg_snapshot_xmax(pg_current_snapshot())");
    }

    bool sqlite_;
    test::SqlSession session_;
    std::int64_t mark_;
};

std::vector<int> server_processes(const test::TestDatabase& database) {
    std::vector<int> pids;
    if (!database.is_sqlite()) {
        for (const std::string& pid : database.session().column(
                 "SELECT pid FROM pg_stat_activity WHERE datname = current_database() "
                 "AND backend_type = 'client backend' AND pid <> pg_backend_pid()")) {
            pids.push_back(std::stoi(pid));
        }
    }
    return pids;
}

}  // namespace

void idle(Report& report, Engine engine) {
    const test::TestDatabase database = durable_database(engine);
    std::string toml = test::stream_toml("jobs");
    for (int group = 0; group < idle_groups; ++group) {
        toml += fmt::format("[[consumer]]\nstream = 'jobs'\ngroup = 'g{}'\nhandler = 'discard'\n",
                            group);
    }
    const test::Deployment weir(database, toml);
    test::Process runner = weir.start();
    runner.wait_for_line("consumer started");
    std::this_thread::sleep_for(UpkeepConfig{}.interval + 1s);
    if (!database.is_sqlite()) {
        database.sql("VACUUM ANALYZE");  // or autovacuum would, and be counted
    }

    std::vector<int> pids = server_processes(database);
    const auto connections = static_cast<double>(pids.size());
    pids.push_back(runner.pid());
    const auto cpu = [&] {
        double seconds = 0;
        for (const int pid : pids) {
            seconds += cpu_seconds(pid);
        }
        return seconds;
    };

    WriteCounter counter(database);
    std::int64_t writes = 0;
    const double cpu_before = cpu();
    for (const Instant end = steady_now() + idle_length; steady_now() < end;) {
        std::this_thread::sleep_for(20ms);
        writes += counter.since_last_call();
    }
    const double percent = 100 * (cpu() - cpu_before) / to_seconds(idle_length);

    report.add({on(engine, "idle with 100 groups"), "% of a core", "", below(2), {percent}});
    // A window can catch one renewal more than its length holds.
    constexpr std::int64_t renewals_max = idle_length / presence_interval + 1;
    report.add({on(engine, "its writes in 30 s"),
                "",
                "",
                below(renewals_max + 1),
                {static_cast<double>(writes)}});
    if (!database.is_sqlite()) {
        report.add(
            {on(engine, "its connections"), "", "", below(connections_max + 1), {connections}});
    }
}

}  // namespace weir::bench
