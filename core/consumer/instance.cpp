#include "consumer/instance.hpp"

#include <algorithm>

#include <weir/text.hpp>

#include "base/random.hpp"
#include "client/session.hpp"

namespace weir {

void DurationHistogram::add(std::chrono::nanoseconds duration) {
    // Most runs are quick, so a walk from the front beats a binary search.
    const auto* bound = std::ranges::find_if(bounds, [&](Duration b) { return duration <= b; });
    ++counts.at(static_cast<std::size_t>(bound - bounds.begin()));
    sum += duration;
}

namespace consumer {

Instance::Instance(const Client& client, const StreamInfo& its_stream, GroupInfo its_group,
                   const ConsumerTuning& its_tuning,
                   std::shared_ptr<const host::HandlerFactory> handlers)
    : backend(client.session()->unchecked_backend()),
      group(std::move(its_group)),
      tuning(its_tuning),
      factory(std::move(handlers)),
      site{.client = client,
           .logger = client.session()
                         ->logger()
                         .new_instance()
                         .with("stream", group.stream)
                         .with("group", group.name)
                         .with("session", random_hex(8)),
           .stream = group.stream,
           .stream_uuid = its_stream.uuid,
           .group = group.name},
      gate(tuning.isolation == Isolation::thread ? &SoloGate::of_process() : nullptr),
      queue(tuning, gate),
      messages_logger_(site.logger.new_operation().with("worker", "messages")),
      exceptions_logger_(site.logger.new_operation().with("worker", "exceptions")),
      stats_{.stream = group.stream, .group = group.name} {
    set_policy(group);
}

std::shared_ptr<const Policy> Instance::policy() const {
    const std::scoped_lock lock(mutex_);
    return policy_;
}

void Instance::refresh_policy() {
    const std::optional<GroupInfo> stored = backend.groups().find(until_stop(), group.id);
    if (!stored) {
        throw Error(codes::no_such_group, "the group " + quote(group.name) + " has been destroyed");
    }
    set_policy(*stored);
}

void Instance::set_policy(const GroupInfo& stored) {
    auto fresh = std::make_shared<const Policy>(stored.config, stored.delivery_log_mode, tuning,
                                                stored.config_stamp);
    const std::scoped_lock lock(mutex_);
    policy_ = std::move(fresh);
}

void Instance::count(const ConsumerCounts& more) {
    using C = ConsumerCounts;
    const std::scoped_lock lock(mutex_);
    for (const auto counter :
         {&C::claimed, &C::success, &C::superseded, &C::ready, &C::deferred, &C::dead,
          &C::reclaimed, &C::quarantined, &C::abandoned, &C::lease_lost}) {
        stats_.counts.*counter += more.*counter;
    }
}

void Instance::count(const DurationHistogram& more) {
    const std::scoped_lock lock(mutex_);
    DurationHistogram& all = stats_.handler_durations;
    std::ranges::transform(all.counts, more.counts, all.counts.begin(), std::plus());
    all.sum += more.sum;
}

ConsumerStats Instance::stats() const {
    const std::scoped_lock lock(mutex_);
    return stats_;
}

}  // namespace consumer
}  // namespace weir
