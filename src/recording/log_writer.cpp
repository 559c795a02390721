#include "recording/log_writer.hpp"

#include <fcntl.h>

#include "base/error.hpp"

namespace traindiff::inline recording {
namespace {

template <typename T>
void put(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void put_text(std::string& bytes, std::string_view text) {
  put(bytes, static_cast<uint32_t>(text.size()));
  bytes += text;
}

}  // namespace

LogWriter::LogWriter(fs::path path)
    : path_(std::move(path)), file_(open_file(path_, O_WRONLY | O_CREAT | O_EXCL)) {}

void LogWriter::rename(const fs::path& path) {
  fs::rename(path_, path);
  path_ = path;
}

void LogWriter::note(std::string_view json) {
  append(FrameType::kNote, json);
  flush();
}

void LogWriter::declare(const Declaration& declaration) {
  std::string payload;
  put(payload, declaration.kind);
  put(payload, static_cast<uint8_t>(declaration.bystander));
  put_text(payload, declaration.name);
  put_text(payload, dtype_name(declaration.dtype));
  put(payload, static_cast<uint32_t>(declaration.shape.size()));
  for (const int64_t extent : declaration.shape) put(payload, extent);
  append(FrameType::kDeclaration, payload);
}

void LogWriter::snapshot(const Snapshot& snapshot) {
  std::string payload;
  payload.reserve((snapshot.entries.size() + 1) * sizeof(Entry));
  put(payload, snapshot.moment.phase);
  put(payload, snapshot.moment.step);
  put(payload, snapshot.seconds);
  for (const Entry& entry : snapshot.entries) {
    put(payload, entry.id);
    put(payload, entry.digest.high);
    put(payload, entry.digest.low);
    put(payload, static_cast<uint8_t>((entry.has_nan ? 1 : 0) | (entry.value ? 2 : 0)));
    if (entry.value) put(payload, *entry.value);
  }
  append(FrameType::kSnapshot, payload);
  flush();
}

void LogWriter::failure(std::string_view reason) {
  append(FrameType::kFailure, reason);
  flush();
}

void LogWriter::end() {
  append(FrameType::kEnd, "");
  flush();
}

void LogWriter::append(FrameType type, std::string_view payload) {
  if (payload.size() > kLargestFrame) throw Error("one step holds too many tensors to record");
  const size_t start = pending_.size();
  put(pending_, static_cast<uint32_t>(payload.size()));
  put(pending_, type);
  pending_ += payload;
  checksum_ = frame_checksum(std::string_view(pending_).substr(start), checksum_);
  put(pending_, checksum_);
}

void LogWriter::flush() { write_all(file_, std::exchange(pending_, {}), path_); }

}  // namespace traindiff::inline recording
