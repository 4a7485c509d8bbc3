// FILE-turn, an empty file through which Weir's processes take turns and wake each other.
// Both are courtesies. SQLite's own lock keeps the data right, with or without this file.
#pragma once

#include <stop_token>
#include <string>

#include <weir/context.hpp>

namespace weir::sqlite {

// SQLite's waiters poll, so a busy process that commits and begins again would starve them. Here a
// writer holds the turnstile while it waits for the lock, which makes it the next to write.
// One thread at a time.
class Turnstile {
  public:
    explicit Turnstile(const std::string& database_path);
    ~Turnstile();
    Turnstile(const Turnstile&) = delete;
    Turnstile& operator=(const Turnstile&) = delete;

    // Gives up soon, and goes ahead without it: its holder may be a stopped process.
    void enter(const Context& context);
    void leave() const;

  private:
    std::string path_;
    int file_ = -1;
    Instant impatient_until_{};
};

// Ends the current or the next wait of every Bell of this database, in any process.
void ring_bell(const std::string& database_path);

class Bell {
  public:
    explicit Bell(const std::string& database_path);
    ~Bell();
    Bell(const Bell&) = delete;
    Bell& operator=(const Bell&) = delete;

    // Returns at a ring, at `stop`, and now and then anyway.
    void wait(const std::stop_token& stop);

  private:
    std::string path_;
    int events_;
    int stopped_;
    int watch_ = -1;
};

}  // namespace weir::sqlite
