#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "driver/connection.hpp"

namespace weir::sqlite {

// A fixed number of seats, given out in the order asked. A seat keeps its connection, and has none
// until its first holder opens one. Any thread.
class Pool {
  public:
    explicit Pool(std::size_t size) : free_(size) {}

    // Rolls back whatever its holder left open.
    class Seat {
      public:
        // Waits until one is free, or until `context` ends.
        Seat(Pool& pool, const Context& context);
        ~Seat();
        Seat(const Seat&) = delete;
        Seat& operator=(const Seat&) = delete;

        std::unique_ptr<Connection> connection;

      private:
        Pool& pool_;
    };

  private:
    void wake_first();

    std::mutex mutex_;
    std::vector<std::unique_ptr<Connection>> free_;
    std::list<std::condition_variable_any> queue_;
};

}  // namespace weir::sqlite
