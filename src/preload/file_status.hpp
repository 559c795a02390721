#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include "preload/journal_format.hpp"

// Plain questions about files. Nothing here allocates, so it is safe after vfork.
namespace traindiff::preload {

inline constexpr int64_t kNanoseconds = 1'000'000'000;

struct FileStatus {
  bool exists = false;
  uint64_t identity = 0;  // of the device, the inode and the time of birth
  uint32_t mode = 0;
  uint32_t owner = 0;
  uint32_t group = 0;
  uint32_t links = 0;
  Stamp stamp;
  int64_t accessed_ns = 0;

  bool is_file() const { return S_ISREG(mode); }
  bool is_folder() const { return S_ISDIR(mode); }
  bool is_link() const { return S_ISLNK(mode); }
};

// A path as the *at calls take it. With an empty `path`, it is the descriptor's own file.
struct Location {
  int folder = AT_FDCWD;
  const char* path = "";
  bool follow = false;  // a symbolic link at its end
};

FileStatus status_of(const Location& where);
inline FileStatus status_of(const char* path) { return status_of({.path = path}); }

// The absolute path without links. Only its last name need not exist. False, with errno, otherwise.
bool resolve(const Location& where, PathBuffer& resolved);

std::string_view last_name(std::string_view path);
bool is_within(std::string_view path, std::string_view folder);
int64_t folder_modified_ns(const char* path);

// Copies the whole of `from` over the start of `to`, and cuts `to` to that length.
bool copy_content(int from, int to);

// Of the few kilobytes before `end`.
uint64_t hash_before(int descriptor, int64_t end, int64_t most_bytes = INT64_MAX);

}  // namespace traindiff::preload
