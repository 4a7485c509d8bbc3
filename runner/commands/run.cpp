#include <thread>

#include <weir/runtime.hpp>

#include "cli/invocation.hpp"
#include "cli/signals.hpp"
#include "codes.hpp"
#include "commands/families.hpp"
#include "http/service.hpp"

namespace weir::runner {
namespace {

void reload(Runtime& runtime, const std::string& file, const Logger& logger) {
    try {
        runtime.reload(load_config(file));
    } catch (...) {
        // Each SIGHUP gets its own answer, however soon it follows the last.
        logger.new_instance().new_operation().event(codes::reload_refused,
                                                    {current_error().to_value()});
    }
}

void run(Invocation& invocation) {
    Signals signals(Signals::Role::service);
    const Config& config = invocation.config(ConfigScope::everything);
    const RunMode mode = invocation.has("drain") ? RunMode::drain : RunMode::serve;
    Runtime runtime(config, invocation.logger(), mode);
    // A drain may run beside a service with the same config, whose port it must leave alone.
    std::optional<http::Service> service;
    if (config.http && mode == RunMode::serve) {
        service.emplace(*config.http, runtime, invocation.logger());
    }
    const std::jthread reloader([&](const std::stop_token& ending) {
        while (signals.wait_for_hangup(ending)) {
            reload(runtime, config.file, invocation.logger());
        }
    });
    runtime.run(signals.stop());
}

}  // namespace

Commands run_commands() {
    return {{
        .name = "run",
        .summary = "Apply the config and run it. This is the default.",
        .details = "SIGTERM or SIGINT lets running handlers finish, hands the rest back, and exits "
                   "0. A second signal exits at once. SIGHUP reloads the config, and keeps the old "
                   "one if the new one is not valid.",
        .flags = {{"drain", "",
                   "Fire no schedules, and exit once the groups have nothing unclaimed, leased, "
                   "deferred, awaiting a retry or in the outbox. It doesn't wait for a paused "
                   "group or a future `deliver_at`."}},
        .example = "--config weir.toml --drain",
        .run = run,
    }};
}

}  // namespace weir::runner
