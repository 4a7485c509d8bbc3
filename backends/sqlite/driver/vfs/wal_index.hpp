#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "driver/vfs/descriptor.hpp"

namespace weir::sqlite::vfs {

// FILE-shm, as one connection uses it: the index of the write-ahead log, which all connections map,
// and the locks of readers, the writer and the checkpointer. Calls return SQLite's result codes.
class WalIndex {
  public:
    explicit WalIndex(std::string path) : path_(std::move(path)) {}
    ~WalIndex() { unmap(false); }
    WalIndex(const WalIndex&) = delete;
    WalIndex& operator=(const WalIndex&) = delete;

    // As xShmMap. The first call opens the file, or creates it with the permissions of `database`.
    [[nodiscard]] int map(const Descriptor& database, int region, int region_bytes, bool extend,
                          void volatile*& address);

    // As xShmLock, except that whoever holds the checkpoint lock also holds the write lock.
    //
    // Before 3.51.3, SQLite can corrupt the database if a writer restarts the log during a
    // checkpoint (its "WAL-reset bug"). No checkpoint mode rules that out: those that ask for the
    // write lock go ahead without it when it is busy.
    [[nodiscard]] int lock(int first, int count, int flags);

    // As xShmUnmap.
    void unmap(bool delete_file);

  private:
    [[nodiscard]] int attach(const Descriptor& database);

    std::string path_;
    std::optional<Descriptor> descriptor_;
    std::vector<std::span<std::byte>> mappings_;  // each ends with the region of its index

    // The locks that SQLite has asked for, and holds.
    bool writing_ = false;
    bool checkpointing_ = false;
};

}  // namespace weir::sqlite::vfs
