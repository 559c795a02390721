#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "recording/log_format.hpp"

namespace traindiff::inline recording {

// Reads a log one snapshot at a time. A cut or damaged log ends at its last sound frame.
class LogReader {
 public:
  explicit LogReader(fs::path path);

  std::optional<Snapshot> next();
  // Gives up the file and the buffer until `next` needs them, so that thousands can be open.
  void suspend();

  // These cover what has been read so far.
  const std::vector<Declaration>& declarations() const { return declarations_; }
  const std::vector<std::string>& notes() const { return notes_; }
  bool has_ended() const { return ended_ || !failure_.empty(); }

  // Once `next` has given nothing: why the log is not the whole training, or "" if it is.
  std::string defect() const;

 private:
  void open();
  bool read_frame(FrameType& type, std::string_view& payload);

  fs::path path_;
  long suspended_at_ = 0;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::string frame_;
  uint64_t checksum_ = 0;
  std::vector<Declaration> declarations_;
  std::vector<std::string> notes_;
  std::string failure_;
  bool damaged_ = false;
  bool ended_ = false;
};

}  // namespace traindiff::inline recording
