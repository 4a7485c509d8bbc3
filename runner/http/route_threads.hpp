#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "http/exchange.hpp"

namespace weir::http {

// Tools such as top show the thread as weir-http. Throws codes::http_no_thread.
[[nodiscard]] std::thread start_thread(std::function<void()> run);

// Runs the work of routes that block, in order of arrival, on a few threads. A thread starts when
// there is work for it, and ends when it has had none for a while. Any thread.
class RouteThreads {
  public:
    using Task = std::function<void()>;                 // must not throw
    using Work = std::function<Reply(const Request&)>;  // what it throws is the reply

    explicit RouteThreads(std::size_t threads_max) : threads_max_(threads_max) {}
    ~RouteThreads() { close(); }
    RouteThreads(const RouteThreads&) = delete;
    RouteThreads& operator=(const RouteThreads&) = delete;

    // Throws codes::http_no_thread if none is running and none can start, and codes::cancelled once
    // closed.
    void post(Task task);

    // For a task that is about to end, whose thread can take the new one. So it starts no thread.
    void post_from_task(Task task);

    // Posts work whose result is the exchange's reply.
    void answer(const std::shared_ptr<Exchange>& exchange, Work work);

    // The answer that does so, and leaves the request's body unread.
    [[nodiscard]] Deferred defer(Work work);

    // Waits for the tasks that are running, and drops the rest.
    void close();

  private:
    struct Worker {
        std::thread thread;
        bool ended = false;
    };

    void add_worker();
    void run_tasks(Worker& self);

    const std::size_t threads_max_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Task> tasks_;
    std::list<Worker> workers_;
    std::size_t idle_ = 0;
    bool closed_ = false;
};

}  // namespace weir::http
