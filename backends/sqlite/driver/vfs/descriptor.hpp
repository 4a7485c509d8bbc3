// An open file whose locks are its own, and that leaves everyone else's alone.
//
// SQLite takes POSIX locks, which belong to a process: two copies of the library in one process
// don't exclude each other, and closing any descriptor of a file drops all of the process's locks
// on it. A Descriptor takes open-file-description locks instead. They conflict with POSIX locks,
// even within a process, and no other descriptor can release them.
#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include <cstddef>
#include <optional>
#include <span>

namespace weir::sqlite::vfs {

enum class Lock : short { none = F_UNLCK, shared = F_RDLCK, exclusive = F_WRLCK };

struct ByteRange {
    off_t start = 0;
    off_t length = 0;  // zero means all that follows `start`
};

// One thread at a time. Calls that fail leave the cause in errno. A forked child inherits neither
// the descriptor nor its mappings, since either would keep a dead parent's locks alive.
class Descriptor {
  public:
    // Opens the file to read and write. With a `create_mode`, creates it if it is missing.
    [[nodiscard]] static std::optional<Descriptor> open(const char* path,
                                                        std::optional<mode_t> create_mode);

    Descriptor(Descriptor&& other) noexcept;
    Descriptor& operator=(Descriptor&& other) noexcept;

    // Releases its locks. Closing would also drop the application's POSIX locks on the file, so the
    // descriptor is kept for the next `open`, and is closed only once the file has been deleted.
    ~Descriptor();

    [[nodiscard]] int get() const { return number_; }

    // Never waits. Returns SQLITE_OK, SQLITE_BUSY or SQLITE_IOERR_LOCK.
    [[nodiscard]] int set_lock(Lock lock, ByteRange bytes) const;

    // A lock that anyone else holds on these bytes. Nothing if the kernel couldn't say.
    [[nodiscard]] std::optional<Lock> lock_of_others(ByteRange bytes) const;

    // Maps bytes of the file, from a multiple of the page size. Empty on failure.
    [[nodiscard]] std::span<std::byte> map(ByteRange bytes) const;

    // Whether `path` still names this file.
    [[nodiscard]] bool is_at(const char* path) const;

  private:
    explicit Descriptor(int number) : number_(number) {}

    int number_;
};

}  // namespace weir::sqlite::vfs
