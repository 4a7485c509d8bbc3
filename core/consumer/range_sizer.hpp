#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace weir::consumer {

// Sizes claims to about a quarter second of work, from how long the handler has been taking. Pure.
class RangeSizer {
  public:
    RangeSizer(std::size_t workers, std::size_t batch_limit);

    // Takes in the runs since the last call, and the time that they took together.
    void observe(std::uint64_t runs, std::chrono::nanoseconds busy);

    // Takes in how many of a range's ids had a message to run. The rest were filtered or the like.
    void observe_range(std::size_t ids, std::size_t runnable);

    // In messages to run, and in the ids that probably hold so many.
    [[nodiscard]] std::size_t size() const { return size_; }
    [[nodiscard]] std::size_t span() const;

    // How many claims may wait for a worker. With a slow or unknown handler none does, so that
    // other runners get the work; with a quick one, the database is the limit and reads overlap.
    [[nodiscard]] std::size_t claims_ahead() const { return claims_ahead_; }

  private:
    std::size_t workers_;
    std::size_t batch_limit_;
    std::size_t size_;
    std::size_t ids_per_message_ = 1;
    std::size_t claims_ahead_ = 0;
};

}  // namespace weir::consumer
