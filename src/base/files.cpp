#include "base/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>

#include "base/error.hpp"
#include "base/limited_read.hpp"

namespace traindiff::inline base {

FileDescriptor::~FileDescriptor() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

FileDescriptor open_file(const fs::path& path, int flags) {
  FileDescriptor file(::open(path.c_str(), flags | O_CLOEXEC, 0666));
  if (!file) throw_system_error(((flags & O_CREAT) != 0 ? "write " : "open ") + path.string());
  return file;
}

void write_all(const FileDescriptor& file, std::string_view bytes, const fs::path& path) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file.get(), bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) throw_system_error("write " + path.string());
    bytes.remove_prefix(static_cast<size_t>(written));
  }
}

void make_private_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw Error("cannot make the folder " + folder.string() + ": " + error.message());
  fs::permissions(folder, fs::perms::owner_all, error);
}

fs::path make_unique_folder(const fs::path& start, const std::string& advice) {
  std::string path = fs::absolute(start).string() + "XXXXXX";
  if (::mkdtemp(path.data()) == nullptr)
    throw_system_error("make a folder in " + start.parent_path().string() + " (" + advice + ")");
  return path;
}

std::string read_file(const fs::path& path) { return read_file_within(path, {SIZE_MAX, "a file"}); }

void write_file_atomically(const fs::path& path, std::string_view content) {
  const fs::path temporary = path.string() + "." + std::to_string(::getpid()) + ".partial";
  try {
    write_all(open_file(temporary, O_WRONLY | O_CREAT | O_TRUNC), content, path);
    if (::rename(temporary.c_str(), path.c_str()) != 0)
      throw_system_error("write " + path.string());
  } catch (const Error&) {
    ::unlink(temporary.c_str());
    throw;
  }
}

}  // namespace traindiff::inline base
