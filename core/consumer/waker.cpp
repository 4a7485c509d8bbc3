#include "consumer/waker.hpp"

#include <algorithm>

#include <weir/backend.hpp>

namespace weir::consumer {

Waker::Waker(backend::Backend& backend)
    : backend_(backend),
      listener_([this](const std::stop_token& stop) {
          backend_.database().listen(stop, [this](StreamId stream) { wake(stream); });
      }),
      poller_([this](const std::stop_token& stop) { poll_until(stop); }) {}

void Waker::add(const std::shared_ptr<Instance>& instance) {
    const std::scoped_lock lock(mutex_);
    entries_.push_back({instance, steady_now()});
    added_ = true;
    changed_.notify_one();
}

void Waker::remove(const Instance& instance) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(entries_, [&](const Entry& entry) { return entry.instance.get() == &instance; });
}

void Waker::wake(StreamId stream) {
    const std::scoped_lock lock(mutex_);
    for (const Entry& entry : entries_) {
        if (stream == StreamId{} || stream == entry.instance->group.stream_id) {
            entry.instance->woken = stream != StreamId{};
            entry.instance->queue.hint(Kind::range);
        }
    }
}

void Waker::poll_until(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (!stop.stop_requested()) {
        const Instant now = steady_now();
        Instant next = Instant::max();
        std::vector<std::shared_ptr<Instance>> due;
        for (Entry& entry : entries_) {
            if (entry.poll_at <= now) {
                // On a common grid, so that groups with the same interval share a poll.
                const Duration interval = entry.instance->tuning.poll_interval;
                entry.poll_at = now + interval - (now - epoch_) % interval;
                due.push_back(entry.instance);
            }
            next = std::min(next, entry.poll_at);
        }
        added_ = false;
        if (!due.empty()) {
            lock.unlock();
            poll({.stop = stop}, due);
            lock.lock();
        }
        changed_.wait_until(lock, stop, next, [&] { return added_; });
    }
}

void Waker::poll(const Context& context, const std::vector<std::shared_ptr<Instance>>& due) {
    std::vector<GroupId> groups;
    groups.reserve(due.size());
    for (const auto& instance : due) {
        groups.push_back(instance->group.id);
    }
    std::vector<backend::Activity> found;
    try {
        found = backend_.claims().poll(context, groups);
    } catch (...) {
        // Each consumer's own claim then meets the trouble, and reports it with its context.
        for (const GroupId group : groups) {
            found.push_back({.group = group, .ranges = true});
        }
    }
    for (const auto& instance : due) {
        const auto activity =
            std::ranges::find(found, instance->group.id, &backend::Activity::group);
        if (activity != found.end() && activity->ranges) {
            instance->queue.hint(Kind::range);
        }
        if (activity != found.end() && activity->exceptions) {
            instance->queue.hint(Kind::exceptions);
        }
    }
}

}  // namespace weir::consumer
