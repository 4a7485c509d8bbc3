#include <weir/consumer_stats.hpp>

#include <algorithm>
#include <functional>

namespace weir {

ConsumerCounts& ConsumerCounts::operator+=(const ConsumerCounts& more) {
    using C = ConsumerCounts;
    for (const auto counter :
         {&C::claimed, &C::success, &C::superseded, &C::ready, &C::deferred, &C::dead,
          &C::reclaimed, &C::quarantined, &C::abandoned, &C::lease_lost}) {
        this->*counter += more.*counter;
    }
    return *this;
}

void DurationHistogram::add(std::chrono::nanoseconds duration) {
    // Most runs are quick, so a walk from the front beats a binary search.
    const auto* bound = std::ranges::find_if(bounds, [&](Duration b) { return duration <= b; });
    ++counts.at(static_cast<std::size_t>(bound - bounds.begin()));
    sum += duration;
}

DurationHistogram& DurationHistogram::operator+=(const DurationHistogram& more) {
    std::ranges::transform(counts, more.counts, counts.begin(), std::plus());
    sum += more.sum;
    return *this;
}

}  // namespace weir
