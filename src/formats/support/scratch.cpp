#include "formats/support/scratch.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/byte_size.hpp"
#include "base/error.hpp"
#include "tensor/file.hpp"

namespace traindiff::formats {
namespace {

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

void Scratch::append(std::string_view bytes) {
  size_ += bytes.size();
  if (held_.size() + bytes.size() < kBufferBytes) {
    held_ += bytes;
    return;
  }
  write(held_);
  held_.clear();
  write(bytes);
}

void Scratch::append(const Source& source) {
  const Reader read = source.open();
  std::string block;
  for (uint64_t done = 0; done < source.size(); done += block.size()) {
    block.resize(std::min<uint64_t>(source.size() - done, kBufferBytes));
    read(done, std::as_writable_bytes(std::span(block)));
    append(block);
  }
}

void Scratch::write(std::string_view bytes) {
  if (bytes.empty()) return;
  if (!file_) file_ = make_nameless_file();
  check_room(file_, size_);
  write_all(file_, bytes, "its unpacked copy in " + scratch_folder().string());
}

SourcePtr Scratch::finish() && {
  if (!file_) return memory_source(std::move(held_));
  write(held_);
  return source_of_nameless(std::move(file_), "its unpacked copy");
}

SourcePtr with_random_access(const SourcePtr& source) {
  if (!source->sequential()) return source;
  Scratch copy;
  copy.append(*source);
  return std::move(copy).finish();
}

}  // namespace traindiff::formats
