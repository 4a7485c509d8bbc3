#include "upkeep/chore.hpp"

namespace weir {
namespace {

const Code& chore_failed = declare_code({
    .id = "SQL0290",
    .level = Level::warn,
    .message = "a background task failed -- it will be tried again",
    .fields = {"task", "error"},
    .meaning = "One pass of `presence`, `outbox`, `retention`, `upkeep` or `drain` failed. Nothing "
               "is lost: outbox rows wait, and expired messages stay, until a pass succeeds.",
    .fix = "Act on `error`.",
    .procedure = "Messages are not being claimed",
});

}  // namespace

bool attempt_chore(const Context& context, const Logger& logger, std::string_view task,
                   const std::function<void()>& pass) {
    try {
        pass();
        return true;
    } catch (...) {
        if (!context.ended()) {
            logger.event(chore_failed, {task, current_error().to_value()});
        }
        return false;
    }
}

}  // namespace weir
