#include "runtime/consumers.hpp"

#include <algorithm>

#include "client/lookup.hpp"

namespace weir {
namespace {

// The stored part of a consumer's entry reaches it through a refresh, and needs no restart.
bool runs_the_same(const LoadedConsumer& running, const LoadedConsumer& wanted) {
    return running.factory->info().path == wanted.factory->info().path &&
           !running.factory->outdated() && running.config.settings == wanted.config.settings &&
           running.config.tuning == wanted.config.tuning;
}

}  // namespace

std::vector<LoadedConsumer> load_consumers(const Config& config) {
    std::vector<LoadedConsumer> loaded;
    loaded.reserve(config.consumers.size());
    for (const ConsumerConfig& consumer : config.consumers) {
        loaded.push_back({consumer, host::load_handler(consumer, config.plugin_dirs)});
    }
    return loaded;
}

Consumers::~Consumers() { request_stop(); }

void Consumers::become(const Context& context, const std::vector<LoadedConsumer>& wanted) {
    std::vector<std::pair<const LoadedConsumer*, std::shared_ptr<consumer::Instance>>> starting;
    std::vector<const Running*> staying;
    for (const LoadedConsumer& entry : wanted) {
        const StreamInfo stream_info = client_.stream(entry.config.stream).get(context);
        const GroupInfo group =
            find_group(context, *client_.session(), stream_info, entry.config.group.name);
        const auto same = std::ranges::find_if(running_, [&](const Running& running) {
            const GroupInfo& its = running.consumer.instance()->group;
            return its.id == group.id && its.stream == group.stream &&
                   runs_the_same(running.loaded, entry);
        });
        if (same != running_.end()) {
            same->consumer.instance()->set_policy(group);
            staying.push_back(&*same);
        } else {
            starting.emplace_back(
                &entry, std::make_shared<consumer::Instance>(client_, stream_info, group,
                                                             entry.config.tuning, entry.factory));
        }
    }

    std::list<Running> leaving;
    std::unique_lock lock(mutex_);
    for (auto next = running_.begin(); next != running_.end();) {
        const auto running = next++;
        if (std::ranges::find(staying, &*running) == staying.end()) {
            running->consumer.request_stop();
            waker_.remove(*running->consumer.instance());
            leaving.splice(leaving.end(), running_, running);
        }
    }
    lock.unlock();
    leaving.clear();

    lock.lock();
    for (const auto& [entry, instance] : starting) {
        if (!stopping_) {
            running_.emplace_back(*entry, instance);
            waker_.add(instance);
        }
    }
}

void Consumers::request_stop() {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
    for (Running& running : running_) {
        running.consumer.request_stop();
    }
}

std::vector<GroupId> Consumers::groups() const {
    const std::scoped_lock lock(mutex_);
    std::vector<GroupId> ids;
    ids.reserve(running_.size());
    for (const Running& running : running_) {
        ids.push_back(running.consumer.instance()->group.id);
    }
    return ids;
}

std::vector<ConsumerStats> Consumers::stats() const {
    const std::scoped_lock lock(mutex_);
    std::vector<ConsumerStats> all;
    all.reserve(running_.size());
    for (const Running& running : running_) {
        all.push_back(running.consumer.instance()->stats());
    }
    return all;
}

bool Consumers::idle() const {
    const std::scoped_lock lock(mutex_);
    return std::ranges::all_of(running_, [](const Running& running) {
        return running.consumer.instance()->queue.empty();
    });
}

}  // namespace weir
