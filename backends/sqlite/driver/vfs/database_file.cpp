#include "driver/vfs/database_file.hpp"

#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace weir::sqlite::vfs {
namespace {

// The bytes that every SQLite locks: the "lock-byte page" of its file format.
constexpr ByteRange pending_byte{0x4000'0000, 1};
constexpr ByteRange reserved_byte{pending_byte.start + 1, 1};
constexpr ByteRange shared_bytes{pending_byte.start + 2, 510};
constexpr ByteRange pending_and_reserved_bytes{pending_byte.start, 2};

}  // namespace

int DatabaseFile::read(std::span<std::byte> bytes, off_t offset) const {
    while (!bytes.empty()) {
        const ssize_t count =
            TEMP_FAILURE_RETRY(pread(descriptor_.get(), bytes.data(), bytes.size(), offset));
        if (count < 0) {
            return SQLITE_IOERR_READ;
        }
        if (count == 0) {
            std::ranges::fill(bytes, std::byte{});  // SQLite relies on this
            return SQLITE_IOERR_SHORT_READ;
        }
        bytes = bytes.subspan(static_cast<std::size_t>(count));
        offset += count;
    }
    return SQLITE_OK;
}

int DatabaseFile::write(std::span<const std::byte> bytes, off_t offset) const {
    while (!bytes.empty()) {
        const ssize_t count =
            TEMP_FAILURE_RETRY(pwrite(descriptor_.get(), bytes.data(), bytes.size(), offset));
        if (count <= 0) {
            return count == 0 || errno == ENOSPC ? SQLITE_FULL : SQLITE_IOERR_WRITE;
        }
        bytes = bytes.subspan(static_cast<std::size_t>(count));
        offset += count;
    }
    return SQLITE_OK;
}

int DatabaseFile::truncate(off_t size) const {
    return TEMP_FAILURE_RETRY(ftruncate(descriptor_.get(), size)) == 0 ? SQLITE_OK
                                                                       : SQLITE_IOERR_TRUNCATE;
}

int DatabaseFile::sync() const {
    return fdatasync(descriptor_.get()) == 0 ? SQLITE_OK : SQLITE_IOERR_FSYNC;
}

int DatabaseFile::file_size(long long& size) const {
    struct stat status{};
    if (fstat(descriptor_.get(), &status) != 0) {
        return SQLITE_IOERR_FSTAT;
    }
    size = status.st_size;
    return SQLITE_OK;
}

int DatabaseFile::lock(int level) {
    if (level <= level_) {
        return SQLITE_OK;
    }
    if (level == SQLITE_LOCK_SHARED) {
        return lock_shared();
    }
    if (level == SQLITE_LOCK_RESERVED) {
        return raise_level(level, reserved_byte);
    }
    // The pending lock is kept while readers are in the way, so that no new ones can start.
    const int status = raise_level(SQLITE_LOCK_PENDING, pending_byte);
    return status == SQLITE_OK ? raise_level(SQLITE_LOCK_EXCLUSIVE, shared_bytes) : status;
}

// A reader passes through the pending byte, and so yields to a writer that is waiting.
int DatabaseFile::lock_shared() {
    int status = descriptor_.set_lock(Lock::shared, pending_byte);
    if (status != SQLITE_OK) {
        return status;
    }
    status = descriptor_.set_lock(Lock::shared, shared_bytes);
    if (status == SQLITE_OK) {
        level_ = SQLITE_LOCK_SHARED;
    }
    return descriptor_.set_lock(Lock::none, pending_byte) == SQLITE_OK ? status
                                                                       : SQLITE_IOERR_UNLOCK;
}

int DatabaseFile::raise_level(int level, ByteRange bytes) {
    const int status = descriptor_.set_lock(Lock::exclusive, bytes);
    if (status == SQLITE_OK) {
        level_ = level;
    }
    return status;
}

int DatabaseFile::unlock(int level) {
    if (level >= level_) {
        return SQLITE_OK;
    }
    const bool stays_reader = level == SQLITE_LOCK_SHARED;
    if (stays_reader && descriptor_.set_lock(Lock::shared, shared_bytes) != SQLITE_OK) {
        return SQLITE_IOERR_RDLOCK;
    }
    const ByteRange released = stays_reader ? pending_and_reserved_bytes : ByteRange{};
    if (descriptor_.set_lock(Lock::none, released) != SQLITE_OK) {
        return SQLITE_IOERR_UNLOCK;
    }
    level_ = level;
    return SQLITE_OK;
}

int DatabaseFile::check_reserved_lock(int& reserved) const {
    const std::optional<Lock> others = descriptor_.lock_of_others(reserved_byte);
    if (!others) {
        return SQLITE_IOERR_CHECKRESERVEDLOCK;
    }
    reserved = level_ > SQLITE_LOCK_SHARED || *others != Lock::none ? 1 : 0;
    return SQLITE_OK;
}

}  // namespace weir::sqlite::vfs
