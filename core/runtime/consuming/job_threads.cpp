#include "runtime/consuming/job_threads.hpp"

#include <system_error>

namespace weir {

JobThreads::JobThreads(std::size_t threads_max) : threads_max_(threads_max) {
    threads_.emplace_back(work, queue_);
}

JobThreads::~JobThreads() {
    close();
    for (std::thread& thread : threads_) {
        thread.detach();
    }
}

void JobThreads::post(std::function<void()> job) {
    std::unique_lock lock(queue_->mutex);
    queue_->jobs.push_back(std::move(job));
    if (queue_->jobs.size() > queue_->idle && threads_.size() < threads_max_ && !queue_->closed) {
        try {
            threads_.emplace_back(work, queue_);
        } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
            // The job waits for one of the threads that there are.
        }
    }
    // Outside the lock, or the thread that woke would at once have to wait for it.
    lock.unlock();
    queue_->changed.notify_one();
}

void JobThreads::join() {
    close();
    for (std::thread& thread : threads_) {
        thread.join();
    }
    threads_.clear();
}

void JobThreads::close() {
    const std::scoped_lock lock(queue_->mutex);
    queue_->closed = true;
    queue_->changed.notify_all();
}

void JobThreads::work(const std::shared_ptr<Queue>& queue) {
    while (true) {
        std::unique_lock lock(queue->mutex);
        ++queue->idle;
        queue->changed.wait(lock, [&] { return queue->closed || !queue->jobs.empty(); });
        --queue->idle;
        if (queue->jobs.empty()) {
            return;
        }
        const std::function<void()> job = std::move(queue->jobs.front());
        queue->jobs.pop_front();
        lock.unlock();
        job();
    }
}

}  // namespace weir
