#include "client/scheduler/codes.hpp"

namespace weir::codes {

const Code& schedule_unlogged = declare_code({
    .id = "SQL0058",
    .level = Level::warn,
    .message = "the schedule's stream keeps no delivery log -- its outcomes are not recorded",
    .fields = {"schedule", "stream"},
    .meaning = "A schedule is declared on, or read from, a stream whose delivery_log_mode is off. "
               "Its messages are handled, but show as pending or superseded.",
    .fix = "Set the stream's delivery_log_mode to \"failures\", which also logs the successes of a "
           "schedule's messages.",
});

const Code& schedule_changed = declare_code({
    .id = "SQL0062",
    .level = Level::info,
    .message = "a declaration changed a stored schedule",
    .fields = {"schedule", "stream", "changed"},
    .meaning = "A schedule was declared with settings other than the stored ones, and replaced "
               "them. `changed` lists the keys.",
    .fix = "Nothing, if that was meant. If runners with different configs keep undoing each "
           "other, give the newer declaration a higher `revision`.",
});

const Code& occurrences_skipped = declare_code({
    .id = "SQL0280",
    .level = Level::warn,
    .message = "late occurrences of a schedule were skipped",
    .fields = {"schedule", "stream", "catch_up", "skipped_count", "first", "last"},
    .meaning = "Occurrences were over a minute late, as when no runner was up, and the schedule's "
               "catch_up leaves them out. They run from `first` to `last`; the count stops at "
               "10,000.",
    .fix = "To make up for them once, use `runner scheduler run NAME`. To have each one produced "
           "in future, set catch_up = \"all\".",
});

const Code& schedule_not_fired = declare_code({
    .id = "SQL0281",
    .level = Level::warn,
    .recovery = Recovery::transient,
    .message = "could not fire a schedule -- it stays due and is tried again",
    .fields = {"schedule", "stream", "due_at", "error"},
    .meaning = "The database refused the schedule's message, the payload is over its stream's "
               "limit, or this machine lacks its time zone. Other schedules go on.",
    .fix = "Act on the error's own fix. Occurrences that end up over a minute late follow the "
           "schedule's catch_up.",
});

const Code& schedules_not_read = declare_code({
    .id = "SQL0282",
    .level = Level::warn,
    .recovery = Recovery::transient,
    .message = "could not read the schedules -- this runner fires none until it can",
    .fields = {"error"},
    .meaning = "Asking the database which schedules are due failed. The runner keeps asking.",
    .fix = "Act on the error's own fix.",
});

}  // namespace weir::codes
