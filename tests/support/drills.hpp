// Shorthand for tests that drive the `probe` handler through one group, "workers" of "jobs".
#pragma once

#include <set>
#include <string>
#include <vector>

#include <weir/client.hpp>

#include "support/deployment.hpp"

namespace weir::test {

// A payload whose `probe` object has these members, such as R"("outcome":"retry")".
[[nodiscard]] std::string probe(const std::string& members);

// The stream and the group, with the group's further lines, applied.
class Drill : public Deployment {
  public:
    Drill(const TestDatabase& database, const std::string& consumer_lines,
          const std::string& more_toml = {});

    [[nodiscard]] const Stream& jobs() const { return jobs_; }
    [[nodiscard]] GroupStatus status() const;

    // Produces in one batch.
    void put(const std::vector<Message>& messages) const;
    void put(const std::string& payload, std::size_t copies = 1) const;

    // Runs `--drain`, which must succeed, and returns its log.
    std::string drain() const;

    // Waits for the handler to be called for a message, for the nth time in all.
    LedgerLine wait_for_start(MessageId id, std::size_t nth = 1) const;

    // A message's delivery log, such as {"1 failure", "2 success"}.
    [[nodiscard]] std::vector<std::string> events(MessageId id) const;

    [[nodiscard]] std::vector<MessageId> ended_ids() const;  // in the ledger's order
    [[nodiscard]] std::set<MessageId> succeeded_ids() const;
    [[nodiscard]] std::vector<MessageId> dead_ids() const;

  private:
    Stream jobs_;
};

// Consumer lines for a lease of 1.6 s, of which a run may take 500 ms.
inline constexpr const char* short_lease = R"(
    poll_interval = "20ms"
    queue_margin = "900ms"
    record_margin = "100ms"
    message.timeout = "500ms"
    message.base_delay = "1ms"
)";

// The whole line, with * for the values of `time`, `session` and the fields named.
[[nodiscard]] std::string masked(const LogLine& line, std::vector<std::string> names = {});

// The ids from 1 to `last`.
[[nodiscard]] std::set<MessageId> ids_up_to(MessageId last);

}  // namespace weir::test
