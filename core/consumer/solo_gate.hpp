#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include <weir/context.hpp>

namespace weir::consumer {

// Keeps a process clear of handler calls while a suspect runs, so that a crash has one possible
// cause. A worker is inside for as long as it has messages in hand, and looks at `closed` between
// calls.
class SoloGate {
  public:
    static SoloGate& of_process();

    [[nodiscard]] bool try_enter();
    void leave();
    [[nodiscard]] bool closed() const { return closed_; }

    // Closes the gate, and waits for the workers to leave. False, with it open, if `context` ends
    // first.
    [[nodiscard]] bool close(const Context& context);

    // Returns whether a worker was turned away meanwhile.
    bool open();

  private:
    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::atomic<bool> closed_ = false;
    int inside_ = 0;
    bool turned_away_ = false;
};

}  // namespace weir::consumer
