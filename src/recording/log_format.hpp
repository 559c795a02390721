#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/digest.hpp"
#include "tensor/dtype.hpp"
#include "tensor/kind.hpp"

// The log of one process. docs/reference/formats.md has the byte layout.
namespace traindiff::inline recording {

inline constexpr std::string_view kLogMagic = "traindiff log 1\n";
inline constexpr uint32_t kLargestFrame = 64U << 20U;
inline constexpr std::string_view kSettingPrefix = "optimizer:";
// The setting by which a step's losses were multiplied before their backward passes.
inline constexpr std::string_view kLossScale = "optimizer:loss scale";

enum class FrameType : char {
  kNote = 'N',
  kDeclaration = 'D',
  kSnapshot = 'S',
  kFailure = 'F',
  kEnd = 'E',
};

// Chained through `previous`, so a dropped or moved frame is noticed too.
uint64_t frame_checksum(std::string_view frame, uint64_t previous);

struct Declaration {
  std::string name;
  Kind kind = Kind::kParameter;
  DType dtype = DType::kFloat32;
  Shape shape;
  // State that is not being trained, such as a frozen or EMA module. It may yet be overwritten,
  // so it counts only if it still differs when last seen.
  bool bystander = false;

  uint64_t byte_size() const { return element_count(shape) * dtype_size(dtype); }
  // Unique within a snapshot, and the same in every run.
  std::string key() const { return std::string(kind_name(kind)) + "/" + name; }
  // A number that steers an optimizer, as "optimizer:lr". Like a generator, it is evidence.
  bool is_setting() const { return kind == Kind::kGenerator && name.starts_with(kSettingPrefix); }
  // One digest for what a model gave in all its evaluation passes of a step. It has no values, and
  // its first extent counts the passes.
  bool is_evaluation() const {
    return kind == Kind::kOutput && dtype == DType::kUInt8 && shape.size() == 2 && shape[1] == 0;
  }
  bool operator==(const Declaration&) const = default;
};

struct Entry {
  uint32_t id = 0;  // the position of the tensor's declaration in the log
  Digest digest;
  bool has_nan = false;  // looked for in losses and outputs, and in the first and final state
  std::optional<std::array<std::byte, 8>> value;  // a scalar loss
};

// In the order in which they can follow one update.
enum class Phase : uint8_t { kUpdate = 0, kFinal = 1, kInitial = 2 };

struct Moment {
  int64_t step = 0;
  Phase phase = Phase::kUpdate;

  auto operator<=>(const Moment&) const = default;
  // "step7", "final7" or "initial0".
  std::string label() const;
};

struct Snapshot {
  Moment moment;
  double seconds = 0;  // since the previous snapshot
  std::vector<Entry> entries;
};

// Which training a process does. Processes of one rank that train one after another are parts of
// one lane; those that train at the same time take different lanes.
struct Place {
  int rank = 0;
  int lane = 0;
  int part = 0;
  bool is_passes = false;  // its steps are forward passes and fits, made before any update

  auto operator<=>(const Place&) const = default;
  // "rank0-lane0-part0" or "passes-rank0-lane0-part0", the name of the log and of the folder of
  // values.
  std::string name() const;
  static std::optional<Place> parse(const std::string& name);
};

}  // namespace traindiff::inline recording
