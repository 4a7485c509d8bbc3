#pragma once

#include <memory>
#include <thread>

#include "consumer/instance.hpp"

namespace weir::consumer {

// One run of one group in this process. Its threads start with it. Something else must tell it when
// there may be work: see Waker.
class Consumer {
  public:
    explicit Consumer(std::shared_ptr<Instance> instance);

    // Stops it, waits, and logs the stop summary.
    ~Consumer();

    // Begins a graceful stop, and returns at once.
    void request_stop();

    [[nodiscard]] const std::shared_ptr<Instance>& instance() const { return instance_; }

  private:
    const std::shared_ptr<Instance> instance_;
    std::jthread thread_;
};

}  // namespace weir::consumer
