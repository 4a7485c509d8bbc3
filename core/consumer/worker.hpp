#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "consumer/handler_call.hpp"

namespace weir::consumer {

// One thread's work: it keeps an instance of the handler, and feeds it messages from the queue.
class Worker {
  public:
    explicit Worker(std::shared_ptr<Instance> instance);

    // Returns when the consumer stops, or when an abandoned call of its own comes back.
    void run();
    [[nodiscard]] bool ended() const { return ended_; }

    // For the watchdog. After either returns true, this worker does no more and needs replacing.
    bool abandon_if_overdue(Instant now);
    bool abandon_for_shutdown();

  private:
    [[nodiscard]] std::unique_ptr<host::Handler> create_handler();
    HandlerCall::Ending work_on(host::Handler& handler, Batch& batch);
    void collect(Batch& batch, std::size_t count_max, Instant& now);
    [[nodiscard]] bool finish_unrun(Batch& batch, Item& item, Instant& now);
    void read_heads(Batch& batch, Item& item);
    void leave_batch();
    bool retire(bool abandoned);

    const std::shared_ptr<Instance> instance_;
    HandlerCall call_;
    std::vector<Item*> items_;  // of the next call
    std::atomic<bool> in_gate_ = false;
    std::atomic<bool> ended_ = false;
};

}  // namespace weir::consumer
