#include "recording/log_reader.hpp"

#include <cstring>

#include "base/error.hpp"

namespace traindiff::inline recording {
namespace {

struct MalformedFrame {};

class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : bytes_(bytes) {}

  size_t left() const { return bytes_.size(); }

  std::string_view take(size_t size) {
    if (size > bytes_.size()) throw MalformedFrame();
    const std::string_view taken = bytes_.substr(0, size);
    bytes_.remove_prefix(size);
    return taken;
  }

  template <typename T>
  T get() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  std::string_view text() { return take(get<uint32_t>()); }

 private:
  std::string_view bytes_;
};

Declaration parse_declaration(Cursor cursor) {
  Declaration declaration;
  declaration.kind = cursor.get<Kind>();
  declaration.bystander = cursor.get<uint8_t>() != 0;
  declaration.name = cursor.text();
  const std::optional<DType> dtype = dtype_named(cursor.text());
  if (!dtype || declaration.kind > Kind::kOutput) throw MalformedFrame();
  declaration.dtype = *dtype;
  for (auto axes = cursor.get<uint32_t>(); axes > 0; --axes) {
    declaration.shape.push_back(cursor.get<int64_t>());
  }
  return declaration;
}

Snapshot parse_snapshot(Cursor cursor, size_t declared) {
  Snapshot snapshot;
  snapshot.moment.phase = cursor.get<Phase>();
  snapshot.moment.step = cursor.get<int64_t>();
  snapshot.seconds = cursor.get<double>();
  constexpr size_t kSmallestEntry = sizeof(uint32_t) + sizeof(Digest) + 1;
  snapshot.entries.reserve(cursor.left() / kSmallestEntry);
  while (cursor.left() > 0) {
    Entry& entry = snapshot.entries.emplace_back();
    entry.id = cursor.get<uint32_t>();
    entry.digest.high = cursor.get<uint64_t>();
    entry.digest.low = cursor.get<uint64_t>();
    const auto flags = cursor.get<uint8_t>();
    entry.has_nan = (flags & 1U) != 0;
    if ((flags & 2U) != 0) entry.value = cursor.get<std::array<std::byte, 8>>();
    if (entry.id >= declared) throw MalformedFrame();
  }
  return snapshot;
}

}  // namespace

LogReader::LogReader(fs::path path) : path_(std::move(path)), file_(nullptr, &std::fclose) {
  open();
  std::string magic(kLogMagic.size(), '\0');
  damaged_ = std::fread(magic.data(), magic.size(), 1, file_.get()) != 1 || magic != kLogMagic;
}

void LogReader::open() {
  file_.reset(std::fopen(path_.c_str(), "rbe"));
  if (!file_ || (suspended_at_ > 0 && std::fseek(file_.get(), suspended_at_, SEEK_SET) != 0))
    throw_system_error("open " + path_.string());
}

void LogReader::suspend() {
  if (!file_) return;
  suspended_at_ = std::ftell(file_.get());
  file_.reset();
  std::string().swap(frame_);
}

bool LogReader::read_frame(FrameType& type, std::string_view& payload) {
  constexpr size_t kHead = sizeof(uint32_t) + sizeof(FrameType);
  frame_.resize(kHead);
  const size_t got = std::fread(frame_.data(), 1, kHead, file_.get());
  if (got == 0) return false;
  Cursor head(std::string_view(frame_).substr(0, got));
  const auto size = head.get<uint32_t>();
  type = head.get<FrameType>();
  if (size > kLargestFrame) throw MalformedFrame();
  frame_.resize(kHead + size);
  uint64_t stored = 0;
  if (std::fread(frame_.data() + kHead, 1, size, file_.get()) != size ||
      std::fread(&stored, sizeof stored, 1, file_.get()) != 1 ||
      stored != frame_checksum(frame_, checksum_)) {
    throw MalformedFrame();
  }
  checksum_ = stored;
  payload = std::string_view(frame_).substr(kHead);
  return true;
}

std::optional<Snapshot> LogReader::next() {
  if (!file_) open();
  FrameType type{};
  std::string_view payload;
  try {
    while (!damaged_ && read_frame(type, payload)) {
      switch (type) {
        case FrameType::kSnapshot:
          return parse_snapshot(Cursor(payload), declarations_.size());
        case FrameType::kDeclaration:
          declarations_.push_back(parse_declaration(Cursor(payload)));
          break;
        case FrameType::kNote:
          notes_.emplace_back(payload);
          break;
        case FrameType::kFailure:
          if (failure_.empty()) failure_ = payload;
          break;
        case FrameType::kEnd:
          ended_ = true;
          break;
        default:
          throw MalformedFrame();
      }
    }
  } catch (const MalformedFrame&) {
    damaged_ = true;
  }
  return std::nullopt;
}

std::string LogReader::defect() const {
  if (!failure_.empty()) return failure_;
  if (damaged_) return "its log is truncated or damaged";
  return ended_ ? "" : "a training process ended before its final state was recorded";
}

}  // namespace traindiff::inline recording
