#include "consumer/consumer.hpp"

#include <future>

#include "consumer/claimers.hpp"
#include "consumer/codes.hpp"
#include "consumer/crew.hpp"
#include "consumer/recorder.hpp"

namespace weir::consumer {
namespace {

void refresh_config(Instance& instance) {
    const Context context = instance.until_stop();
    try {
        instance.refresh_policy();
    } catch (...) {
        if (!context.ended()) {
            instance.site.logger.with("worker", "config")
                .event(codes::refresh_failed, {instance.group.name, instance.group.stream_id,
                                               "config", current_error().to_value()});
        }
    }
}

void refresh_until_stop(Instance& instance) {
    while (instance.until_stop().sleep(instance.tuning.config_refresh_interval)) {
        refresh_config(instance);
    }
}

void log_summary(const Instance& instance, Duration duration) {
    const ConsumerCounts counts = instance.stats().counts;
    instance.site.logger.event(
        codes::consumer_stopped,
        {instance.group.name, instance.group.stream_id,
         Duration(std::chrono::ceil<std::chrono::milliseconds>(duration)), counts.claimed,
         counts.success, counts.superseded, counts.ready, counts.deferred, counts.dead,
         counts.reclaimed, counts.quarantined, counts.abandoned, counts.lease_lost});
}

void run(const std::shared_ptr<Instance>& shared) {
    Instance& instance = *shared;
    const Instant started_at = steady_now();
    instance.site.logger.info("consumer started", {{"handler", instance.factory->info().name},
                                                   {"parallelism", instance.tuning.parallelism}});
    std::future<void> database_work = std::async(std::launch::async, [&] {
        const std::jthread recorder(run_recorder, std::ref(instance));
        {
            const std::jthread config(refresh_until_stop, std::ref(instance));
            const std::jthread ranges(claim_ranges, std::ref(instance));
            const std::jthread ranges_ahead(claim_ranges, std::ref(instance));
            claim_exceptions(instance);
        }
        instance.queue.close();
    });
    run_crew(shared);
    // What is left is to record and to hand back. A database that is away must not hold up the
    // exit.
    constexpr Duration patience_min = std::chrono::seconds(1);
    if (database_work.wait_for(std::max(instance.tuning.record_margin, patience_min)) !=
        std::future_status::ready) {
        instance.abort.request_stop();
    }
    database_work.get();
    log_summary(instance, between(started_at, steady_now()));
}

}  // namespace

Consumer::Consumer(std::shared_ptr<Instance> instance)
    : instance_(std::move(instance)), thread_(run, instance_) {}

Consumer::~Consumer() { request_stop(); }

void Consumer::request_stop() {
    instance_->queue.stop();
    instance_->stop.request_stop();
}

}  // namespace weir::consumer
