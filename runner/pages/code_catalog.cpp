#include "pages/code_catalog.hpp"

#include <fmt/core.h>

#include "base/log/line.hpp"
#include "handler/handler_host.hpp"
#include "pages/markdown.hpp"
#include "plugin/backend_loader.hpp"
#include "plugin/plugin_file.hpp"

namespace weir::runner {
namespace {

constexpr std::string_view introduction = R"(
Every warning and error has a code. `runner explain CODE` prints its entry, its troubleshooting
procedure, and SQL that diagnoses it.

## Lines

A line is logfmt, or JSON with `format = "json"` in `[log]`. It has `time`, `level`, `msg` and
`code`, then the code's fields, then context: `stream`, `group`, `session` (one run of a consumer)
and `worker` (the loop within it). Ranges are `(low, high]`. Payloads and secrets are never logged.

A warning or error is let through once for each consumer, and its repeats are dropped for
`suppress_window`. The next one carries `suppressed_count`. Metrics count them all. An ERROR carries
the last 64 records of its operation as `preceding`, even those below the log level.

The field `error` is an object of `code`, `problem`, `recovery`, `values`, `fix` and any `cause`.
`recovery` is `transient` if the same call can succeed later, and `permanent` if not. With
`--output json`, a failed command writes `{"error": {...}}` to stderr.
)";

std::string entry(const Code& code) {
    std::string text = fmt::format("\n## {}\n\n```\n{}\n```\n\n{}\n\n**Fix.** {}\n", code.id,
                                   declared_line(code), code.meaning, code.fix);
    if (!code.procedure.empty()) {
        text += fmt::format("See [{}](troubleshooting.md#{}).\n", code.procedure,
                            anchor(code.procedure));
    }
    return text;
}

}  // namespace

std::vector<const backend::Descriptor*> load_plugin_codes(const std::vector<std::string>& dirs,
                                                          const Logger& logger) {
    const auto attempt = [&](const auto& load) {
        try {
            load();
        } catch (const Error& error) {
            logger.new_instance().failure(error);
        }
    };
    std::vector<const backend::Descriptor*> backends;
    for (const std::string& name : bundled_backends()) {
        attempt([&] { backends.push_back(&load_backend(name)); });
    }
    for (const std::string& name : host::plugin_names(host::PluginKind::handler, dirs)) {
        attempt([&] { static_cast<void>(host::describe_handler(name, dirs)); });
    }
    return backends;
}

std::string declared_line(const Code& code) {
    Object record{{"level", to_string(code.level)}, {"msg", code.message}, {"code", code.id}};
    for (const std::string& field : code.fields) {
        record.push_back({field, "..."});
    }
    return format_line(record, LogFormat::logfmt);
}

std::string log_codes_page() {
    load_plugin_codes({}, Logger());
    std::string text = page_heading("Log codes").append(introduction);
    for (const Code* code : declared_codes()) {
        text += entry(*code);
    }
    return text;
}

}  // namespace weir::runner
