#include "formats/shards.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <unordered_set>

#include "base/text.hpp"
#include "formats/file_formats.hpp"
#include "formats/support/json.hpp"

namespace traindiff::formats {
namespace {

constexpr std::string_view kOf = "-of-";
constexpr const char* kDigits = "0123456789";

void read_shard(const std::string& name, CheckpointBuilder& builder) try {
  NamedFile file{builder.open_part(name), name, builder.nesting()};
  if (is_compressed(*file.content)) builder.set_packed();
  file = uncompressed(file);
  const FileFormat* format = format_of(*file.content);
  if (format != nullptr && format->recognises == looks_like_shard_index) {
    throw Error("it is an index, where tensors should be");
  }
  read_content(file, builder);
} catch (const Error& error) {
  throw Error(fmt::format("shard {}: {}", name, error.what()));
}

}  // namespace

bool looks_like_shard_index(std::string_view head, const Source& file) {
  constexpr uint64_t kMostMetadataBytes = 1U << 20U;
  if (head.starts_with("\xEF\xBB\xBF")) head.remove_prefix(3);
  return trimmed(head).starts_with('{') &&
         read_start(file, kMostMetadataBytes).find("\"weight_map\"") != std::string::npos;
}

void read_shard_index(const SourcePtr& file, CheckpointBuilder& builder) {
  const Json index = parse_json(*file);
  const std::vector<Json>& weights = index["weight_map"].members();
  std::set<std::string> shards;
  for (const Json& weight : weights) {
    // Keras maps groups, not tensors, and each to a list of files.
    if (weight.type != Json::Type::kArray) shards.insert(weight.string());
    for (const Json& shard : weight.children) shards.insert(shard.string());
  }
  for (const std::string& shard : shards) read_shard(shard, builder);

  std::unordered_set<std::string_view> found;
  for (const Tensor& tensor : builder.so_far().tensors) found.insert(tensor.name);
  for (const UnreadableTensor& tensor : builder.so_far().unreadable) found.insert(tensor.name);
  for (const Scalar& scalar : builder.so_far().scalars) found.insert(scalar.name);
  for (const Json& weight : weights) {
    if (found.contains(weight.key) || weight.key.starts_with('/')) continue;
    throw Error(
        fmt::format("the index puts tensor '{}' in {}, where it is missing; the files come "
                    "from different saves",
                    weight.key, weight.text));
  }
}

std::optional<std::string> shard_pattern(const std::string& file_name) {
  constexpr size_t kWidth = 5;
  const size_t of = file_name.rfind(kOf);
  if (of == std::string::npos || of == 0) return std::nullopt;
  const std::string total = file_name.substr(of + kOf.size());
  if (std::min(total.find_first_not_of(kDigits), total.size()) != kWidth) return std::nullopt;
  if (file_name[of - 1] == '*') return file_name;
  const size_t number = file_name.find_last_not_of(kDigits, of - 1) + 1;
  if (of - number != kWidth) return std::nullopt;
  return file_name.substr(0, number) + "*" + file_name.substr(of);
}

void read_numbered_shards(const std::string& pattern, CheckpointBuilder& builder) {
  const size_t of = pattern.rfind(kOf);
  const int total = std::stoi(pattern.substr(of + kOf.size()));
  const auto shard = [&](int number) {
    return fmt::format("{}{:05}{}", pattern.substr(0, of - 1), number, pattern.substr(of));
  };
  // Most writers count from one, some from zero, and a few from zero up to the total itself.
  const bool from_zero = builder.tree().has(builder.folder() / shard(0));
  const bool to_total = !from_zero || builder.tree().has(builder.folder() / shard(total));
  for (int number = from_zero ? 0 : 1; number < total + (to_total ? 1 : 0); ++number) {
    read_shard(shard(number), builder);
  }
}

}  // namespace traindiff::formats
