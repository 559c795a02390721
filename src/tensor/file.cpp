#include "tensor/file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "base/error.hpp"

namespace traindiff::inline tensor {
namespace {

constexpr int kMostKeptDescriptors = 64;
std::atomic<int> kept_descriptors = 0;

struct stat status_of(const FileDescriptor& descriptor, const fs::path& path) {
  struct stat status {};
  if (::fstat(descriptor.get(), &status) != 0) throw_system_error("read " + path.string());
  return status;
}

}  // namespace

File::File(fs::path path, FileDescriptor descriptor, const struct stat& status, bool has_name)
    : Source(static_cast<uint64_t>(status.st_size)),
      path_(std::move(path)),
      inode_(status.st_ino),
      modified_(status.st_mtim) {
  if (!has_name || kept_descriptors < kMostKeptDescriptors) {
    kept_ = std::make_shared<FileDescriptor>(std::move(descriptor));
    ++kept_descriptors;
  }
}

File::~File() {
  if (kept_) --kept_descriptors;
}

Reader File::open() const {
  return [this](uint64_t offset, MutableBytes out) {
    const std::shared_ptr<const FileDescriptor> file = descriptor();
    while (!out.empty()) {
      const ssize_t count =
          ::pread(file->get(), out.data(), out.size(), static_cast<off_t>(offset));
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) throw_system_error("read " + path_.string());
      if (count == 0) throw_changed();
      offset += static_cast<uint64_t>(count);
      out = out.subspan(static_cast<size_t>(count));
    }
    check_unchanged(*file);
  };
}

std::optional<FileRange> File::file_range() const { return FileRange{shared_from_this(), 0}; }

std::shared_ptr<const FileDescriptor> File::descriptor() const {
  return kept_ ? kept_ : std::make_shared<FileDescriptor>(open_file(path_, O_RDONLY | O_NONBLOCK));
}

void File::check_unchanged(const FileDescriptor& descriptor) const {
  const struct stat now = status_of(descriptor, path_);
  if (static_cast<uint64_t>(now.st_size) != size() || now.st_ino != inode_ ||
      now.st_mtim.tv_sec != modified_.tv_sec || now.st_mtim.tv_nsec != modified_.tv_nsec) {
    throw_changed();
  }
}

void File::throw_changed() const {
  throw Error(path_.string() +
              " changed or was truncated while it was being read; try again once it is written");
}

SourcePtr open_source(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_fifo(path, ignored)) return memory_source(read_file(path));
  FileDescriptor descriptor = open_file(path, O_RDONLY | O_NONBLOCK);
  const struct stat status = status_of(descriptor, path);
  if (!S_ISREG(status.st_mode)) throw Error(path.string() + " is not a regular file");
  return std::make_shared<File>(path, std::move(descriptor), status);
}

SourcePtr source_of_nameless(FileDescriptor file, const std::string& label) {
  const struct stat status = status_of(file, label);
  return std::make_shared<File>(label, std::move(file), status, /*has_name=*/false);
}

}  // namespace traindiff::inline tensor
