#include "http/body_budget.hpp"

#include <algorithm>

#include <weir/error.hpp>

#include "http/codes.hpp"

namespace weir::http {
namespace {

// How many times the budget may wait in line. This bounds the wait when the database is away.
constexpr std::size_t budgets_waiting_max = 16;

}  // namespace

BodyBudget::Reservation::Reservation(BodyBudget& budget, std::size_t bytes,
                                     std::function<void()> on_granted)
    : budget_(budget),
      bytes_(std::min(bytes, budget.capacity_)),
      on_granted_(std::move(on_granted)) {
    if (budget_.waiting_bytes_ + bytes_ > budgets_waiting_max * budget_.capacity_) {
        throw Error(codes::http_overloaded, "too many bodies are waiting to be read");
    }
    place_ = budget_.line_.insert(budget_.line_.end(), this);
    budget_.waiting_bytes_ += bytes_;
    budget_.grant_what_fits();
}

BodyBudget::Reservation::~Reservation() {
    if (granted_) {
        budget_.granted_bytes_ -= bytes_;
    } else {
        budget_.waiting_bytes_ -= bytes_;
        budget_.line_.erase(place_);
    }
    budget_.grant_what_fits();
}

void BodyBudget::Reservation::shrink_to(std::size_t bytes) {
    const std::size_t spare = bytes_ - std::min(bytes, bytes_);
    bytes_ -= spare;
    budget_.granted_bytes_ -= spare;
    budget_.grant_what_fits();
}

void BodyBudget::grant_what_fits() {
    while (!closed_ && !line_.empty() && granted_bytes_ + line_.front()->bytes_ <= capacity_) {
        Reservation& first = *line_.front();
        line_.pop_front();
        waiting_bytes_ -= first.bytes_;
        granted_bytes_ += first.bytes_;
        first.granted_ = true;
        first.on_granted_();
    }
}

}  // namespace weir::http
