#pragma once

#include <cstddef>
#include <memory>
#include <string>

namespace weir::test {

// Forwards a loopback port to another, and breaks the traffic on request. Any thread.
class TcpProxy {
  public:
    explicit TcpProxy(int target_port);
    ~TcpProxy();
    TcpProxy(const TcpProxy&) = delete;
    TcpProxy& operator=(const TcpProxy&) = delete;

    [[nodiscard]] int port() const;

    // Forwards nothing and closes nothing, on old connections and new, until resume().
    void stall();
    void resume();

    // Stalls only the connections that are open now, so what they carry arrives late.
    void strand();

    // Stalls only the connection of the next request that holds `text`, from that request on.
    void strand_at(std::string text);
    [[nodiscard]] std::size_t requests_stranded() const;

    // Closes the connections that are open now.
    void cut();

    // For PostgreSQL's protocol. Lets the next request that holds `text` through, and closes its
    // connection in place of the reply that ends its transaction: the server has committed, and the
    // client can't know.
    void drop_reply_to(std::string text);
    [[nodiscard]] std::size_t replies_dropped() const;

    // How many connections it has accepted in all.
    [[nodiscard]] std::size_t connections() const;

  private:
    class State;
    std::unique_ptr<State> state_;
};

}  // namespace weir::test
