#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "consumer/consumer.hpp"
#include "consumer/waker.hpp"

namespace weir {

// A consumer's entry in a config, with its handler loaded.
struct LoadedConsumer {
    ConsumerConfig config;
    std::shared_ptr<const host::HandlerFactory> factory;
};

// Throws if a handler can't be loaded.
[[nodiscard]] std::vector<LoadedConsumer> load_consumers(const Config& config);

// The consumers that a runner is running. One thread changes the set; any may read it.
class Consumers {
  public:
    Consumers(Client client, consumer::Waker& waker) : client_(std::move(client)), waker_(waker) {}

    // Stops them all, side by side.
    ~Consumers();

    // Makes the set `wanted`, whose groups are declared. A consumer whose entry and handler are the
    // same keeps running; another stops gracefully before its successor starts. If this throws, the
    // set is unchanged.
    void become(const Context& context, const std::vector<LoadedConsumer>& wanted);

    // Begins to stop them all. After this, `become` starts none.
    void request_stop();

    [[nodiscard]] std::vector<GroupId> groups() const;
    [[nodiscard]] std::vector<ConsumerStats> stats() const;

    // Whether none holds a lease.
    [[nodiscard]] bool idle() const;

  private:
    struct Running {
        Running(LoadedConsumer entry, std::shared_ptr<consumer::Instance> instance)
            : loaded(std::move(entry)), consumer(std::move(instance)) {}

        LoadedConsumer loaded;
        consumer::Consumer consumer;
    };

    const Client client_;
    consumer::Waker& waker_;

    mutable std::mutex mutex_;
    std::list<Running> running_;
    bool stopping_ = false;
};

}  // namespace weir
