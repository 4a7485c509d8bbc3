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

struct Run {
    std::int32_t process = 0;
    std::int32_t attempt = 0;
    Stamp started_at = 0;
    Stamp held_until = 0;  // its last timely note, or 0
    Stamp ended_at = 0;    // or 0
    bool succeeded = false;

    [[nodiscard]] bool timely() const { return held_until != 0; }
};

std::string describe(const Delivery& delivery) {
    return fmt::format("message {} in group {}", delivery.second, name_of(delivery.first));
}

std::string describe(const Delivery& delivery, const Run& run) {
    return fmt::format("attempt {} of {} (process {}, {})", run.attempt, describe(delivery),
                       run.process, format_time(Time(Duration(run.started_at))));
}

std::string describe(std::span<const Run> runs) {
    std::string text;
    for (const Run& run : runs) {
        text += fmt::format(" [attempt {} in process {} at {}: {}, {}]", run.attempt, run.process,
                            format_time(Time(Duration(run.started_at))),
                            run.timely() ? "timely" : "late",
                            run.succeeded ? "succeeded" : "no success");
    }
    return text;
}

class RunsJudge {
  public:
    RunsJudge(const Evidence& evidence, Verdict& verdict)
        : evidence_(evidence), verdict_(verdict) {}

    void run() {
        gather_runs();
        std::map<std::string, std::vector<Stored>> by_key;
        for (const Stored& job : evidence_.jobs) {
            outcome({GroupName::all, job.id}, job.serial, must_die(job.serial));
            if (const std::string key = key_of(job.serial); !key.empty()) {
                outcome({GroupName::ordered, job.id}, job.serial, must_die(job.serial));
                outcome({GroupName::exclusive, job.id}, job.serial, must_die(job.serial));
                by_key[key].push_back(job);
            }
        }
        for (const Stored& echo : evidence_.echoes) {
            outcome({GroupName::echoes, echo.id}, echo.serial, false);
        }
        for (const auto& [delivery, serials] : delivered_) {
            if (delivery.first != GroupName::ticks) {
                verdict_.breach("a group gets only its stored messages, intact",
                                describe(delivery));
            }
        }
        for (const auto& [delivery, runs] : runs_) {
            records(delivery, runs);
            repeats(delivery, runs);
        }
        for (const auto& [key, jobs] : by_key) {
            order(jobs);
            exclusion(GroupName::ordered, jobs);
            exclusion(GroupName::exclusive, jobs);
        }
        verdict_.figures["dead letters"] = std::ssize(evidence_.dead);
    }

  private:
    void gather_runs() {
        std::int64_t started = 0;
        for (const Note& note : evidence_.notes) {
            if (note.kind < Note::Kind::started) {
                continue;
            }
            const Delivery delivery{note.group, note.message_id};
            std::vector<Run>& runs = runs_[delivery];
            auto run = std::ranges::find_if(runs, [&](const Run& each) {
                return each.process == note.process && each.started_at == note.started_at;
            });
            if (run == runs.end()) {
                ++started;
                delivered_[delivery].push_back(note.damaged ? -1 : note.serial);
                run = runs.insert(
                    std::ranges::upper_bound(runs, note.started_at, {}, &Run::started_at),
                    {note.process, note.attempt, note.started_at});
            }
            run->held_until = note.timely ? note.at : run->held_until;
            run->ended_at = note.kind == Note::Kind::started ? 0 : note.at;
            run->succeeded = note.kind == Note::Kind::succeeded;
        }
        verdict_.figures["handler runs"] = started;
    }

    template <typename Row>
    static std::span<const Row> rows_of(const std::map<Delivery, std::vector<Row>>& all,
                                        const Delivery& delivery) {
        const auto found = all.find(delivery);
        return found == all.end() ? std::span<const Row>() : found->second;
    }

    // For a message that the group should get.
    void outcome(const Delivery& delivery, Serial serial, bool dies) {
        if (std::ranges::all_of(rows_of(delivered_, delivery),
                                [&](Serial seen) { return seen == serial; })) {
            delivered_.erase(delivery);
        }
        if (dies != evidence_.dead.contains(delivery)) {
            verdict_.breach("just those scripted to fail are dead", describe(delivery));
        }
        const auto log = rows_of(evidence_.recorded, delivery);
        const bool succeeded = !log.empty() && log.back().event == DeliveryEvent::success &&
                               std::ranges::any_of(rows_of(runs_, delivery), [&](const Run& run) {
                                   return run.succeeded && run.attempt == log.back().attempt;
                               });
        if (!dies && !succeeded) {
            verdict_.breach("every other message succeeds", describe(delivery));
        }
    }

    void records(const Delivery& delivery, std::span<const Run> runs) {
        const auto log = rows_of(evidence_.recorded, delivery);
        for (int i = 0; i < std::ssize(log); ++i) {
            if (log[i].attempt != i + 1 || (i > 0 && log[i - 1].event == DeliveryEvent::success)) {
                verdict_.breach("each attempt is recorded once",
                                fmt::format("row {} of {} is attempt {}", i + 1, describe(delivery),
                                            log[i].attempt));
                return;
            }
        }
        for (const Run& run : runs) {
            if (run.timely() && run.attempt <= std::ssize(log) &&
                run.started_at > log[run.attempt - 1].at + view_precision) {
                verdict_.breach("a recorded attempt never runs again", describe(delivery, run));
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
                if (earlier.timely() && later->timely() && !lost(delivery, earlier, *later)) {
                    verdict_.breach(
                        "an attempt runs twice only if its lease was lost",
                        describe(delivery, earlier) + ", then " + describe(delivery, *later));
                }
            }
            verdict_.figures["runs repeated after a lost lease"] += repeat ? 1 : 0;
        }
    }

    // Its runner must have been killed or have logged the loss, and the lease must have had time to
    // run out.
    [[nodiscard]] bool lost(const Delivery& delivery, const Run& earlier, const Run& later) const {
        const ProcessEnd& end = evidence_.ends.at(earlier.process);
        const bool expired =
            later.started_at > earlier.held_until + Duration(record_margin).count();
        return (expired && end.killed) || std::ranges::any_of(end.losses, [&](const Loss& loss) {
                   return loss.group == delivery.first && loss.low < delivery.second &&
                          delivery.second <= loss.high && (expired || loss.handed_back);
               });
    }

    // A lost lease repeats a stretch of a key, as in 1 2 3 2 3. So a message starts only after the
    // one before it has concluded, and that one never starts after the last run of this.
    void order(std::span<const Stored> jobs) {
        for (std::size_t i = 1; i < jobs.size(); ++i) {
            const Delivery delivery{GroupName::ordered, jobs[i].id};
            const auto runs = rows_of(runs_, delivery);
            const auto ahead = rows_of(runs_, {GroupName::ordered, jobs[i - 1].id});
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
                                fmt::format("{}, with the runs{}, passed {}, with the runs{}",
                                            describe(delivery), describe(runs), jobs[i - 1].id,
                                            describe(ahead)));
            }
        }
    }

    void exclusion(GroupName group, std::span<const Stored> jobs) {
        std::multimap<Stamp, std::pair<MessageId, const Run*>> by_start;
        for (const Stored& job : jobs) {
            for (const Run& run : rows_of(runs_, {group, job.id})) {
                if (run.timely()) {
                    by_start.emplace(run.started_at, std::pair(job.id, &run));
                }
            }
        }
        Stamp busy_until = 0;
        for (const auto& [started_at, entry] : by_start) {
            const auto& [id, run] = entry;
            if (started_at < busy_until) {
                verdict_.breach("a key has one run at a time", describe({group, id}, *run));
            }
            busy_until = std::max(busy_until, run->held_until);
        }
    }

    const Evidence& evidence_;
    Verdict& verdict_;
    std::map<Delivery, std::vector<Run>> runs_;          // by their start
    std::map<Delivery, std::vector<Serial>> delivered_;  // until found to be as it should
};

}  // namespace

void judge_runs(const Evidence& evidence, Verdict& verdict) { RunsJudge(evidence, verdict).run(); }

}  // namespace weir::chaos
