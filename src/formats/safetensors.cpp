// A little-endian 64-bit length, a JSON header of that length, then the tensors back to back.
#include "formats/safetensors.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "base/text.hpp"
#include "formats/support/cursor.hpp"
#include "formats/support/json.hpp"
#include "formats/support/limits.hpp"
#include "formats/support/recode.hpp"

namespace traindiff::formats {
namespace {

constexpr auto kDTypes = std::to_array<std::pair<std::string_view, DType>>({
    {"F32", DType::kFloat32},
    {"BF16", DType::kBFloat16},
    {"F16", DType::kFloat16},
    {"F64", DType::kFloat64},
    {"BOOL", DType::kBool},
    {"U8", DType::kUInt8},
    {"I8", DType::kInt8},
    {"U16", DType::kUInt16},
    {"I16", DType::kInt16},
    {"U32", DType::kUInt32},
    {"I32", DType::kInt32},
    {"U64", DType::kUInt64},
    {"I64", DType::kInt64},
    {"C64", DType::kComplex64},
    {"F8_E4M3", DType::kFloat8E4M3FN},
    {"F8_E4M3FNUZ", DType::kFloat8E4M3FNUZ},
    {"F8_E5M2", DType::kFloat8E5M2},
    {"F8_E5M2FNUZ", DType::kFloat8E5M2FNUZ},
    {"F8_E8M0", DType::kFloat8E8M0FNU},
    {"F6_E2M3", DType::kFloat6E2M3FN},
    {"F6_E3M2", DType::kFloat6E3M2FN},
    {"F4", DType::kFloat4E2M1FN},
});

struct Entry {
  std::string name;
  std::string dtype;
  Shape shape;
  uint64_t begin;
  uint64_t end;
};

Entry entry_of(const Json& member) try {
  const std::vector<Json>& offsets = member["data_offsets"].array();
  if (offsets.size() != 2 || offsets[0].integer() < 0 ||
      offsets[1].integer() < offsets[0].integer()) {
    throw Error("the data offsets in its header are not a range");
  }
  return {member.key, member["dtype"].string(), member["shape"].shape(),
          static_cast<uint64_t>(offsets[0].integer()), static_cast<uint64_t>(offsets[1].integer())};
} catch (const Error& error) {
  throw Error(fmt::format("tensor '{}': {}", shortened(member.key, 200), error.what()));
}

// Bytes that belong to no tensor, or to two, could hide a difference.
void check_tiling(const std::vector<Entry>& entries, uint64_t data_size) {
  uint64_t end = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != end) {
      throw Error(
          fmt::format("the offsets in its header are wrong: tensor '{}' {} the data before it",
                      entry.name, entry.begin < end ? "overlaps" : "leaves a gap after"));
    }
    end = entry.end;
  }
  if (end > data_size) {
    throw Error(
        fmt::format("it is truncated: its header promises {} of data and {} follow; save, "
                    "copy or download it again",
                    counted(end, "byte"), grouped(data_size)));
  }
  if (end < data_size) {
    throw Error(fmt::format("its header accounts for {} of data, but {} follow",
                            counted(end, "byte"), grouped(data_size)));
  }
}

Array array_of(const Entry& entry, const SourcePtr& data) {
  for (const auto& [name, dtype] : kDTypes) {
    if (name != entry.dtype) continue;
    return {dtype, entry.shape,
            unpacked(slice(data, entry.begin, entry.end - entry.begin), encoding_of(dtype).bits,
                     element_count(entry.shape))};
  }
  throw Undecodable(fmt::format("its dtype '{}' is unknown", entry.dtype));
}

}  // namespace

bool looks_like_safetensors(std::string_view head) {
  if (head.size() <= 8 || !trimmed(head.substr(8)).starts_with('{')) return false;
  // Text has no NUL in it; a header that lies about its length still starts with a name.
  const bool binary_length = std::any_of(head.begin(), head.begin() + 8,
                                         [](char byte) { return byte <= 0 || byte > '~'; });
  const std::string_view inside = trimmed(trimmed(head.substr(8)).substr(1));
  return binary_length && (inside.empty() || inside.front() == '"' || inside.front() == '}');
}

void for_each_safetensor(const SourcePtr& file, const SafetensorsVisitor& visit) {
  Cursor cursor(file);
  const auto header_size = cursor.number<uint64_t>();
  check_header_size(header_size);
  std::vector<Entry> entries;
  for_each_member(*cursor.take(header_size), [&](const Json& member) {
    if (member.key != "__metadata__") return entries.push_back(entry_of(member));
    for (const Json& item : member.children) {
      if (visit.metadata) visit.metadata(item.key, item.text);
    }
  });
  const auto lies_before = [](const Entry& left, const Entry& right) {
    return std::tie(left.begin, left.end) < std::tie(right.begin, right.end);
  };
  if (!std::is_sorted(entries.begin(), entries.end(), lies_before)) {
    std::stable_sort(entries.begin(), entries.end(), lies_before);
  }
  check_tiling(entries, cursor.left());
  const SourcePtr data = cursor.take(cursor.left());
  for (const Entry& entry : entries)
    visit.tensor(entry.name, [&] { return array_of(entry, data); });
}

void read_safetensors(const SourcePtr& file, CheckpointBuilder& builder) {
  const auto add_tensor = [&](const std::string& name, const std::function<Array()>& decode) {
    builder.add_tensor(Name().child(name), decode);
  };
  const auto add_metadata = [&](const std::string& key, const std::string& text) {
    builder.add_scalar(Name("__metadata__").child(key), string_scalar(text));
  };
  for_each_safetensor(file, {add_tensor, add_metadata});
}

}  // namespace traindiff::formats
