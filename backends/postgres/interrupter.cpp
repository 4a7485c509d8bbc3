#include "interrupter.hpp"

namespace weir::postgres {
namespace {

// How long a cancelled read keeps its socket. A pooler needs it to route the cancel.
constexpr std::chrono::milliseconds cancel_patience{200};

}  // namespace

Interrupter::Interrupter() : thread_([this](const std::stop_token& stop) { run(stop); }) {}

Interrupter::Watch::Watch(Interrupter& owner, const Context& context, const Connection& connection,
                          Access access)
    : owner_(owner) {
    {
        const std::scoped_lock lock(owner_.mutex_);
        watched_ = owner_.watched_.insert(owner_.watched_.end(),
                                          {&connection, context.deadline, access == Access::read});
        owner_.wake_by(context.deadline);
    }
    on_stop_.emplace(context.stop, [this] {
        const std::scoped_lock lock(owner_.mutex_);
        watched_->deadline = steady_now();
        owner_.wake_by(watched_->deadline);
    });
}

bool Interrupter::Watch::end() {
    if (on_stop_) {
        on_stop_.reset();
        const std::scoped_lock lock(owner_.mutex_);
        interrupted_ = watched_->interrupted;
        owner_.watched_.erase(watched_);
    }
    return interrupted_;
}

// Most deadlines are later than the one that the thread already sleeps until, and cost it nothing.
void Interrupter::wake_by(Instant deadline) {
    if (deadline < wake_at_) {
        wake_at_ = deadline;
        changed_.notify_one();
    }
}

void Interrupter::run(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (!stop.stop_requested()) {
        const Instant now = steady_now();
        wake_at_ = Instant::max();
        for (Watched& watched : watched_) {
            if (watched.deadline <= now) {
                watched.interrupted = true;
                if (std::exchange(watched.cancel_first, false)) {
                    watched.connection->cancel();
                    watched.deadline = now + cancel_patience;
                } else {
                    watched.connection->drop();
                    watched.deadline = Instant::max();
                }
            }
            wake_at_ = std::min(wake_at_, watched.deadline);
        }
        const Instant planned = wake_at_;
        changed_.wait_until(lock, stop, planned, [&] { return wake_at_ < planned; });
    }
}

}  // namespace weir::postgres
