#pragma once

#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace weir::test {

// Owns a file descriptor.
class FileDescriptor {
  public:
    FileDescriptor() = default;

    // Takes the result of the system call `call`, and throws if that failed.
    FileDescriptor(int result, const char* call) : number_(result) {
        if (result < 0) {
            throw std::system_error(errno, std::generic_category(), call);
        }
    }

    FileDescriptor(FileDescriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}

    FileDescriptor& operator=(FileDescriptor&& other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }

    ~FileDescriptor() {
        if (number_ >= 0) {
            close(number_);
        }
    }

    [[nodiscard]] int get() const { return number_; }

  private:
    int number_ = -1;
};

}  // namespace weir::test
