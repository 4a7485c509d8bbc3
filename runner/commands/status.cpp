#include <fmt/core.h>

#include "cli/invocation.hpp"
#include "commands/families.hpp"
#include "views.hpp"

namespace weir::runner {
namespace {

struct Part {
    std::string name;
    Array rows;
    Columns columns;
};

void status(Invocation& invocation) {
    const Client& client = invocation.client();
    const Context& context = invocation.context();
    const std::vector<Part> parts{
        {"streams", views(client.streams(context)), stream_columns()},
        {"groups", views(client.groups(context)), group_columns()},
        {"schedules", views(client.schedules(context)), schedule_columns()},
        {"runners",
         views(client.runners(context)),
         {"host", "pid", "version", "started_at", "seen_at"}},
    };
    const OutboxStatus outbox = client.outbox(context);
    Object json;
    std::string text;
    for (const Part& part : parts) {
        json.push_back({part.name, part.rows});
        text += part.rows.empty() ? fmt::format("{}: none\n\n", part.name)
                                  : fmt::format("{}:\n{}\n", part.name,
                                                table_for_stdout(part.columns).format(part.rows));
    }
    json.push_back({"outbox", view(outbox)});
    text += outbox.depth == 0 ? "outbox: empty\n"
                              : fmt::format("outbox: {} waiting, the oldest for {}\n", outbox.depth,
                                            to_text(outbox.oldest_age));
    invocation.output().either(json, text);
}

}  // namespace

Commands status_commands() {
    return {{.name = "status",
             .summary = "Show the whole deployment on one screen.",
             .details = "Streams, groups with their backlog and dead letters, schedules, runners, "
                        "alerts and the outbox.",
             .example = "status",
             .run = status}};
}

}  // namespace weir::runner
