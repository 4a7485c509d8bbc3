#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <stop_token>

#include <weir/runtime.hpp>

#include "consumer/work_queue.hpp"

namespace weir::backend {
class Backend;
}

namespace weir::consumer {

// What the threads of one consumer share. An abandoned worker keeps it alive.
class Instance {
  public:
    Instance(const Client& client, const StreamInfo& its_stream, GroupInfo its_group,
             const ConsumerTuning& its_tuning,
             std::shared_ptr<const host::HandlerFactory> handlers);

    [[nodiscard]] std::shared_ptr<const Policy> policy() const;
    void set_policy(const GroupInfo& stored);
    void refresh_policy();  // reads the stored config, or throws

    // With the `worker` that claims that kind.
    [[nodiscard]] const Logger& logger(Kind kind) const {
        return kind == Kind::range ? messages_logger_ : exceptions_logger_;
    }

    void count(const ConsumerCounts& more);
    void count(const DurationHistogram& more);
    [[nodiscard]] ConsumerStats stats() const;

    // For waits that a stop ends, and for database calls, which go on until the stop runs out of
    // time.
    [[nodiscard]] Context until_stop() const { return {.stop = stop.get_token()}; }
    [[nodiscard]] Context until_abort() const { return {.stop = abort.get_token()}; }

    backend::Backend& backend;
    const GroupInfo group;  // its config is as it was at the start; see policy()
    const ConsumerTuning tuning;
    const std::shared_ptr<const host::HandlerFactory> factory;
    const host::HandlerSite site;
    SoloGate* const gate;  // null where handlers run in processes of their own
    WorkQueue queue;
    std::atomic<bool> woken = false;  // by an append to its stream, since its last claim of a range
    std::stop_source stop;
    std::stop_source abort;

  private:
    const Logger messages_logger_;
    const Logger exceptions_logger_;

    mutable std::mutex mutex_;
    std::shared_ptr<const Policy> policy_;
    ConsumerStats stats_;
};

}  // namespace weir::consumer
