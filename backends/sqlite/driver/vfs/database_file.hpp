#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "driver/vfs/descriptor.hpp"

namespace weir::sqlite::vfs {

// The main database file, as one connection reads, writes and locks it. Each call does what the
// method of sqlite3_io_methods with that name does, and returns SQLite's result code.
class DatabaseFile {
  public:
    explicit DatabaseFile(Descriptor descriptor) : descriptor_(std::move(descriptor)) {}

    [[nodiscard]] const Descriptor& descriptor() const { return descriptor_; }

    [[nodiscard]] int read(std::span<std::byte> bytes, off_t offset) const;
    [[nodiscard]] int write(std::span<const std::byte> bytes, off_t offset) const;
    [[nodiscard]] int truncate(off_t size) const;
    [[nodiscard]] int sync() const;
    [[nodiscard]] int file_size(long long& size) const;

    // A level is one of SQLITE_LOCK_NONE to SQLITE_LOCK_EXCLUSIVE.
    [[nodiscard]] int lock(int level);
    [[nodiscard]] int unlock(int level);
    [[nodiscard]] int check_reserved_lock(int& reserved) const;

  private:
    [[nodiscard]] int lock_shared();
    [[nodiscard]] int raise_level(int level, ByteRange bytes);

    Descriptor descriptor_;
    int level_ = 0;
};

}  // namespace weir::sqlite::vfs
