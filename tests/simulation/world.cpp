#include "simulation/world.hpp"

namespace weir::test::simulation {

World::World(std::uint64_t seed, const Options& its_options) : options(its_options), dice(seed) {
    database.database().create_tables({});
    stream = database.streams()
                 .declare({}, {.name = "jobs", .delivery_log_mode = DeliveryLogMode::all})
                 .after.id;
    emits_stream = database.streams().declare({}, {.name = "emits"}).after.id;
    for (const GroupSpec& spec : scenario.groups) {
        groups.push_back(database.groups().declare({}, stream, spec).after.id);
    }
    if (options.wrap_claims) {
        database.wrapped = options.wrap_claims(database);
    }
}

void World::after(Duration wait, std::function<void()> event) {
    events_.emplace(now_ + wait, std::move(event));
}

void World::advance() {
    if (events_.empty()) {
        throw BrokenPromise("liveness", "nothing is left to happen");
    }
    const auto event = events_.extract(events_.begin());
    events_at_this_instant_ = event.key() == now_ ? events_at_this_instant_ + 1 : 0;
    if (events_at_this_instant_ > 10'000) {
        throw BrokenPromise("liveness", "an engine keeps asking for a step at once");
    }
    now_ = event.key();
    event.mapped()();
}

bool World::strikes(int percent, std::string_view fault) {
    if (faults_have_ended || !dice.percent(percent)) {
        return false;
    }
    ++counts[fault];
    trace("fault: {}", fault);
    return true;
}

}  // namespace weir::test::simulation
