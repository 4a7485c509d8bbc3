#include "chaos/harness/runs.hpp"

#include <algorithm>

namespace weir::chaos {

Runs::Runs(const Evidence& evidence) : evidence_(evidence) {
    for (const Note& note : evidence.notes) {
        if (!note.of_run()) {
            continue;
        }
        std::vector<Run>& runs = runs_[{note.group, note.message_id}];
        auto run = std::ranges::find_if(runs, [&](const Run& each) {
            return each.process == note.process && each.started_at == note.started_at;
        });
        if (run == runs.end()) {
            run = runs.insert(std::ranges::upper_bound(runs, note.started_at, {}, &Run::started_at),
                              {.process = note.process,
                               .attempt = note.attempt,
                               .serial = note.serial,
                               .started_at = note.started_at,
                               .damaged = note.damaged});
        }
        run->held_until = note.timely ? note.at : run->held_until;
        run->ended_at = note.kind == Note::Kind::started ? 0 : note.at;
        run->succeeded = note.kind == Note::Kind::succeeded;
    }
}

bool Runs::recorded_success(const Delivery& delivery) const {
    const auto log = rows_of(evidence_.recorded, delivery);
    return !log.empty() && log.back().event == DeliveryEvent::success &&
           std::ranges::any_of(of(delivery), [&](const Run& run) {
               return run.succeeded && run.attempt == log.back().attempt;
           });
}

std::vector<Stored> Runs::ever_in_expiring() const {
    std::vector<Stored> held = evidence_.unexpired;
    std::erase_if(
        held, [&](const Stored& each) { return runs_.contains({GroupName::expiring, each.id}); });
    for (const auto& [delivery, runs] : runs_) {
        if (delivery.first == GroupName::expiring) {
            held.push_back({delivery.second, runs.front().serial});
        }
    }
    std::ranges::sort(held, {}, &Stored::id);
    return held;
}

}  // namespace weir::chaos
