// An application, which is built from this one source against each release.
//
// Usage: upgrade_client NAME. Produces "NAME-1", "NAME-2" and so on to the stream `jobs` of
// ./weir.toml, one at a time, until SIGTERM. For each it prints the payload, its id, and when the
// call began and returned, in microseconds of the steady clock. At the first error it prints the
// code to stderr and exits 1.
#include <chrono>
#include <csignal>
#include <iostream>
#include <string>
#include <thread>

#include <weir/client.hpp>

namespace {

volatile std::sig_atomic_t stopping = 0;

std::int64_t microseconds_now() {
    const auto now = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::floor<std::chrono::microseconds>(now).count();
}

}  // namespace

int main(int argc, char** argv) {
    if (argc != 2) {
        return 2;
    }
    std::signal(SIGTERM, [](int) { stopping = 1; });
    try {
        const weir::Stream jobs = weir::Client::from_config("weir.toml").stream("jobs");
        for (int count = 1; stopping == 0; ++count) {
            const std::string payload = '"' + (argv[1] + ('-' + std::to_string(count))) + '"';
            const std::int64_t began = microseconds_now();
            const weir::MessageId id = jobs.produce(payload).message_id;
            std::cout << payload << ' ' << id << ' ' << began << ' ' << microseconds_now() << '\n'
                      << std::flush;
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
        return 0;
    } catch (const weir::Error& error) {
        std::cerr << error.code().id << ' ' << error.problem() << '\n';
        return 1;
    }
}
