#include <weir/metrics.hpp>

#include "cli/invocation.hpp"
#include "commands/families.hpp"
#include "views.hpp"

namespace weir::runner {
namespace {

void list_metrics(Invocation& invocation) {
    invocation.output().table(views(declared_metrics()), {"name", "type", "labels", "help"});
}

void list_alerts(Invocation& invocation) {
    invocation.output().table(views(firing_alerts(invocation.context(), invocation.client())),
                              alert_columns());
}

}  // namespace

Commands monitoring_commands() {
    return {
        {.name = "metric list",
         .summary = "List the metrics that /metrics serves.",
         .details = "It needs no config.",
         .example = "metric list",
         .run = list_metrics},
        {.name = "alert list",
         .summary = "List the alerts that have started and not resolved.",
         .details = "Runners start and resolve them, so the list stands still while none is up. "
                    "Their history is the stream `__system.alerts`.",
         .example = "alert list",
         .run = list_alerts},
    };
}

}  // namespace weir::runner
