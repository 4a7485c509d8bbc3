#pragma once

#include "consumer/instance.hpp"

namespace weir::consumer {

// Makes every write under a consumer's leases: it records results, renews, hands back, and reserves
// keys. Being one thread, it makes them in order. Returns once the queue is closed and empty.
void run_recorder(Instance& instance);

}  // namespace weir::consumer
