#pragma once

#include <functional>
#include <memory>
#include <string>

#include <weir/context.hpp>

#include "parameters.hpp"
#include "result.hpp"

struct pg_conn;

namespace weir::postgres {

// What the server or libpq said. With no SQLSTATE, the trouble is the connection's.
struct Failure {
    std::string sqlstate;
    std::string message;
    bool in_doubt = false;  // whatever the SQLSTATE, a write may have been committed
    std::string role{};     // that the connection logged in as
};

// One connection, which never reconnects. connection.cpp is the only file that includes libpqxx,
// and so the only one that knows its version. One thread at a time, except where a comment says
// otherwise.
class Connection {
  public:
    // Takes over a connection that libpq has opened.
    explicit Connection(pg_conn* opened);
    ~Connection();

    // One statement, or with no parameters several, as one transaction. Throws Failure, and so does
    // a commit that stopped waiting for a synchronous standby.
    Result run(const std::string& sql, const Parameters& parameters);

    // After `listen`, any call may pass notifications to `notified`. `receive` does only that.
    void listen(const std::string& channel, std::function<void(const std::string&)> notified);
    void receive();

    [[nodiscard]] int socket() const { return socket_; }
    [[nodiscard]] bool broken() const;

    // Any thread. `drop` makes the running call fail at once, and tells the server nothing.
    // `cancel` asks the server to stop, in the background.
    void drop() const;
    void cancel() const;

  private:
    struct State;
    std::unique_ptr<State> state_;
    int socket_;  // a duplicate, which stays ours even after libpq has closed its own
};

}  // namespace weir::postgres
