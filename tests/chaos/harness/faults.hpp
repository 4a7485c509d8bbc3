// The faults, and the loop that deals them.
#pragma once

#include <map>
#include <string>

#include "chaos/harness/cluster.hpp"

namespace weir::chaos {

// Deals faults from a shuffled deck, some of them overlapping, until `length` has passed and each
// kind has struck. Then lets them all heal. The seed fixes the faults and their targets, and the
// machine decides what each one interrupts. If the cluster is of release 1, the first faults
// come with its upgrade. Returns how many of each kind it dealt.
std::map<std::string, std::int64_t> deal_faults(Cluster& cluster, std::uint64_t seed,
                                                Duration length);

}  // namespace weir::chaos
