#include "consumer/solo_gate.hpp"

#include <utility>

namespace weir::consumer {

SoloGate& SoloGate::of_process() {
    static auto* const gate = new SoloGate;  // an abandoned worker may outlive static objects
    return *gate;
}

bool SoloGate::try_enter() {
    const std::scoped_lock lock(mutex_);
    if (closed_) {
        turned_away_ = true;
        return false;
    }
    ++inside_;
    return true;
}

void SoloGate::leave() {
    const std::scoped_lock lock(mutex_);
    if (--inside_ == 0) {
        changed_.notify_all();
    }
}

bool SoloGate::close(const Context& context) {
    std::unique_lock lock(mutex_);
    if (!changed_.wait_until(lock, context.stop, context.deadline, [&] { return !closed_; })) {
        return false;
    }
    closed_ = true;
    if (!changed_.wait_until(lock, context.stop, context.deadline, [&] { return inside_ == 0; })) {
        closed_ = false;
        changed_.notify_all();
        return false;
    }
    return true;
}

bool SoloGate::open() {
    const std::scoped_lock lock(mutex_);
    closed_ = false;
    changed_.notify_all();
    return std::exchange(turned_away_, false);
}

}  // namespace weir::consumer
