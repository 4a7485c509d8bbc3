#include "consumer/range_sizer.hpp"

#include <algorithm>

namespace weir::consumer {
namespace {

constexpr std::chrono::nanoseconds work_per_range = std::chrono::milliseconds(250);
constexpr std::size_t first_messages_per_worker = 4;

// A few quick messages say little about the next ten thousand.
constexpr std::size_t growth_max = 8;

constexpr std::size_t claims_ahead_max = 3;

}  // namespace

RangeSizer::RangeSizer(std::size_t workers, std::size_t batch_limit)
    : workers_(workers),
      batch_limit_(batch_limit),
      size_(std::min(workers * first_messages_per_worker, batch_limit)) {}

void RangeSizer::observe_range(std::size_t ids, std::size_t runnable) {
    const std::size_t seen = runnable > 0 ? ids / runnable : ids * growth_max;
    ids_per_message_ = std::clamp<std::size_t>(seen, 1, ids_per_message_ * growth_max);
}

std::size_t RangeSizer::span() const { return std::min(size_ * ids_per_message_, batch_limit_); }

void RangeSizer::observe(std::uint64_t runs, std::chrono::nanoseconds busy) {
    if (runs == 0) {
        return;
    }
    const auto cost = std::max<std::int64_t>(busy.count() / static_cast<std::int64_t>(runs), 1);
    const auto per_worker = static_cast<std::size_t>(work_per_range.count() / cost);
    const std::size_t wanted = std::max<std::size_t>(per_worker, 1) * workers_;
    size_ = std::min({wanted, std::max(size_, runs * growth_max), batch_limit_});
    if (per_worker < first_messages_per_worker) {
        claims_ahead_ = 0;
    } else {
        claims_ahead_ = wanted >= batch_limit_ * claims_ahead_max ? claims_ahead_max : 1;
    }
}

}  // namespace weir::consumer
