#include <algorithm>
#include <condition_variable>
#include <mutex>

#include <weir/codes.hpp>
#include <weir/context.hpp>
#include <weir/error.hpp>

namespace weir {

Context Context::within(Duration limit) const {
    return {.stop = stop, .deadline = std::min(deadline, steady_now() + limit)};
}

bool Context::ended() const { return stop.stop_requested() || steady_now() >= deadline; }

void Context::check() const {
    if (stop.stop_requested()) {
        throw Error(codes::cancelled, "the call was cancelled");
    }
    if (steady_now() >= deadline) {
        throw Error(codes::deadline_exceeded, "the call did not finish by its deadline");
    }
}

bool Context::sleep(Duration duration) const {
    std::mutex mutex;
    std::condition_variable_any never;
    std::unique_lock lock(mutex);
    never.wait_until(lock, stop, within(duration).deadline, [] { return false; });
    return !ended();
}

}  // namespace weir
