#pragma once

#include <vector>

#include <weir/runtime.hpp>

#include "consumer/batch.hpp"
#include "model/message/row_batch.hpp"

namespace weir::consumer {

// One write for a batch: all that has finished or been handed back since the last. Workers may
// carry on while it is made and sent. It points into the batch, and is the recorder's alone.
class Record {
  public:
    Record(Batch& batch, GroupId group, bool extend, Instant now);

    // The same Record may be sent again after an error.
    [[nodiscard]] backend::Recorded send(const Context& context, backend::Claims& claims) const;

    // Makes it no longer a renewal.
    void leave_lease_end() { results_.extend.reset(); }

    // Brings the batch up to date with a write that was applied.
    void commit(Instant sent_at);

    [[nodiscard]] bool ends_lease() const { return kept_.empty(); }
    [[nodiscard]] bool partial() const { return partial_; }  // more is ready, and did not fit
    [[nodiscard]] bool hands_back() const { return !returned_.empty(); }
    [[nodiscard]] const ConsumerCounts& counts() const { return counts_; }
    [[nodiscard]] const std::vector<const Item*>& dead() const { return dead_; }

    // How long until the first row that it leaves may run.
    [[nodiscard]] std::optional<Duration> first_due() const { return first_due_; }

  private:
    void leave_what_does_not_fit();
    void add_finished(const Item& item, Instant now);
    void add_row(const Item& item, const Result& result, Duration delay, Instant now);

    Batch& batch_;
    backend::Results results_;
    std::vector<MessageId> kept_;
    std::vector<MessageId> returned_;
    std::vector<MessageId> done_;
    std::vector<backend::Unfinished> unfinished_;
    std::vector<backend::Delivery> deliveries_;
    std::vector<backend::Emit> emits_;
    RowBatch emitted_rows_;

    std::vector<Item*> recorded_;
    std::vector<const Item*> dead_;
    bool partial_ = false;
    ConsumerCounts counts_;
    std::optional<Duration> first_due_;
};

}  // namespace weir::consumer
