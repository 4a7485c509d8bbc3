#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <optional>
#include <thread>

#include "errors.hpp"

namespace weir::postgres {

// Ends blocking calls when their contexts end. A read is cancelled, so that the server stops too. A
// write is only ever dropped with its socket: cancelling one that waits for a standby reports
// success.
class Interrupter {
    struct Watched {
        const Connection* connection;
        Instant deadline;
        bool cancel_first;
        bool interrupted = false;
    };

  public:
    Interrupter();

    // Covers the calls made during its life.
    class Watch {
      public:
        Watch(Interrupter& owner, const Context& context, const Connection& connection,
              Access access);
        ~Watch() { end(); }

        // Returns whether the connection was interrupted, after which it must not be used again.
        bool end();

      private:
        Interrupter& owner_;
        std::list<Watched>::iterator watched_;
        std::optional<std::stop_callback<std::function<void()>>> on_stop_;
        bool interrupted_ = false;
    };

  private:
    void run(const std::stop_token& stop);
    void wake_by(Instant deadline);

    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::list<Watched> watched_;
    Instant wake_at_ = Instant::max();

    std::jthread thread_;
};

}  // namespace weir::postgres
