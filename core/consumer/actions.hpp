// What an engine says to do next.
#pragma once

#include <vector>

#include "consumer/requests.hpp"
#include "consumer/span.hpp"

namespace weir::consumer {

// A worker is one instance of the handler, on one thread. The engine numbers them.
enum class WorkerId : std::uint64_t {};

// A worker takes its orders in turn, but for `kill`.
struct WorkerOrder {
    enum class Kind : std::uint8_t {
        start,           // create its handler, on a thread that idle workers may share
        start_unshared,  // the same, on a thread of its own
        run,             // call the handler until the span is over
        kill,            // end the present call by force, where that is possible
        stop,            // destroy its handler, if it has one
    };

    Kind kind = Kind::start;
    WorkerId worker{};
    SpanPtr span{};
};

struct Actions {
    std::vector<WorkerOrder> orders{};
    std::vector<Request> requests{};
    bool cancel_requests = false;      // those under way, and all later ones
    Instant step_at = Instant::max();  // if nothing has happened by then
};

}  // namespace weir::consumer
