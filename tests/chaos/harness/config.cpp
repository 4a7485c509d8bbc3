#include "chaos/harness/config.hpp"

#include <fmt/core.h>

#include "chaos/script.hpp"
#include "support/deployment.hpp"
#include "support/paths.hpp"

namespace weir::chaos {
namespace {

// Pauses cause timeouts, and kills charge suspects. Retries are so many that neither kills a job.
std::string consumer_toml(const char* stream, const char* group, const char* more) {
    constexpr std::chrono::milliseconds timeout{300};
    constexpr std::chrono::milliseconds grace{100};
    return fmt::format(R"([[consumer]]
stream = "{}"
group = "{}"
handler = {}
poll_interval = "50ms"
batch_limit = 200
max_range_reclaims = 2
message.max_retries = 1000
message.base_delay = "10ms"
message.max_delay = "100ms"
message.timeout = "{}"
timeout_grace = "{}"
record_margin = "{}"
queue_margin = "{}"
{}
)",
                       stream, group, to_json(test::build_path("tests/chaos/chaos_handler.so")),
                       format_duration(timeout), format_duration(grace),
                       format_duration(record_margin),
                       format_duration(lease_length - timeout - grace - record_margin), more);
}

}  // namespace

std::string workload_toml() {
    std::string toml = "[log]\nsuppress_window = '0s'\n[upkeep]\ninterval = '1s'\n";
    for (const char* stream : {"jobs", "echoes", "ticks"}) {
        toml += test::stream_toml(stream, "delivery_log_mode = 'all'\npartition_size = 500");
    }
    toml += consumer_toml("jobs", "all", "parallelism = 3");
    toml += consumer_toml("jobs", "ordered",
                          "parallelism = 3\nbindings = ['keyed']\nmessage.concurrency = 'ordered'");
    toml += consumer_toml("jobs", "exclusive",
                          "parallelism = 2\nbindings = ['keyed']\nisolation = 'process'\n"
                          "message.concurrency = 'exclusive'");
    toml += consumer_toml("echoes", "echoes", "");
    toml += consumer_toml("ticks", "ticks", "");
    for (const char* name : schedule_names) {
        toml += fmt::format(
            "[[schedule]]\nname = '{}'\nstream = 'ticks'\ncron = '@every 1s'\ncatch_up = 'all'\n"
            "payload = '{}'\n",
            name, payload_of(0));
    }
    return toml;
}

}  // namespace weir::chaos
