#include "consumer/batch.hpp"

#include <algorithm>

namespace weir::consumer {

std::size_t Emitted::bytes() const {
    const MessageFields& fields = message.fields;
    std::size_t total = message.payload.size() + fields.key.size() + fields.routing_key.size() +
                        fields.idempotency_key.size();
    for (const auto& [name, value] : fields.headers) {
        total += name.size() + value.size();
    }
    return total;
}

std::size_t Finish::bytes() const {
    std::size_t total = result.error.size();
    for (const Emitted& emitted : emits) {
        total += sizeof emitted + emitted.bytes();
    }
    return total;
}

Batch::Batch(const Lease& claimed, std::shared_ptr<const Policy> claimed_under)
    : policy(std::move(claimed_under)),
      claim(claimed),
      lease_end(claim.requested_at + policy->budget().lease()),
      heads_read_at(claim.requested_at),
      progress_at(claim.requested_at),
      token(claim.token),
      recorded_at(claim.requested_at),
      low_(claim.ids.low),
      high_(claim.ids.high) {}

void Batch::load(backend::Rows rows) {
    rows_ = std::move(rows);
    items_ = std::vector<Item>(rows_.rows.size());
    for (std::size_t i = 0; i < items_.size(); ++i) {
        items_[i].row = &rows_.rows[i];
    }
    unfinished_ = held = items_.size();
}

const Options& Batch::keep(const Options& options) { return options_.emplace_back(options); }

Item* Batch::take() {
    while (may_start_more()) {
        Item* item = next_in_turn();
        if (item == nullptr) {
            break;
        }
        Item::State waiting = Item::State::waiting;
        if (item->state.compare_exchange_strong(waiting, Item::State::running)) {
            return item;
        }
    }
    return nullptr;
}

Item* Batch::next_in_turn() {
    if (out_of_turn_count_ > 0) {
        const std::scoped_lock lock(mutex_);
        if (!out_of_turn_.empty()) {
            Item* item = out_of_turn_.front();
            out_of_turn_.pop_front();
            --out_of_turn_count_;
            return item;
        }
    }
    // Of the cursor and the message ahead, whichever comes to an item last lets it run.
    for (std::size_t index = 0; (index = cursor_++) < items_.size();) {
        Item& item = items_[index];
        if (!keyed || --item.awaited == 0) {
            return &item;
        }
    }
    return nullptr;
}

void Batch::put_back(Item& item) {
    const std::scoped_lock lock(mutex_);
    item.state = Item::State::waiting;
    out_of_turn_.push_back(&item);
    ++out_of_turn_count_;
}

void Batch::finish(Item& item, std::unique_ptr<Finish> finish) {
    if (finish) {
        unrecorded_bytes += finish->bytes();
    }
    item.finish = std::move(finish);
    item.state.store(Item::State::finished, std::memory_order_release);
    if (Item* follower = item.follower) {
        follower->behind_exception |= item.behind_exception || item.left_live();
        if (--follower->awaited == 0) {
            const std::scoped_lock lock(mutex_);
            out_of_turn_.push_back(follower);
            ++out_of_turn_count_;
        }
    }
    --unfinished_;
}

void Batch::finish(Item& item, Result result) {
    finish(item, std::make_unique<Finish>(Finish{.result = std::move(result), .at = steady_now()}));
}

bool Batch::hand_back() {
    bool any = false;
    for (auto item = items_.rbegin(); item != items_.rend(); ++item) {
        Item::State state = Item::State::waiting;
        if (item->state.compare_exchange_strong(state, Item::State::returned)) {
            --unfinished_;
            any = true;
        } else if (state == Item::State::running) {
            break;
        }
    }
    return any;
}

bool Batch::may_start_more() const {
    return !stale && !lost && unrecorded_bytes < 4 * limits::record_bytes_max;
}

bool Batch::has_work() const {
    return phase == Phase::open && may_start_more() && (!cursor_at_end() || out_of_turn_count_ > 0);
}

bool Batch::any_running() const {
    return std::ranges::any_of(items_,
                               [](const Item& item) { return item.state == Item::State::running; });
}

void Batch::set_ids(backend::IdRange ids) {
    low_ = ids.low;
    high_ = ids.high;
}

Time Batch::database_time(Instant instant) const {
    return claim.database_now + between(claim.requested_at, instant);
}

}  // namespace weir::consumer
