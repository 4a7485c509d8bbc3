// The database, runners, producers and workers of one run. One thread.
#pragma once

#include <deque>
#include <optional>

#include "chaos/harness/evidence.hpp"
#include "chaos/harness/feeder.hpp"
#include "chaos/harness/flow_driver.hpp"
#include "chaos/harness/journal.hpp"
#include "chaos/harness/operator.hpp"
#include "support/deployment.hpp"
#include "support/postgres_server.hpp"
#include "support/tcp_proxy.hpp"
#include "upgrade/releases.hpp"

namespace weir::chaos {

// A place that one process after another fills.
struct Seat {
    enum class Role : std::uint8_t { runner, client, sql, streams, forking, python, node };

    Role role = Role::runner;
    test::Release release = test::Release::current;  // of the next process to fill it
    std::optional<test::TcpProxy> proxy{};           // its own way to PostgreSQL
    std::optional<test::Process> process{};
    std::int32_t number = 0;  // of the process, as in its notes
    std::string log_name{};   // of the file that will keep its stderr
    int http_port = 0;        // of a runner
    std::optional<Stamp> asked_to_stop_at{};

    [[nodiscard]] bool is_worker() const { return role == Role::python || role == Role::node; }
    [[nodiscard]] bool is_producer() const { return role != Role::runner && !is_worker(); }

    // A second signal would end it at once.
    void ask_to_stop() {
        if (process && !asked_to_stop_at) {
            asked_to_stop_at = stamp_now();
            process->signal(SIGTERM);
        }
    }
};

class Cluster {
  public:
    // `origin` is the release that creates the tables, and that the first processes are of.
    Cluster(test::Engine engine, std::uint64_t seed, test::Release origin);

    // Starts the work that release 1 is known to get wrong: a producer that forks, and changes of a
    // filter. A cluster whose origin is this build has it from the start.
    void start_full_workload();

    // Adds the groups that need a finished migration to the config, for the runners that start from
    // now on. A cluster whose origin is this build has them from the start.
    void start_format_2_workload();

    // After that: adds a Python and a Node worker, whose groups and [http] the runners that start
    // from now on have.
    void start_workers();

    // Fills each seat that is empty, or whose process has ended.
    void supervise();

    void kill(Seat& seat);

    // Starts a command of this build, which reaches the database past the proxies.
    [[nodiscard]] test::Process start_command(const test::Arguments& arguments) const;

    // Keeps the output of a step's command, and the format that the step has left. The server must
    // be up.
    void note_step(MigrationStep::Kind kind, const std::string& errors = {});

    // Once no fault is active: waits until each process has done each kind of its work. `when` is
    // for the mishap, if one doesn't.
    void await_every_process(std::string_view when);

    // Once no fault is active: sees that every process still works, ends the producers, lets the
    // runners drain, and stops them.
    [[nodiscard]] Evidence finish();

    // Ends every process, and copies all that would help to explain a breach into a new folder,
    // which stays. Returns its path.
    [[nodiscard]] std::string keep_evidence(const std::string& complaints);

    // The messages that are unfinished in some group, or in the outbox.
    [[nodiscard]] std::int64_t work_left() const;

    // Three runners, then the producers, then any workers.
    [[nodiscard]] std::deque<Seat>& seats() { return seats_; }
    [[nodiscard]] Journal& journal() { return journal_; }
    [[nodiscard]] const test::TestDatabase& database() const { return *database_; }
    [[nodiscard]] Client client() const { return Client(direct_); }
    [[nodiscard]] test::PostgresServer& server() { return *server_; }

  private:
    void add_seat(Seat::Role role, test::Release release);
    [[nodiscard]] test::ProcessOptions options_through(
        const std::optional<test::TcpProxy>& proxy) const;
    [[nodiscard]] test::Process start_worker(Seat::Role role, test::ProcessOptions options) const;
    void launch(Seat& seat);
    void bury(Seat& seat);
    void keep_log(const Seat& seat);

    void await_every_slot();
    void await_no_connections() const;
    void await_drained();
    void await_expiry();

    std::uint64_t seed_;
    std::string workload_;
    std::unique_ptr<test::PostgresServer> server_;
    std::unique_ptr<test::TestDatabase> database_;
    DatabaseConfig direct_;  // past the proxies
    test::Deployment deployment_;
    test::TempFolder logs_;
    Journal journal_;
    std::optional<Operator> operator_;
    std::optional<Feeder> feeder_;
    std::optional<FlowDriver> flow_driver_;
    std::deque<Seat> seats_;
    std::int32_t launched_ = 0;
    Evidence evidence_;
};

}  // namespace weir::chaos
