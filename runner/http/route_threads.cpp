#include "http/route_threads.hpp"

#include <pthread.h>

#include <system_error>
#include <utility>

#include "http/codes.hpp"

namespace weir::http {
namespace {

constexpr std::chrono::seconds thread_idle_max{2};

}  // namespace

std::thread start_thread(std::function<void()> run) {
    try {
        return std::thread([run = std::move(run)] {
            ::pthread_setname_np(::pthread_self(), "weir-http");
            run();
        });
    } catch (const std::system_error& error) {
        throw Error(codes::http_no_thread, "can't start a thread: " + error.code().message());
    }
}

void RouteThreads::post(Task task) {
    const std::scoped_lock lock(mutex_);
    if (closed_) {
        throw Error(codes::cancelled, "the runner is stopping");
    }
    workers_.remove_if([](Worker& worker) {
        if (worker.ended) {
            worker.thread.join();
        }
        return worker.ended;
    });
    if (tasks_.size() >= idle_ && workers_.size() < threads_max_) {
        add_worker();
    }
    tasks_.push_back(std::move(task));
    changed_.notify_one();
}

void RouteThreads::post_from_task(Task task) {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
}

void RouteThreads::answer(const std::shared_ptr<Exchange>& exchange, Work work) {
    post([exchange, work = std::move(work)] {
        try {
            exchange->reply(work(exchange->request()));
        } catch (...) {
            exchange->fail();
        }
    });
}

Deferred RouteThreads::defer(Work work) {
    return {.start = [this, work = std::move(work)](const std::shared_ptr<Exchange>& exchange) {
        answer(exchange, work);
    }};
}

void RouteThreads::close() {
    std::unique_lock lock(mutex_);
    closed_ = true;
    std::list<Worker> workers = std::exchange(workers_, {});
    lock.unlock();
    changed_.notify_all();
    for (Worker& worker : workers) {
        worker.thread.join();
    }
    lock.lock();
    tasks_.clear();
}

// A failure matters only if no other thread is there to take the task.
void RouteThreads::add_worker() {
    Worker& worker = workers_.emplace_back();
    try {
        worker.thread = start_thread([this, &worker] { run_tasks(worker); });
    } catch (...) {
        workers_.pop_back();
        if (workers_.empty()) {
            throw;
        }
    }
}

void RouteThreads::run_tasks(Worker& self) {
    std::unique_lock lock(mutex_);
    for (;;) {
        ++idle_;
        changed_.wait_for(lock, thread_idle_max, [this] { return closed_ || !tasks_.empty(); });
        --idle_;
        if (closed_ || tasks_.empty()) {
            self.ended = true;
            return;
        }
        Task task = std::move(tasks_.front());
        tasks_.pop_front();
        lock.unlock();
        std::exchange(task, nullptr)();
        lock.lock();
    }
}

}  // namespace weir::http
