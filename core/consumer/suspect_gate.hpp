#pragma once

#include <weir/time.hpp>

namespace weir::consumer {

// Keeps a process clear of other handler calls while a suspect runs, so that a crash has one
// possible cause. The engines whose handlers run in one process share it, one thread at a time.
class SuspectGate {
  public:
    // How often an engine looks at the gate while it waits for it.
    static constexpr Duration look_interval = std::chrono::milliseconds(5);

    // Whether other work may go ahead. Asking counts as wanting to.
    [[nodiscard]] bool admits() {
        turned_away_ = turned_away_ || closed_;
        return !closed_;
    }
    [[nodiscard]] bool closed() const { return closed_; }

    // A span that was admitted begins and ends.
    void enter() { ++inside_; }
    void leave() { --inside_; }
    [[nodiscard]] bool clear() const { return inside_ == 0; }

    [[nodiscard]] bool try_close(Instant now) {
        if (closed_ || now < open_until_) {
            return false;
        }
        closed_at_ = now;
        turned_away_ = false;
        return closed_ = true;
    }

    // Other work that was kept waiting then has three times as long to itself.
    void open(Instant now) {
        closed_ = false;
        open_until_ = turned_away_ ? now + 3 * (now - closed_at_) : now;
    }

  private:
    bool closed_ = false;
    bool turned_away_ = false;
    int inside_ = 0;
    Instant closed_at_;
    Instant open_until_ = Instant::min();
};

}  // namespace weir::consumer
