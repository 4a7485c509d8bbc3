#pragma once

#include <memory>

#include "consumer/instance.hpp"

namespace weir::consumer {

// Runs a consumer's workers and acts as their watchdog: it abandons a call that outlasts its
// timeout and grace, and replaces that worker. After the queue stops, it waits for running calls
// until shutdown_timeout. When it returns, no worker holds a message.
void run_crew(const std::shared_ptr<Instance>& instance);

}  // namespace weir::consumer
