#include "runtime/consuming/worker_threads.hpp"

#include <algorithm>

namespace weir {
namespace {

constexpr std::ptrdiff_t reserved_threads_max = 8;
constexpr std::ptrdiff_t shared_threads_wanted = 4;
constexpr Duration start_patience = std::chrono::seconds(2);

}  // namespace

WorkerThreads::Thread& WorkerThreads::for_first_worker(Instant now) {
    if (std::ranges::count(occupied_, Thread::Use::reserved, &Thread::use) < reserved_threads_max) {
        return add(Thread::Use::reserved);
    }
    Thread* emptiest = nullptr;
    for (Thread& thread : occupied_) {
        if (thread.use == Thread::Use::shared && thread.spans == 0 && !held_up(thread, now) &&
            (emptiest == nullptr || thread.workers < emptiest->workers)) {
            emptiest = &thread;
        }
    }
    if (emptiest == nullptr ||
        std::ranges::count(occupied_, Thread::Use::shared, &Thread::use) < shared_threads_wanted) {
        return add(Thread::Use::shared);
    }
    ++emptiest->workers;
    return *emptiest;
}

WorkerThreads::Thread& WorkerThreads::unshared() { return add(Thread::Use::unshared); }

void WorkerThreads::release(Thread& thread) {
    if (--thread.workers == 0) {
        const auto found =
            std::ranges::find_if(occupied_, [&](const Thread& each) { return &each == &thread; });
        vacant_.splice(vacant_.end(), occupied_, found);
    }
}

bool WorkerThreads::held_up(const Thread& thread, Instant now) {
    return thread.busy_since && now - *thread.busy_since >= start_patience;
}

WorkerThreads::Thread& WorkerThreads::add(Thread::Use use) {
    Thread& thread = occupied_.emplace_back(use);
    thread.workers = 1;
    return thread;
}

}  // namespace weir
