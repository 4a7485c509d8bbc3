#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>
#include <span>

#include <weir/backend/message_log.hpp>

#include "pool.hpp"

namespace weir::postgres {

// Fetches messages, a partition at a time and by its name: schema/routines/partitions.sql says why.
// Any thread.
class Reader {
  public:
    explicit Reader(Pool& pool) : pool_(pool) {}

    // As MessageLog::read, and as MessageLog::browse.
    backend::Rows read(const Context& context, StreamId stream, backend::IdRange ids,
                       const Filter& filter);
    backend::Rows browse(const Context& context, StreamId stream, const backend::Browse& browse);

    // Those of `ids`, which are ascending, that the log still has.
    backend::Rows read(const Context& context, StreamId stream, std::span<const MessageId> ids);

  private:
    struct Partition {
        std::string table;
        backend::IdRange ids;

        [[nodiscard]] backend::IdRange share_of(backend::IdRange wanted) const {
            return {std::max(wanted.low, ids.low), std::min(wanted.high, ids.high)};
        }
        bool operator==(const Partition&) const = default;
    };
    using ReadOne = std::function<backend::Rows(const Partition&, std::size_t room)>;

    // Starts again if a partition is dropped meanwhile.
    backend::Rows gather(const Context& context, StreamId stream, const backend::Browse& wanted,
                         const ReadOne& read_one);
    static backend::Rows read_each(std::vector<Partition> partitions, const backend::Browse& wanted,
                                   const ReadOne& read_one);

    // The partition that was last looked up, if it holds all of `ids`.
    std::vector<Partition> recall(StreamId stream, backend::IdRange ids);
    std::vector<Partition> look_up(const Context& context, StreamId stream, backend::IdRange ids);

    Pool& pool_;
    std::mutex mutex_;
    std::map<StreamId, Partition> last_;
};

}  // namespace weir::postgres
