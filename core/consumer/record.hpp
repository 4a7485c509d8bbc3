#pragma once

#include <vector>

#include <weir/consumer_stats.hpp>

#include "consumer/batch.hpp"
#include "model/message/row_batch.hpp"

namespace weir::consumer {

// One write for a batch: what has finished or been handed back since the last, up to
// limits::record_bytes_max. It takes over those messages' results, and points into the batch's
// rows.
class Record {
  public:
    Record(Batch& batch, GroupId group, backend::Token next_token, Instant now);

    // Any thread, and again after an error. `extend` makes it a renewal too.
    [[nodiscard]] backend::Recorded send(const Context& context, backend::Claims& claims,
                                         std::optional<Duration> extend) const;

    // Brings the batch up to date with a write that was applied.
    void commit(Batch& batch) const;

    [[nodiscard]] bool ends_lease() const { return kept_.empty(); }
    [[nodiscard]] bool hands_back() const { return !returned_.empty(); }
    [[nodiscard]] const ConsumerCounts& counts() const { return counts_; }

    struct Death {
        MessageId id = 0;
        const Result* result = nullptr;
    };
    [[nodiscard]] const std::vector<Death>& dead() const { return dead_; }

    // How long until the first row that it leaves may run.
    [[nodiscard]] std::optional<Duration> first_due() const { return first_due_; }

    // Kept up by the engine, over the tries of this record.
    Instant sent_at;  // of the first try that may have been applied
    bool reply_lost = false;

  private:
    void choose(Batch& batch);
    void add_finished(const Batch& batch, Item& item, Instant now);
    void add_row(const Item& item, const Result& result, Duration delay);

    Kind kind_;
    std::size_t held_;
    backend::Results results_;
    std::vector<Item*> recorded_;
    std::vector<std::unique_ptr<Finish>> finishes_;
    std::size_t bytes_ = 0;
    bool all_fit_ = true;

    std::vector<MessageId> kept_;
    std::vector<MessageId> returned_;
    std::vector<MessageId> done_;
    std::vector<backend::Unfinished> unfinished_;
    std::vector<backend::Delivery> deliveries_;
    std::vector<backend::Emit> emits_;
    RowBatch emitted_rows_;

    std::vector<Death> dead_;
    ConsumerCounts counts_;
    std::optional<Duration> first_due_;
};

}  // namespace weir::consumer
