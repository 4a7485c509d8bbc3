#include "driver/pool.hpp"

#include <weir/codes.hpp>
#include <weir/error.hpp>

namespace weir::sqlite {

Pool::Seat::Seat(Pool& pool, const Context& context) : pool_(pool) {
    context.check();
    std::unique_lock lock(pool.mutex_);
    if (!pool.queue_.empty() || pool.free_.empty()) {
        const auto place = pool.queue_.emplace(pool.queue_.end());
        const bool served = place->wait_until(lock, context.stop, context.deadline, [&] {
            return place == pool.queue_.begin() && !pool.free_.empty();
        });
        pool.queue_.erase(place);
        pool.wake_first();
        if (!served) {
            Context{.stop = context.stop}.check();
            throw Error(codes::database_busy,
                        "the call reached its deadline while earlier ones waited for the file");
        }
    }
    connection = std::move(pool.free_.back());
    pool.free_.pop_back();
}

Pool::Seat::~Seat() {
    if (connection && !connection->roll_back()) {
        connection.reset();
    }
    const std::lock_guard lock(pool_.mutex_);
    pool_.free_.push_back(std::move(connection));
    pool_.wake_first();
}

void Pool::wake_first() {
    if (!queue_.empty()) {
        queue_.front().notify_one();
    }
}

}  // namespace weir::sqlite
