// Child processes. Every wait here throws, with the child's stderr, once `patience` runs out.
#pragma once

#include <csignal>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/log_lines.hpp"

namespace weir::test {

using Arguments = std::vector<std::string>;

struct ProcessOptions {
    std::map<std::string, std::optional<std::string>> env{};  // added to ours; nullopt unsets
    std::string input{};                                      // what stdin, a pipe, gives
    bool keep_input_open = false;                             // for write() and close_input()
    std::string folder{};                                     // the working directory
    bool unprivileged = false;  // under root, run as the user that give_to_unprivileged() names
    int end_signal = SIGKILL;   // sent on destruction, and if the test dies
};

struct Finished {
    int status = 0;  // the exit status, or 128 + the signal that ended it
    std::string out;
    std::string err;
};

// Never outlives its object, nor the thread that started it.
class Process {
  public:
    // No shell is involved. A bare program name is looked up in PATH.
    explicit Process(const Arguments& argv, const ProcessOptions& options = {});
    Process(Process&& other) noexcept;
    Process& operator=(Process&& other) noexcept;
    ~Process();

    [[nodiscard]] int pid() const;
    [[nodiscard]] bool running();
    [[nodiscard]] std::ptrdiff_t threads() const;
    void signal(int number);  // does nothing once it has ended

    void write(std::string_view bytes);
    void close_input();

    // All that it has written so far.
    [[nodiscard]] std::string out() const;
    [[nodiscard]] std::string err() const;
    [[nodiscard]] std::vector<LogLine> log(std::string_view code = {}) const;

    // The first stderr line that holds `text`, and the nth log line with `code`. Both throw at once
    // if the process ends without writing it.
    std::string wait_for_line(std::string_view text);
    LogLine wait_for_code(std::string_view code, std::size_t nth = 1);

    Finished wait();
    Finished stop(int number = SIGTERM);  // signals, then waits

  private:
    struct State;
    std::unique_ptr<State> state_;
};

// Runs a program to its end.
Finished run(const Arguments& argv, const ProcessOptions& options = {});

// Under root, makes `postgres`, or else `nobody`, the owner of a file or folder.
void give_to_unprivileged(const std::string& path);

}  // namespace weir::test
