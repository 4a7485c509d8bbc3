#include "driver/vfs/wal_index.hpp"

#include <sqlite3.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <tuple>

namespace weir::sqlite::vfs {
namespace {

// From SQLite's "WAL-mode File Format". Lock number n is the byte at 120 + n.
constexpr off_t first_lock_byte = 120;
constexpr int write_lock = 0;
constexpr int checkpoint_lock = 1;

// Each connection holds a shared lock here while it has the file open.
constexpr ByteRange in_use_byte{128, 1};

// Whoever can write the database must be able to write its index, whatever our umask and user.
void copy_permissions(const struct stat& database, int index) {
    struct stat status{};
    if (fstat(index, &status) == 0 && status.st_size == 0) {
        fchmod(index, database.st_mode & ACCESSPERMS);
    }
    if (geteuid() == 0) {
        std::ignore = fchown(index, database.st_uid, database.st_gid);
    }
}

// An index that nobody has open may be left from a crash, so its first user empties it. It looks
// before it locks: if it took a failed exclusive lock to mean "in use", it could trust an index
// whose first user died just before emptying it.
int join_users(const Descriptor& index) {
    const std::optional<Lock> others = index.lock_of_others(in_use_byte);
    if (!others) {
        return SQLITE_IOERR_LOCK;
    }
    if (*others == Lock::exclusive) {
        return SQLITE_BUSY;
    }
    if (*others == Lock::none) {
        if (const int status = index.set_lock(Lock::exclusive, in_use_byte); status != SQLITE_OK) {
            return status;
        }
        if (TEMP_FAILURE_RETRY(ftruncate(index.get(), 0)) != 0) {
            return SQLITE_IOERR_SHMOPEN;
        }
    }
    return index.set_lock(Lock::shared, in_use_byte);
}

// Writing to a mapped hole on a full disk raises SIGBUS, so the space is allocated first.
bool allocate(const Descriptor& file, off_t from, off_t to) {
    do {
        errno = posix_fallocate(file.get(), from, to - from);
    } while (errno == EINTR);
    return errno == 0;
}

}  // namespace

int WalIndex::attach(const Descriptor& database) {
    struct stat status{};
    if (fstat(database.get(), &status) != 0) {
        return SQLITE_IOERR_FSTAT;
    }
    std::optional<Descriptor> index = Descriptor::open(path_.c_str(), status.st_mode & ACCESSPERMS);
    if (!index) {
        return SQLITE_CANTOPEN;
    }
    copy_permissions(status, index->get());
    const int joined = join_users(*index);
    if (joined == SQLITE_OK) {
        descriptor_ = std::move(index);
    }
    return joined;
}

int WalIndex::map(const Descriptor& database, int region, int region_bytes, bool extend,
                  void volatile*& address) {
    address = nullptr;
    if (const int status = descriptor_ ? SQLITE_OK : attach(database); status != SQLITE_OK) {
        return status;
    }
    const auto index = static_cast<std::size_t>(region);
    if (index >= mappings_.size()) {
        mappings_.resize(index + 1);
    }
    std::span<std::byte>& mapping = mappings_[index];
    if (mapping.empty()) {
        // A page of memory may be larger than a region. Other connections then expect the file to
        // hold whole pages, and a mapping must start where a page does.
        const off_t page = sysconf(_SC_PAGESIZE);
        const off_t start = off_t{region} * region_bytes;
        const off_t end = start + region_bytes;
        struct stat status{};
        if (fstat(descriptor_->get(), &status) != 0) {
            return SQLITE_IOERR_SHMSIZE;
        }
        if (status.st_size < end && !extend) {
            return SQLITE_OK;
        }
        if (status.st_size < end &&
            !allocate(*descriptor_, status.st_size, (end + page - 1) / page * page)) {
            return SQLITE_IOERR_SHMSIZE;
        }
        const off_t page_start = start / page * page;
        mapping = descriptor_->map({page_start, end - page_start});
        if (mapping.empty()) {
            return SQLITE_IOERR_SHMMAP;
        }
    }
    address = mapping.last(static_cast<std::size_t>(region_bytes)).data();
    return SQLITE_OK;
}

int WalIndex::lock(int first, int count, int flags) {
    if (!descriptor_) {
        return SQLITE_IOERR_SHMLOCK;
    }
    const bool taking = (flags & SQLITE_SHM_LOCK) != 0;
    const int end = first + count;
    const auto set = [&](Lock lock, int from) {
        return from == end ? SQLITE_OK
                           : descriptor_->set_lock(lock, {first_lock_byte + from, end - from});
    };
    if ((flags & SQLITE_SHM_SHARED) != 0 || first > checkpoint_lock) {
        const Lock wanted = (flags & SQLITE_SHM_SHARED) != 0 ? Lock::shared : Lock::exclusive;
        return set(taking ? wanted : Lock::none, first);
    }

    // The two locks are neighbours, so one request takes both or neither. The write lock's byte is
    // released only when neither is held any more.
    const bool writing = first == write_lock ? taking : writing_;
    const bool checkpointing = end > checkpoint_lock ? taking : checkpointing_;
    const int status =
        taking ? set(Lock::exclusive, write_lock)
               : set(Lock::none, writing || checkpointing ? checkpoint_lock : write_lock);
    if (status == SQLITE_OK) {
        writing_ = writing;
        checkpointing_ = checkpointing;
    }
    return status;
}

void WalIndex::unmap(bool delete_file) {
    for (const std::span<std::byte> mapping : mappings_) {
        if (!mapping.empty()) {
            munmap(mapping.data(), mapping.size());
        }
    }
    mappings_.clear();
    if (delete_file && descriptor_) {
        unlink(path_.c_str());
    }
    descriptor_.reset();
    writing_ = false;
    checkpointing_ = false;
}

}  // namespace weir::sqlite::vfs
