#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "consumer/instance.hpp"

namespace weir::consumer {

// Tells a runner's consumers when there may be work: at once from the backend's wake-ups, and in
// any case from one poll for all of them. So an idle group costs neither a query nor a connection.
class Waker {
  public:
    explicit Waker(backend::Backend& backend);

    // Any thread.
    void add(const std::shared_ptr<Instance>& instance);
    void remove(const Instance& instance);
    void wake(StreamId stream);  // zero for all

  private:
    struct Entry {
        std::shared_ptr<Instance> instance;
        Instant poll_at;
    };

    void poll_until(const std::stop_token& stop);
    void poll(const Context& context, const std::vector<std::shared_ptr<Instance>>& due);

    backend::Backend& backend_;
    const Instant epoch_ = steady_now();

    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::vector<Entry> entries_;
    bool added_ = false;

    std::jthread listener_;
    std::jthread poller_;
};

}  // namespace weir::consumer
