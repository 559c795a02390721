#include "formats/support/scratch.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/byte_size.hpp"
#include "base/error.hpp"
#include "tensor/file.hpp"

namespace traindiff::formats {
namespace {

constexpr size_t kFirstBytes = 65536;
constexpr size_t kBlockBytes = size_t{2} << 20U;  // Linux can cache it as one large page.

// Unlike /tmp, /var/tmp is seldom held in memory.
fs::path scratch_folder() {
  if (const char* chosen = std::getenv("TMPDIR"); chosen != nullptr && *chosen != '\0')
    return chosen;
  return ::access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

FileDescriptor make_nameless_file() {
  std::string name = scratch_folder() / "traindiff-unpacked-XXXXXX";
  FileDescriptor file(::mkostemp(name.data(), O_CLOEXEC));
  if (!file) throw_system_error("unpack it in " + scratch_folder().string() + " (see TMPDIR)");
  ::unlink(name.c_str());
  return file;
}

void check_room(const FileDescriptor& file, uint64_t written) {
  constexpr uint64_t kLeftFree = uint64_t{64} << 20U;
  struct statvfs disk {};
  if (::fstatvfs(file.get(), &disk) != 0 || disk.f_blocks == 0 ||
      disk.f_bavail * disk.f_frsize > std::min(kLeftFree, disk.f_blocks * disk.f_frsize / 10))
    return;
  throw Error(fmt::format(
      "{} is nearly full after unpacking {} of it; set TMPDIR to a folder with more room",
      scratch_folder().string(), byte_size_text(written)));
}

}  // namespace

void Scratch::append(const std::function<size_t(MutableBytes)>& fill) {
  for (bool is_full = true; is_full;) {
    const size_t start = size_ % kBlockBytes;
    if (start == held_.size()) held_.resize(std::clamp(2 * start, kFirstBytes, kBlockBytes));
    const MutableBytes room = std::as_writable_bytes(std::span(held_)).subspan(start);
    const size_t made = fill(room);
    size_ += made;
    is_full = made == room.size();
    if (start + made == kBlockBytes) write_held();
  }
}

void Scratch::append(const Source& source) {
  append([&, read = source.open(), done = uint64_t{0}](MutableBytes room) mutable {
    const size_t size = std::min<uint64_t>(room.size(), source.size() - done);
    if (size > 0) read(std::exchange(done, done + size), room.first(size));
    return size;
  });
}

// One block is written while the next is made.
void Scratch::write_held() {
  if (!file_) file_ = make_nameless_file();
  if (writing_.valid()) writing_.get();
  check_room(file_, size_);
  held_.swap(in_flight_);
  writing_ = std::async(std::launch::async | std::launch::deferred, [this] {
    write_all(file_, in_flight_, "its unpacked copy in " + scratch_folder().string());
  });
}

SourcePtr Scratch::finish() && {
  held_.resize(size_ % kBlockBytes);
  if (size_ <= kMostHeldBytes) {
    held_.shrink_to_fit();
    return memory_source(std::move(held_));
  }
  write_held();
  writing_.get();
  return source_of_nameless(std::move(file_), "its unpacked copy");
}

SourcePtr with_random_access(const SourcePtr& source) {
  if (!source->sequential()) return source;
  Scratch copy;
  copy.append(*source);
  return std::move(copy).finish();
}

}  // namespace traindiff::formats
