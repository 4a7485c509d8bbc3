// What the groups did with the log. A run that a pause has made late may happen at any time, so the
// rules of leases and keys bind only the timely ones.
#include <algorithm>
#include <span>

#include <fmt/core.h>

#include "chaos/harness/config.hpp"
#include "chaos/harness/verdict.hpp"

namespace weir::chaos {
namespace {

// SQLite's views round a time to this.
constexpr Stamp view_precision = 1'000;

std::string describe_run(const Delivery& delivery, const Run& run) {
    return fmt::format("attempt {} of {} (process {}, {})", run.attempt, describe(delivery),
                       run.process, format_time(Time(Duration(run.started_at))));
}

class RunsJudge {
  public:
    RunsJudge(const Evidence& evidence, const Runs& runs, Verdict& verdict)
        : evidence_(evidence), runs_(runs), verdict_(verdict) {}

    void run() {
        std::map<std::string, std::vector<Stored>> by_key;
        for (const Stored& job : evidence_.jobs) {
            outcome(GroupName::all, job, must_die(job.serial));
            if (const std::string key = key_of(job.serial); !key.empty()) {
                outcome(GroupName::ordered, job, must_die(job.serial));
                outcome(GroupName::exclusive, job, must_die(job.serial));
                by_key[key].push_back(job);
            }
        }
        for (const Stored& echo : evidence_.echoes) {
            outcome(GroupName::echoes, echo, false);
        }
        for (const auto& [group, messages] : evidence_.controlled) {
            controlled(group, messages);
        }
        // judge_streams() says which of these must run.
        for (const Stored& message : runs_.ever_in_expiring()) {
            serials_[{GroupName::expiring, message.id}] = message.serial;
        }
        for (const Compacted& each : evidence_.compacted) {
            serials_[{GroupName::compacted, each.message.id}] = each.message.serial;
        }
        for (const Stored& message : evidence_.routed) {
            serials_[{GroupName::routed, message.id}] = message.serial;
        }
        // judge_flows() says the same of these.
        for (const auto& [delivery, job] : evidence_.flow_jobs) {
            serials_[delivery] = job.serial;
        }
        for (const auto& [delivery, runs] : runs_.all()) {
            verdict_.figures["handler runs"] += std::ssize(runs);
            contents(delivery, runs);
            records(delivery, runs);
            repeats(delivery, runs);
        }
        for (const auto& [key, jobs] : by_key) {
            order(GroupName::ordered, jobs);
            exclusion(GroupName::ordered, jobs);
            exclusion(GroupName::exclusive, jobs);
        }
        verdict_.figures["dead letters"] = std::ssize(evidence_.dead);
    }

  private:
    // Flow control changes when a message runs, and never whether it does.
    void controlled(GroupName group, std::span<const Stored> messages) {
        std::map<std::string, std::vector<Stored>> by_key;
        for (const Stored& message : messages) {
            outcome(group, message, must_die(message.serial));
            if (const std::string key = key_of(message.serial);
                is_fed_ordered_keys(group) && !key.empty()) {
                by_key[key].push_back(message);
            }
        }
        for (const auto& [key, of_key] : by_key) {
            order(group, of_key);
            exclusion(group, of_key);
        }
    }

    // For a message that the group should get.
    void outcome(GroupName group, const Stored& message, bool dies) {
        const Delivery delivery{group, message.id};
        serials_[delivery] = message.serial;
        if (dies != evidence_.dead.contains(delivery)) {
            verdict_.breach("just those scripted to fail are dead", describe(delivery), {delivery});
        }
        if (!dies && !runs_.recorded_success(delivery)) {
            verdict_.breach("every other message succeeds", describe(delivery), {delivery});
        }
    }

    void contents(const Delivery& delivery, std::span<const Run> runs) {
        const auto stored = serials_.find(delivery);
        const auto intact = [&](const Run& run) {
            return stored != serials_.end() && run.serial == stored->second && !run.damaged;
        };
        if (delivery.first != GroupName::ticks && !std::ranges::all_of(runs, intact)) {
            verdict_.breach("a group gets only its stored messages, intact", describe(delivery),
                            {delivery});
        }
    }

    void records(const Delivery& delivery, std::span<const Run> runs) {
        const auto log = rows_of(evidence_.recorded, delivery);
        for (int i = 0; i < std::ssize(log); ++i) {
            if (log[i].attempt != i + 1 || (i > 0 && log[i - 1].event == DeliveryEvent::success)) {
                verdict_.breach("each attempt is recorded once",
                                fmt::format("row {} of {} is attempt {}", i + 1, describe(delivery),
                                            log[i].attempt),
                                {delivery});
                return;
            }
        }
        for (const Run& run : runs) {
            if (run.timely() && run.attempt <= std::ssize(log) &&
                run.started_at > log[run.attempt - 1].at + view_precision) {
                verdict_.breach("a recorded attempt never runs again", describe_run(delivery, run),
                                {delivery});
            }
        }
    }

    void repeats(const Delivery& delivery, std::span<const Run> runs) {
        for (auto later = runs.begin(); later != runs.end(); ++later) {
            bool repeat = false;
            for (const Run& earlier : std::span(runs.begin(), later)) {
                if (earlier.attempt != later->attempt) {
                    continue;
                }
                repeat = true;
                if (earlier.timely() && later->timely() && !lost(delivery, earlier, *later) &&
                    !crashed_in_stop(delivery, earlier, *later)) {
                    verdict_.breach("an attempt runs twice only if its lease was lost",
                                    describe_run(delivery, earlier) + ", then " +
                                        describe_run(delivery, *later),
                                    {delivery});
                }
            }
            verdict_.figures["runs repeated after a lost lease"] += repeat ? 1 : 0;
        }
    }

    // Its runner must have been killed or have logged the loss, and the lease must have had time to
    // run out. A worker can't tell when it has lost one, but its two runs must not overlap.
    [[nodiscard]] bool lost(const Delivery& delivery, const Run& earlier, const Run& later) const {
        if (is_pulled(delivery.first)) {
            return later.started_at > earlier.held_until;
        }
        const ProcessEnd& end = evidence_.ends.at(earlier.process);
        const bool expired =
            later.started_at > earlier.held_until + Duration(record_margin).count();
        return (expired && end.killed) || std::ranges::any_of(end.losses, [&](const Loss& loss) {
                   return loss.group == delivery.first && loss.low < delivery.second &&
                          delivery.second <= loss.high && (expired || loss.handed_back);
               });
    }

    // A worker process that is killed as its runner stops costs its message no attempt.
    [[nodiscard]] bool crashed_in_stop(const Delivery& delivery, const Run& earlier,
                                       const Run& later) const {
        if (delivery.first != GroupName::exclusive || fate_of(earlier.serial) != Fate::crashing ||
            earlier.ended_at != 0) {
            return false;
        }
        const std::optional<Stamp> stop = evidence_.ends.at(earlier.process).asked_to_stop_at;
        return stop && *stop < later.started_at;
    }

    // A lost lease repeats a stretch of a key, as in 1 2 3 2 3. So a message starts only after the
    // one before it has concluded, and that one never starts after the last run of this.
    void order(GroupName group, std::span<const Stored> jobs) {
        for (std::size_t i = 1; i < jobs.size(); ++i) {
            const Delivery delivery{group, jobs[i].id};
            const auto runs = runs_.of(delivery);
            const auto ahead = runs_.of({group, jobs[i - 1].id});
            const auto first = std::ranges::find_if(runs, &Run::timely);
            if (first == runs.end()) {
                continue;
            }
            const auto concluded = [&](const Run& run) {
                return run.ended_at != 0 && run.ended_at <= first->started_at &&
                       (run.succeeded || must_die(jobs[i - 1].serial));
            };
            const auto overtaken = [&](const Run& run) {
                return run.timely() && run.started_at > runs.back().started_at;
            };
            if (std::ranges::none_of(ahead, concluded) || std::ranges::any_of(ahead, overtaken)) {
                verdict_.breach("an ordered key keeps its order",
                                fmt::format("{} passed {}", describe(delivery), jobs[i - 1].id),
                                {delivery, {group, jobs[i - 1].id}});
            }
        }
    }

    void exclusion(GroupName group, std::span<const Stored> jobs) {
        std::multimap<Stamp, std::pair<MessageId, const Run*>> by_start;
        for (const Stored& job : jobs) {
            for (const Run& run : runs_.of({group, job.id})) {
                if (run.timely()) {
                    by_start.emplace(run.started_at, std::pair(job.id, &run));
                }
            }
        }
        Stamp busy_until = 0;
        MessageId holder = 0;
        for (const auto& [started_at, entry] : by_start) {
            const auto& [id, run] = entry;
            if (started_at < busy_until) {
                verdict_.breach("a key has one run at a time", describe_run({group, id}, *run),
                                {{group, holder}, {group, id}});
            }
            holder = run->held_until > busy_until ? id : holder;
            busy_until = std::max(busy_until, run->held_until);
        }
    }

    const Evidence& evidence_;
    const Runs& runs_;
    Verdict& verdict_;
    std::map<Delivery, Serial> serials_;  // of each message that a group may get
};

}  // namespace

void judge_runs(const Evidence& evidence, const Runs& runs, Verdict& verdict) {
    RunsJudge(evidence, runs, verdict).run();
}

}  // namespace weir::chaos
