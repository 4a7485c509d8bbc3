#pragma once

#include <weir/client.hpp>

#include "support/deployment.hpp"
#include "support/http_client.hpp"
#include "worker_program.hpp"

namespace weir::bench {

// A runner that serves the stream "jobs" to workers. They declare its one group.
class PullRig {
  public:
    // The database must outlive the rig.
    explicit PullRig(const test::TestDatabase& database);

    [[nodiscard]] const Stream& jobs() const { return jobs_; }
    [[nodiscard]] int port() const { return port_; }
    [[nodiscard]] std::string url() const;
    [[nodiscard]] int runner_pid() const { return runner_.pid(); }

    // Produces `count` messages, and writes them out.
    void fill(std::size_t count) const;

    // Whether the group has recorded a success for every message.
    [[nodiscard]] bool is_acknowledged() const;

  private:
    const test::TestDatabase& database_;
    test::Deployment weir_;
    Stream jobs_;
    test::Process runner_;
    int port_;
};

// Plain calls of the HTTP API, on one connection that stays open.
class ApiConnection {
  public:
    explicit ApiConnection(const PullRig& rig) : connection_(rig.port()) {}

    void post(std::string_view route, std::string_view body);
    [[nodiscard]] bool has_reply() const { return connection_.has_reply(); }

    // The body of the next reply, which must be a success.
    std::string receive();

  private:
    test::HttpConnection connection_;
};

// A worker of the group "workers", with nothing between it and the protocol.
class PlainWorker {
  public:
    // It declares the group, and expects the messages from 1 to `count`.
    PlainWorker(const PullRig& rig, std::size_t count, const GroupConfig& config = {});

    // Sends a pull, on a connection of the caller's, so that many can wait at once.
    static void pull(ApiConnection& connection, std::size_t max, std::string_view name);

    // Reads a pull's reply, ticks its messages off, and returns how many there were.
    std::size_t handle(ApiConnection& connection);

    // Settles what was handled since the last call, and requires that each item is applied.
    void acknowledge(ApiConnection& connection) { confirm(connection, send_settle(connection)); }

    // Its two halves, for a caller that works in between. The first gives the number of items.
    std::size_t send_settle(ApiConnection& connection);
    static void confirm(ApiConnection& connection, std::size_t items);

    // Requires that every message was handled, and that the group has recorded it.
    void require_complete() const;

  private:
    const PullRig& rig_;
    Checklist ids_;
    std::vector<std::string> receipts_;
};

}  // namespace weir::bench
