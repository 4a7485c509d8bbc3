#include "consumer/crew.hpp"

#include <algorithm>
#include <list>
#include <system_error>
#include <thread>

#include "consumer/codes.hpp"
#include "consumer/worker.hpp"

namespace weir::consumer {
namespace {

using namespace std::chrono_literals;

// How late a deadline can be noticed. The watchdog ticks only while there is work.
constexpr Duration watch_tick = 10ms;

// How long workers with no call get to destroy their handlers, once shutdown_timeout has passed.
constexpr Duration destroy_patience = 200ms;

class Crew {
  public:
    explicit Crew(std::shared_ptr<Instance> instance) : instance_(std::move(instance)) {}

    void run() {
        do {
            watch([now = steady_now()](Worker& worker) { return worker.abandon_if_overdue(now); });
            fill_places();
            std::this_thread::sleep_for(watch_tick);
        } while (short_handed() ? !instance_->queue.stopping() : instance_->queue.await_activity());
        shut_down();
    }

  private:
    struct Member {
        std::shared_ptr<Worker> worker;
        std::thread thread;
    };

    [[nodiscard]] bool short_handed() const {
        return std::cmp_less(members_.size(), instance_->tuning.parallelism);
    }

    // Lets go of the workers that have ended, and of those that `abandon` gives up on.
    template <typename Abandon>
    void watch(Abandon abandon) {
        std::erase_if(members_, [&](Member& member) {
            if (member.worker->ended()) {
                member.thread.join();
            } else if (abandon(*member.worker)) {
                member.thread.detach();
                abandoned_.push_back(member.worker);
            }
            return !member.thread.joinable();
        });
        std::erase_if(abandoned_, [](const auto& worker) { return worker->ended(); });
    }

    void fill_places() {
        const bool too_many = abandoned_.size() >= limits::abandoned_calls_max;
        if (std::exchange(paused_, too_many) != too_many) {
            instance_->queue.pause_claims(too_many);
            if (too_many) {
                instance_->site.logger.event(
                    codes::too_many_abandoned,
                    {instance_->group.name, instance_->group.stream_id, abandoned_.size()});
            }
        }
        try {
            while (!too_many && short_handed() && !instance_->queue.stopping()) {
                auto worker = std::make_shared<Worker>(instance_);
                members_.push_back({worker, std::thread([worker] { worker->run(); })});
            }
        } catch (const std::system_error&) {
            instance_->site.logger.failure(current_error());
        }
    }

    void shut_down() {
        const LeaseBudget budget = instance_->policy()->budget();
        const Instant deadline =
            steady_now() + instance_->tuning.shutdown_timeout.value_or(
                               budget.timeout_max + budget.timeout_grace + budget.record_margin);
        for (Instant now = steady_now(); !members_.empty() && now < deadline + destroy_patience;
             now = steady_now()) {
            watch([&](Worker& worker) {
                return now < deadline ? worker.abandon_if_overdue(now)
                                      : worker.abandon_for_shutdown();
            });
            std::this_thread::sleep_for(1ms);
        }
        // These are stuck in the handler's create or destroy.
        for (Member& member : members_) {
            member.thread.detach();
        }
    }

    const std::shared_ptr<Instance> instance_;
    std::list<Member> members_;
    std::vector<std::shared_ptr<Worker>> abandoned_;  // whose calls still run
    bool paused_ = false;
};

}  // namespace

void run_crew(const std::shared_ptr<Instance>& instance) { Crew(instance).run(); }

}  // namespace weir::consumer
