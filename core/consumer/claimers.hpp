// The loops that claim work for a consumer. Each returns when the queue stops.
#pragma once

#include "consumer/instance.hpp"

namespace weir::consumer {

// Claims ranges and reads them. Several may run at once: claims take turns, and reads overlap.
void claim_ranges(Instance& instance);

// Claims exceptions in batches, and suspects one by one.
void claim_exceptions(Instance& instance);

}  // namespace weir::consumer
