#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "interrupter.hpp"

namespace weir::postgres {

struct Settings {
    std::string url;
    std::string schema;
    std::size_t pool_size = 0;
    Duration timeout{};
    bool listen = false;
};

// Runs statements on a bounded set of connections, each by its deadline. Any thread.
class Pool {
  public:
    explicit Pool(Settings settings) : settings_(std::move(settings)) {}

    // `sql` names the schema `weir`, whatever it is called, and routines as the files in
    // schema/routines/ do. Both throw Error.
    Result read(const Context& context, std::string_view sql, const Parameters& parameters = {});
    Result write(const Context& context, std::string_view sql, const Parameters& parameters = {});

    // For a connection from outside the pool: runs `call` under the deadline, and throws Error.
    void watch(const Context& context, Connection& connection, Access access,
               const std::function<void()>& call);

    // Gives `sql` the configured schema, and the names of this version's routines.
    [[nodiscard]] std::string localise(std::string_view sql) const;

    [[nodiscard]] const Settings& settings() const { return settings_; }

    // Rises whenever a connection is found dead, after which the server may be another.
    [[nodiscard]] std::uint64_t breaks() const { return breaks_; }

  private:
    Result run(const Context& context, Access access, std::string_view sql,
               const Parameters& parameters);
    std::unique_ptr<Connection> take(const Context& context);
    void give_back(std::unique_ptr<Connection> connection);
    void close_idle();

    const Settings settings_;
    Interrupter interrupter_;
    std::atomic<std::uint64_t> breaks_ = 0;
    std::atomic<bool> has_logged_in_ = false;

    std::mutex mutex_;
    std::condition_variable_any freed_;
    std::vector<std::unique_ptr<Connection>> idle_;
    std::size_t in_use_ = 0;
};

}  // namespace weir::postgres
