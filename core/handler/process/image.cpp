#include "handler/process/image.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include <weir/limits.hpp>

#include "plugin/plugin_file.hpp"

namespace weir::host {
namespace {

bool copy_file(const FileDescriptor& from, const FileDescriptor& to) {
    ssize_t copied = 1;
    while (copied > 0 || (copied < 0 && errno == EINTR)) {
        copied = ::sendfile(to.get(), from.get(), nullptr, 64 * limits::mib);
    }
    return copied == 0;
}

}  // namespace

FileVersion file_version(const std::string& path) {
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0) {
        return {};
    }
    return {static_cast<std::int64_t>(status.st_dev), static_cast<std::int64_t>(status.st_ino),
            status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

Image::Image(std::string path) : path_(std::move(path)), version_(file_version(path_)) {
    FileDescriptor file(::open(path_.c_str(), O_RDONLY | O_CLOEXEC));
    if (file.get() < 0) {
        throw refusal(PluginKind::handler, path_, std::generic_category().message(errno))
            .with_fix("Let the runner's user read the file.");
    }
    copy_ = FileDescriptor(::memfd_create(path_.substr(path_.rfind('/') + 1).c_str(), MFD_CLOEXEC));
    if (copy_.get() < 0 || !copy_file(file, copy_)) {
        copy_ = std::move(file);  // which at least outlasts a rename
    }
}

}  // namespace weir::host
