#include "driver/vfs/descriptor.hpp"

#include <pthread.h>
#include <sqlite3.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <mutex>
#include <new>
#include <tuple>
#include <utility>

namespace weir::sqlite::vfs {
namespace {

bool names_same_file(int descriptor, const struct stat& named) {
    struct stat opened{};
    return fstat(descriptor, &opened) == 0 && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino;
}

// If the process has closed its standard streams, a database could get one of their numbers, and
// the next log line would be written into it.
void occupy_standard_streams() {
    int number = 0;
    do {
        number = ::open("/dev/null", O_RDONLY | O_CLOEXEC);
    } while (number >= 0 && number <= STDERR_FILENO);
    if (number >= 0) {
        close(number);
    }
}

// Every descriptor that this process has opened here and not closed.
struct DescriptorTable {
    enum class Use : bool { spare, taken };

    std::mutex mutex;  // also held across a fork
    std::map<int, Use> descriptors;

    // Removes one spare whose file has been deleted, for the caller to close. Negative if there is
    // none.
    [[nodiscard]] int remove_spare_of_deleted_file() {
        const std::scoped_lock lock(mutex);
        const auto found = std::ranges::find_if(descriptors, [](const auto& entry) {
            struct stat status{};
            return entry.second == Use::spare && fstat(entry.first, &status) == 0 &&
                   status.st_nlink == 0;
        });
        return found == descriptors.end() ? -1 : descriptors.extract(found).key();
    }

    // Negative if there is none. The caller holds the mutex.
    [[nodiscard]] int find_spare(const char* path) const {
        struct stat named{};
        if (stat(path, &named) == 0) {
            for (const auto& [number, use] : descriptors) {
                if (use == Use::spare && names_same_file(number, named)) {
                    return number;
                }
            }
        }
        return -1;
    }

    // A new child has no POSIX locks to lose, and the parent's descriptors keep the parent's locks.
    void close_all_in_child() {
        for (const auto& [number, use] : descriptors) {
            close(number);
        }
        descriptors.clear();
    }
};

// Never destroyed, since a static object of the application may hold a client until the very end.
DescriptorTable& descriptor_table() {
    static DescriptorTable* table = nullptr;
    static std::once_flag once;
    std::call_once(once, [] {
        table = new DescriptorTable;
        const auto in_child = [] {
            table->close_all_in_child();
            table->mutex.unlock();
        };
        if (pthread_atfork([] { table->mutex.lock(); }, [] { table->mutex.unlock(); }, in_child) !=
            0) {
            throw std::bad_alloc();
        }
    });
    return *table;
}

struct flock lock_request(Lock lock, ByteRange bytes) {
    return {.l_type = static_cast<short>(lock),
            .l_whence = SEEK_SET,
            .l_start = bytes.start,
            .l_len = bytes.length};
}

}  // namespace

std::optional<Descriptor> Descriptor::open(const char* path, std::optional<mode_t> create_mode) {
    DescriptorTable& table = descriptor_table();
    const std::scoped_lock lock(table.mutex);
    int number = table.find_spare(path);
    if (number < 0) {
        occupy_standard_streams();
        // SQLite has resolved the links in the database's path. A -shm that is a link is refused.
        const int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW | (create_mode ? O_CREAT : 0);
        number = static_cast<int>(TEMP_FAILURE_RETRY(::open(path, flags, create_mode.value_or(0))));
    }
    if (number < 0) {
        return std::nullopt;
    }
    table.descriptors[number] = DescriptorTable::Use::taken;
    return Descriptor(number);
}

Descriptor::Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
}

Descriptor::~Descriptor() {
    if (number_ < 0) {
        return;
    }
    const int earlier_failure = errno;
    std::ignore = set_lock(Lock::none, {});
    DescriptorTable& table = descriptor_table();
    {
        const std::scoped_lock lock(table.mutex);
        table.descriptors[number_] = DescriptorTable::Use::spare;
    }
    // The last close of a deleted file frees its blocks, which can be slow. So it is done without
    // the mutex, and never in `open`, whose caller has a deadline.
    for (int spare = 0; (spare = table.remove_spare_of_deleted_file()) >= 0;) {
        close(spare);
    }
    errno = earlier_failure;
}

int Descriptor::set_lock(Lock lock, ByteRange bytes) const {
    struct flock request = lock_request(lock, bytes);
    if (fcntl(number_, F_OFD_SETLK, &request) == 0) {
        return SQLITE_OK;
    }
    return errno == EAGAIN || errno == EACCES ? SQLITE_BUSY : SQLITE_IOERR_LOCK;
}

std::optional<Lock> Descriptor::lock_of_others(ByteRange bytes) const {
    struct flock request = lock_request(Lock::exclusive, bytes);
    if (fcntl(number_, F_OFD_GETLK, &request) != 0) {
        return std::nullopt;
    }
    return static_cast<Lock>(request.l_type);
}

std::span<std::byte> Descriptor::map(ByteRange bytes) const {
    const auto size = static_cast<std::size_t>(bytes.length);
    const std::scoped_lock no_fork(descriptor_table().mutex);
    void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, number_, bytes.start);
    if (memory == MAP_FAILED) {
        return {};
    }
    if (madvise(memory, size, MADV_DONTFORK) != 0) {
        munmap(memory, size);
        return {};
    }
    return {static_cast<std::byte*>(memory), size};
}

bool Descriptor::is_at(const char* path) const {
    struct stat named{};
    return stat(path, &named) == 0 && names_same_file(number_, named);
}

}  // namespace weir::sqlite::vfs
