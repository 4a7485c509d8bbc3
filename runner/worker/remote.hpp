// The runner's side of a call and of the services, as a worker reaches them.
#pragma once

#include <mutex>
#include <vector>

#include "handler/process/channel.hpp"

namespace weir::host {

class RemoteCall final : public Call {
  public:
    RemoteCall(Channel& runner, wire::Dispatches dispatches)
        : runner_(runner),
          dispatches_(std::move(dispatches)),
          unsettled_(dispatches_.all.size()),
          settled_(unsettled_) {}

    [[nodiscard]] std::span<const Dispatch> messages() const override { return dispatches_.all; }

    bool settle(std::size_t index, const Verdict& verdict) override {
        const std::scoped_lock lock(mutex_);
        if (index < settled_.size() && !settled_[index]) {
            settled_[index] = true;
            if (--unsettled_ == 0) {
                // With no message left to start, there is no need to wait for leave.
                runner_.tell(Request::settle_last, index, verdict);
                return false;
            }
        }
        return runner_.ask<bool>(Request::settle, index, verdict);
    }

    void emit(std::size_t index, const std::string& stream, Message message) override {
        runner_.ask<void>(Request::emit, index, stream, message);
    }

    void heartbeat() override { runner_.ask<void>(Request::heartbeat); }

    [[nodiscard]] bool stop_requested() const override {
        return runner_.ask<bool>(Request::stop_requested);
    }

  private:
    Channel& runner_;
    const wire::Dispatches dispatches_;

    std::mutex mutex_;
    std::size_t unsettled_;
    std::vector<bool> settled_;
};

class RemoteServices final : public Services {
  public:
    void event(const std::string& code, const Array& values) override {
        runner_.ask<void>(Request::event, code, values);
    }
    void note(Level level, const std::string& message, const Object& fields) override {
        runner_.ask<void>(Request::note, level, message, fields);
    }

    std::int64_t take_lease(const std::string& name, Duration ttl) override {
        return runner_.ask<std::int64_t>(Request::take_lease, name, ttl);
    }
    bool renew_lease(const std::string& name, Duration ttl) override {
        return runner_.ask<bool>(Request::renew_lease, name, ttl);
    }
    void release_lease(const std::string& name) override {
        runner_.ask<void>(Request::release_lease, name);
    }

    void declare_schedule(const ScheduleSpec& spec) override {
        runner_.ask<void>(Request::declare_schedule, spec);
    }
    MessageId run_schedule(const std::string& name) override {
        return runner_.ask<MessageId>(Request::run_schedule, name);
    }
    ScheduleInfo schedule(const std::string& name) override {
        return runner_.ask<ScheduleInfo>(Request::schedule, name);
    }
    std::vector<ScheduleConsumerGroupSummary> schedule_status(const std::string& name) override {
        return runner_.ask<std::vector<ScheduleConsumerGroupSummary>>(Request::schedule_status,
                                                                      name);
    }
    std::vector<ScheduleMessageStatus> schedule_messages(const std::string& name,
                                                         std::int64_t limit) override {
        return runner_.ask<std::vector<ScheduleMessageStatus>>(Request::schedule_messages, name,
                                                               limit);
    }

  private:
    Channel runner_{services_descriptor};
};

}  // namespace weir::host
