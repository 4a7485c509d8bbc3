// An application that has SQLite linked in statically, and uses Weir's client on the same file. The
// process then holds two copies of SQLite, which know nothing of each other.
//
//     own_sqlite FILE STEP...
//
// It takes the steps, says "ready" on stderr, and keeps everything open until its stdin closes.
#include <sqlite3.h>
#include <unistd.h>

#include <iostream>
#include <limits>
#include <optional>
#include <span>
#include <stdexcept>

#include <weir/client.hpp>

namespace {

void wait_for_end_of_input() { std::cin.ignore(std::numeric_limits<std::streamsize>::max()); }

class Application {
  public:
    explicit Application(std::string path) : path_(std::move(path)) {}

    // A step that is none of these words is SQL, for the application's own connection.
    void take(const std::string& step) {
        if (step == "produce") {
            produce({});
        } else if (step == "produce briefly") {
            produce(weir::Context().within(std::chrono::milliseconds(200)));
        } else if (step == "read") {
            std::ignore = jobs().get({});
        } else if (step == "close client") {
            jobs_.reset();
        } else if (step == "close connection") {
            connection_.reset();
        } else if (step == "fork") {
            leave_a_child();
        } else {
            run(step);
        }
    }

  private:
    const weir::Stream& jobs() {
        if (!jobs_) {
            jobs_ =
                weir::Client({.backend = "sqlite", .settings = {{"path", path_}}}).stream("jobs");
        }
        return *jobs_;
    }

    // Prints the message's id, or the error's code.
    void produce(const weir::Context& context) {
        try {
            std::cout << jobs().produce(context, "1").message_id << '\n';
        } catch (const weir::Error& error) {
            std::cout << error.code().id << '\n';
        }
        std::cout.flush();
    }

    void run(const std::string& sql) {
        if (!connection_) {
            sqlite3* opened = nullptr;
            sqlite3_open(path_.c_str(), &opened);
            connection_.reset(opened, sqlite3_close);
        }
        if (sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) {
            throw std::runtime_error(sqlite3_errmsg(connection_.get()));
        }
    }

    static void leave_a_child() {
        if (fork() == 0) {
            std::cerr << "the child waits\n";
            wait_for_end_of_input();
            _exit(0);
        }
    }

    std::string path_;
    std::shared_ptr<sqlite3> connection_;
    std::optional<weir::Stream> jobs_;
};

}  // namespace

int main(int argc, char** argv) {
    const std::span arguments(argv, argc);
    Application application(arguments[1]);
    for (const char* step : arguments.subspan(2)) {
        application.take(step);
    }
    std::cerr << "ready\n";
    wait_for_end_of_input();
}
