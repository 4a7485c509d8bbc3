#include "support/process.hpp"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <stdexcept>

#include <fmt/core.h>

#include "support/eventually.hpp"
#include "support/file_descriptor.hpp"
#include "support/temp_folder.hpp"

namespace weir::test {
namespace {

struct Account {
    uid_t user;
    gid_t group;
};

std::optional<Account> unprivileged_account() {
    if (geteuid() != 0) {
        return std::nullopt;
    }
    for (const char* name : {"postgres", "nobody"}) {
        if (const passwd* entry = getpwnam(name)) {
            return Account{.user = entry->pw_uid, .group = entry->pw_gid};
        }
    }
    throw std::runtime_error("there is neither a postgres nor a nobody user to run servers as");
}

// Output goes to a file in memory, so a child never blocks on a test that isn't reading.
FileDescriptor capture() {
    FileDescriptor file = opened(memfd_create("output", MFD_CLOEXEC), "memfd_create");
    fcntl(file.get(), F_SETFL, O_APPEND);
    return file;
}

std::string contents(const FileDescriptor& file) {
    return read_file(fmt::format("/proc/self/fd/{}", file.get()));
}

Arguments environment(const ProcessOptions& options) {
    Arguments entries;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string text = *entry;
        if (!options.env.contains(text.substr(0, text.find('=')))) {
            entries.push_back(text);
        }
    }
    for (const auto& [name, value] : options.env) {
        if (value) {
            entries.push_back(name + "=" + *value);
        }
    }
    return entries;
}

std::vector<char*> pointers(const Arguments& strings) {
    std::vector<char*> list;
    list.reserve(strings.size() + 1);
    for (const std::string& text : strings) {
        list.push_back(const_cast<char*>(text.c_str()));
    }
    list.push_back(nullptr);
    return list;
}

pid_t spawn(const Arguments& argv, const ProcessOptions& options, std::array<int, 3> streams) {
    const Arguments entries = environment(options);
    const std::vector<char*> arguments = pointers(argv);
    const std::vector<char*> variables = pointers(entries);
    const auto account = options.unprivileged ? unprivileged_account() : std::nullopt;
    const std::string complaint = fmt::format("could not start {}\n", argv.at(0));
    const pid_t parent = getpid();
    const pid_t child = fork();
    if (child < 0) {
        throw std::system_error(errno, std::generic_category(), "fork");
    }
    if (child > 0) {
        return child;
    }
    // Only system calls from here on: the parent has other threads.
    for (int i = 0; i < 3; ++i) {
        dup2(streams.at(i), i);
    }
    for (const int number : {SIGPIPE, SIGINT, SIGQUIT, SIGHUP}) {
        std::signal(number, SIG_DFL);
    }
    const bool ready = (options.folder.empty() || chdir(options.folder.c_str()) == 0) &&
                       (!account || (setgroups(0, nullptr) == 0 && setgid(account->group) == 0 &&
                                     setuid(account->user) == 0));
    // A change of user clears the death signal, so it is set last.
    if (ready && prctl(PR_SET_PDEATHSIG, options.end_signal) == 0 && getppid() == parent) {
        execvpe(arguments.front(), arguments.data(), variables.data());
    }
    std::ignore = ::write(STDERR_FILENO, complaint.data(), complaint.size());
    _exit(127);
}

}  // namespace

struct Process::State {
    std::string name;
    int end_signal = SIGKILL;
    FileDescriptor input;
    FileDescriptor out = capture();
    FileDescriptor err = capture();
    pid_t pid = 0;
    std::optional<int> status;

    bool ended() {
        int raw = 0;
        if (!status && waitpid(pid, &raw, WNOHANG) == pid) {
            status = WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw);
        }
        return status.has_value();
    }

    template <typename Predicate>
    void await(std::string_view what, Predicate holds) {
        if (!eventually([&] { return ended() || holds(); }) || !holds()) {
            throw std::runtime_error(fmt::format(
                "{} {} before {}. Its stderr:\n{}", name,
                status ? fmt::format("ended with status {}", *status) : "ran out of time", what,
                contents(err)));
        }
    }

    ~State() {
        if (pid > 0 && !ended()) {
            kill(pid, end_signal);
            kill(pid, SIGCONT);
            waitpid(pid, nullptr, 0);
        }
    }
};

Process::Process(const Arguments& argv, const ProcessOptions& options)
    : state_(std::make_unique<State>()) {
    std::signal(SIGPIPE, SIG_IGN);
    state_->name = argv.at(0);
    state_->end_signal = options.end_signal;
    {
        std::array ends{-1, -1};
        std::ignore = pipe2(ends.data(), O_CLOEXEC);
        const FileDescriptor reader = opened(ends[0], "pipe2");
        state_->input = opened(ends[1], "pipe2");
        state_->pid = spawn(argv, options, {reader.get(), state_->out.get(), state_->err.get()});
    }
    write(options.input);
    if (!options.keep_input_open) {
        close_input();
    }
}

Process::Process(Process&& other) noexcept = default;
Process& Process::operator=(Process&& other) noexcept = default;
Process::~Process() = default;

int Process::pid() const { return state_->pid; }
std::ptrdiff_t Process::threads() const {
    return std::ranges::distance(
        std::filesystem::directory_iterator(fmt::format("/proc/{}/task", pid())));
}

bool Process::running() { return !state_->ended(); }

void Process::signal(int number) {
    if (running()) {
        kill(state_->pid, number);
    }
}

// A child may end without reading everything, as when it refuses its input.
void Process::write(std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t written = ::write(state_->input.get(), bytes.data(), bytes.size());
        if (written < 0) {
            return;
        }
        bytes.remove_prefix(static_cast<std::size_t>(written));
    }
}

void Process::close_input() { state_->input = {}; }
std::string Process::out() const { return contents(state_->out); }
std::string Process::err() const { return contents(state_->err); }
std::vector<LogLine> Process::log(std::string_view code) const { return parse_log(err(), code); }

std::string Process::wait_for_line(std::string_view text) {
    std::string found;
    state_->await(fmt::format("writing \"{}\"", text), [&] {
        const auto lines = split_lines(err());
        const auto line = std::ranges::find_if(
            lines, [&](const std::string& l) { return l.find(text) != std::string::npos; });
        found = line == lines.end() ? "" : *line;
        return !found.empty();
    });
    return found;
}

LogLine Process::wait_for_code(std::string_view code, std::size_t nth) {
    state_->await(fmt::format("logging {} {} time(s)", code, nth),
                  [&] { return log(code).size() >= nth; });
    return log(code).at(nth - 1);
}

Finished Process::wait() {
    state_->await("ending", [&] { return state_->ended(); });
    return {.status = *state_->status, .out = out(), .err = err()};
}

Finished Process::stop(int number) {
    signal(number);
    return wait();
}

Finished run(const Arguments& argv, const ProcessOptions& options) {
    return Process(argv, options).wait();
}

void give_to_unprivileged(const std::string& path) {
    const auto account = unprivileged_account();
    if (account && chown(path.c_str(), account->user, account->group) != 0) {
        throw std::system_error(errno, std::generic_category(), "chown " + path);
    }
}

}  // namespace weir::test
