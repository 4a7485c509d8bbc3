#pragma once

#include <optional>

#include <weir/backend.hpp>

namespace weir {

// Notices that the database's clock has gone back, and then shortens the waits and brings forward
// the schedules that were set while it was ahead. One thread at a time.
class ClockWatch {
  public:
    // How often to call `look`. A jump that is undone sooner than this can go unseen.
    static constexpr Duration interval = std::chrono::milliseconds(500);

    ClockWatch(backend::Backend& backend, Logger logger)
        : backend_(backend), logger_(std::move(logger)) {}

    // Logs its own failures. The first call corrects what a jump left while no runner was up.
    void look(const Context& context);

  private:
    void correct(const Context& context);

    backend::Backend& backend_;
    Logger logger_;
    std::optional<Duration> offset_;  // of that clock from the steady one, at the last look
    Instant correct_again_at_ = Instant::max();
};

}  // namespace weir
