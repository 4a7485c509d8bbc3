#include "pages/metrics_page.hpp"

#include <weir/metrics.hpp>

#include "model/near_miss.hpp"
#include "pages/markdown.hpp"

namespace weir::runner {
namespace {

std::string table_of(MetricScope scope) {
    std::string table = table_heading({"Metric", "Type", "Labels", "Meaning"});
    for (const Metric& metric : declared_metrics()) {
        if (metric.scope == scope) {
            table += table_row({"`" + metric.name + "`", std::string(to_string(metric.type)),
                                join(metric.labels, ", "), metric.help});
        }
    }
    return table;
}

}  // namespace

std::string metrics_page() {
    return page_heading("Metrics") +
           "\nA runner serves these at `/metrics`. [Monitoring](monitoring.md) shows how to scrape "
           "them.\n\n## From the database\n\nEvery runner reports the same values, so combine them "
           "with `max`. They are absent while\n`weir_database_up` is 0.\n" +
           table_of(MetricScope::database) +
           "\n## From this runner\n\nCombine these with `sum`. A consumer's counters start again "
           "when it does.\n" +
           table_of(MetricScope::runner);
}

}  // namespace weir::runner
