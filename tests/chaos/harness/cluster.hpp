// The database, runners and producers of one run. One thread.
#pragma once

#include <deque>
#include <optional>

#include "chaos/harness/evidence.hpp"
#include "chaos/harness/journal.hpp"
#include "support/deployment.hpp"
#include "support/postgres_server.hpp"
#include "support/tcp_proxy.hpp"

namespace weir::chaos {

// A place that one process after another fills.
struct Seat {
    enum class Role : std::uint8_t { runner, client, sql };

    Role role = Role::runner;
    std::optional<test::TcpProxy> proxy{};  // its own way to PostgreSQL
    std::optional<test::Process> process{};
    std::int32_t number = 0;  // of the process, as in its notes
    bool asked_to_stop = false;

    // A second signal would end it at once.
    void ask_to_stop() {
        if (process && !std::exchange(asked_to_stop, true)) {
            process->signal(SIGTERM);
        }
    }
};

class Cluster {
  public:
    Cluster(test::Engine engine, std::uint64_t seed);

    // Fills each seat that is empty, or whose process has ended.
    void supervise();

    void kill(Seat& seat);

    // Once no fault is active: sees that every process still works, ends the producers, lets the
    // runners drain, and stops them.
    [[nodiscard]] Evidence finish();

    // Three runners, then three producers.
    [[nodiscard]] std::deque<Seat>& seats() { return seats_; }
    [[nodiscard]] Journal& journal() { return journal_; }
    [[nodiscard]] const test::TestDatabase& database() const { return *database_; }
    [[nodiscard]] test::PostgresServer& server() { return *server_; }

  private:
    void launch(Seat& seat);
    void bury(Seat& seat);
    void keep_log(const Seat& seat);

    void await_every_process();
    void await_no_connections() const;
    [[nodiscard]] std::int64_t work_left() const;
    void await_drained();

    std::uint64_t seed_;
    std::unique_ptr<test::PostgresServer> server_;
    std::unique_ptr<test::TestDatabase> database_;
    DatabaseConfig direct_;  // past the proxies
    test::Deployment deployment_;
    Journal journal_;
    std::deque<Seat> seats_;
    std::int32_t launched_ = 0;
    Evidence evidence_;
};

}  // namespace weir::chaos
