#pragma once

#include <functional>
#include <string_view>

#include <weir/context.hpp>
#include <weir/log.hpp>

namespace weir {

// Runs one pass of background work. A failure is logged, unless the context has ended, and the next
// pass tries again. Returns whether it succeeded.
bool attempt_task(const Context& context, const Logger& logger, std::string_view task,
                  const std::function<void()>& pass);

void report_failed_task(const Logger& logger, std::string_view task, const Error& error);

}  // namespace weir
