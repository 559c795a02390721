#pragma once

#include <string>
#include <string_view>

#include "base/files.hpp"
#include "recording/log_format.hpp"

namespace traindiff::inline recording {

// Appends frames. Every call but `declare` reaches the file before it returns, so a killed
// process leaves all its complete steps.
class LogWriter {
 public:
  explicit LogWriter(fs::path path);

  void rename(const fs::path& path);
  void note(std::string_view json);
  void declare(const Declaration& declaration);
  void snapshot(const Snapshot& snapshot);
  void failure(std::string_view reason);
  void end();

 private:
  void append(FrameType type, std::string_view payload);
  void flush();

  fs::path path_;
  FileDescriptor file_;
  std::string pending_{kLogMagic};
  uint64_t checksum_ = 0;
};

}  // namespace traindiff::inline recording
