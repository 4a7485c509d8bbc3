#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>

#include <fmt/core.h>

#include "cli/invocation.hpp"
#include "cli/signals.hpp"
#include "pages/help.hpp"

namespace weir::runner {
namespace {

constexpr int failed = 1;
constexpr int misused = 2;

void dispatch(const std::vector<std::string>& words, const Output& output) {
    CommandLine line = parse_command_line(words);
    const Command* command = line.command;
    if (line.flags.contains("help")) {
        print(command != nullptr && !line.family.empty() ? command_help(*command)
                                                         : overview(line.family));
    } else if (line.flags.contains("version")) {
        output.either(Object{{"version", version()}, {"format_version", format_version}},
                      fmt::format("weir {}\n", version()));
    } else {
        Invocation invocation(std::move(line), output);
        command->run(invocation);
    }
}

int status_of(const Error& error) {
    return error.is(codes::invalid_config) || error.is(codes::invalid_argument) ? misused : failed;
}

int run(const std::vector<std::string>& words) {
    const Output output(asks_for_json(words));
    try {
        dispatch(words, output);
        return EXIT_SUCCESS;
    } catch (const UsageError& error) {
        output.failure(error);
        return misused;
    } catch (const LoggedError& error) {
        return status_of(error);
    } catch (...) {
        const Error error = current_error();
        output.failure(error);
        return status_of(error);
    }
}

// The folder has a link for each thread, besides the usual two.
bool is_only_thread() {
    struct stat tasks{};
    return ::stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 3;
}

}  // namespace
}  // namespace weir::runner

int main(int argc, char** argv) {
    weir::runner::outlast_file_size_limit();
    const int status = weir::runner::run({argv + 1, argv + argc});
    if (!weir::runner::is_only_thread()) {
        // An abandoned handler is still running, and must not see static objects destroyed.
        std::fflush(nullptr);
        std::_Exit(status);
    }
    return status;
}
