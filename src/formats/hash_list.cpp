#include "formats/hash_list.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <set>
#include <utility>

#include <array>
#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/support/limits.hpp"
#include "formats/support/quoting.hpp"

namespace traindiff::formats {
namespace {

constexpr std::string_view kSignature = "traindiff-hash";
constexpr std::string_view kVersion = "2";
constexpr std::array<std::string_view, 3> kValueWords = {"value", "setting", "doubtful"};
constexpr std::string_view kAttribute = "attribute";

void append_field(std::string& record, std::string_view field) {
  const uint64_t size = field.size();
  record.append(reinterpret_cast<const char*>(&size), sizeof size).append(field);
}

std::vector<const Tensor*> sorted_by_name(const std::vector<Tensor>& tensors) {
  std::vector<const Tensor*> sorted;
  sorted.reserve(tensors.size());
  for (const Tensor& tensor : tensors) sorted.push_back(&tensor);
  // Numbered names come in long sorted runs, which merge fast and are the worst case of std::sort.
  std::stable_sort(sorted.begin(), sorted.end(), [](const Tensor* left, const Tensor* right) {
    return left->name < right->name;
  });
  return sorted;
}

std::string shape_field(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ",")); }

void append_tensors(std::string& record, const std::vector<Tensor>& tensors) {
  for (const Tensor* tensor : sorted_by_name(tensors)) {
    append_field(record, tensor->name);
    append_field(record, dtype_name(tensor->dtype));
    append_field(record, shape_field(tensor->shape));
    append_field(record, tensor->stored_digest.value().hex());
  }
}

void append_lines(std::string& text, std::string_view lead, const std::vector<Tensor>& tensors) {
  for (const Tensor* tensor : sorted_by_name(tensors)) {
    text += fmt::format("{}{}  {}{}  {}\n", lead, tensor->stored_digest.value().hex(),
                        dtype_name(tensor->dtype), shape_field(tensor->shape),
                        formats::quoted_name(tensor->name));
  }
}

std::vector<const PlainValue*> sorted_by_name(const std::vector<PlainValue>& values) {
  std::vector<const PlainValue*> sorted;
  sorted.reserve(values.size());
  for (const PlainValue& value : values) sorted.push_back(&value);
  std::stable_sort(sorted.begin(), sorted.end(),
                   [](auto* left, auto* right) { return left->name < right->name; });
  return sorted;
}

std::string value_lines(const std::vector<PlainValue>& values) {
  std::string text;
  for (const PlainValue* value : sorted_by_name(values)) {
    text += fmt::format("{} {}  {}  {}\n", kAttribute, value->essence.hex(),
                        kValueWords.at(static_cast<size_t>(value->standing)),
                        formats::quoted_name(value->name));
  }
  return text;
}

// Removes the first word from `rest` and returns it.
std::string_view next_word(std::string_view& rest) {
  const std::string_view word = rest.substr(0, rest.find_first_of(" \t"));
  rest = trimmed(rest.substr(word.size()));
  return word;
}

template <typename Number>
bool parse_number(std::string_view text, Number& number, int base = 10) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  return error == std::errc() && end == text.end();
}

Tensor parse_tensor(std::string_view digest, std::string_view rest) {
  Tensor tensor{.stored_digest = parse_digest(digest)};
  const std::string_view type = next_word(rest);
  const size_t bracket = type.find('[');
  const std::optional<DType> dtype = dtype_named(type.substr(0, bracket));
  bool valid = dtype && bracket != std::string_view::npos && type.ends_with(']');
  if (valid) {
    for (const std::string& extent :
         split(type.substr(bracket + 1, type.size() - bracket - 2), ',')) {
      valid = valid && parse_number(extent, tensor.shape.emplace_back());
    }
  }
  if (!valid) {
    throw Error(fmt::format("'{}' is not a type such as float32[16,64]", shortened(type, 60)));
  }
  formats::checked_element_count(tensor.shape);
  tensor.dtype = *dtype;
  tensor.name = formats::unquoted_name(rest);
  return tensor;
}

class ListParser {
 public:
  void line(std::string_view rest) {
    const std::string_view word = next_word(rest);
    if (total_) throw Error("it follows the total, which ends a list");
    if (!std::exchange(started_, true)) return check_version(word, rest);
    if (word == "total") {
      total_ = parse_digest(rest);
    } else if (word == "checkpoint" || word == "file") {
      checkpoints_.push_back({.name = formats::unquoted_name(rest), .is_other = word == "file"});
      names_.clear();
    } else {
      if (checkpoints_.empty()) checkpoints_.emplace_back();
      const bool is_attribute = word == kAttribute;
      const std::string_view digest = is_attribute ? next_word(rest) : word;
      HashedCheckpoint& checkpoint = checkpoints_.back();
      std::string_view name = rest;
      const auto* kind = std::find(kValueWords.begin(), kValueWords.end(), next_word(name));
      if (is_attribute && kind != kValueWords.end()) {
        return checkpoint.values.push_back(
            {formats::unquoted_name(name), "digest " + std::string(digest.substr(0, 12)),
             static_cast<Standing>(kind - kValueWords.begin()), parse_digest(digest)});
      }
      const Tensor& tensor = (is_attribute ? checkpoint.attributes : checkpoint.tensors)
                                 .emplace_back(parse_tensor(digest, rest));
      if (!names_.emplace(is_attribute, tensor.name).second)
        throw Error("its tensor is listed twice");
    }
  }

  bool lacks_values() const { return lacks_values_; }

  std::vector<HashedCheckpoint> finish() {
    if (!total_) throw Error("it is truncated: its last line, the total, is missing");
    if (checkpoints_.empty()) throw Error("it lists no tensor");
    if (digest_of_whole(checkpoints_) != *total_) {
      throw Error(
          "its lines do not add up to its total, so it was edited or damaged; to leave "
          "tensors out, use --exclude");
    }
    return std::move(checkpoints_);
  }

 private:
  void check_version(std::string_view word, std::string_view version) {
    if (word != kSignature) throw Error(fmt::format("a list starts with '{}'", kSignature));
    lacks_values_ = version == "1";
    if (version == kVersion || lacks_values_) return;
    throw Error(
        fmt::format("version '{}' is unknown to this traindiff, which reads up to version {}; "
                    "upgrade it",
                    shortened(version, 40), kVersion));
  }

  bool started_ = false;
  bool lacks_values_ = false;
  std::vector<HashedCheckpoint> checkpoints_;
  std::set<std::pair<bool, std::string>> names_;
  std::optional<Digest> total_;
};

std::vector<HashedCheckpoint> parse_lines(const std::string& text, ListParser& parser) {
  size_t number = 0;
  for (const std::string& whole : split(text, '\n')) {
    ++number;
    const std::string_view line = trimmed(whole);
    if (line.empty() || line.starts_with('#')) continue;
    try {
      parser.line(line);
    } catch (const Error& error) {
      throw Error(fmt::format("line {}: {}", number, error.what()));
    }
  }
  return parser.finish();
}

}  // namespace

Digest parse_digest(std::string_view word) {
  Digest digest;
  if (word.size() != 32 || !parse_number(word.substr(0, 16), digest.high, 16) ||
      !parse_number(word.substr(16), digest.low, 16)) {
    throw Error(fmt::format("'{}' is not a digest of 32 hexadecimal digits", shortened(word, 40)));
  }
  return digest;
}

std::vector<Tensor> hashed_tensors(const std::vector<Tensor>& tensors, const Progress& progress) {
  std::vector<const Tensor*> all;
  all.reserve(tensors.size());
  for (const Tensor& tensor : tensors) all.push_back(&tensor);
  const std::vector<Digest> digests = digests_of(all, progress);
  std::vector<Tensor> hashed;
  hashed.reserve(all.size());
  for (size_t i = 0; i < all.size(); ++i)
    hashed.push_back({all[i]->name, all[i]->dtype, all[i]->shape, nullptr, digests[i]});
  return hashed;
}

std::vector<PlainValue> counted_values(std::vector<PlainValue> values) {
  std::erase_if(values, [](auto& value) { return value.standing == Standing::kBookkeeping; });
  return values;
}

Digest digest_of_whole(const HashedCheckpoint& checkpoint) {
  std::string record;
  append_tensors(record, checkpoint.tensors);
  if (!checkpoint.attributes.empty()) append_field(record, kAttribute);
  append_tensors(record, checkpoint.attributes);
  if (!checkpoint.values.empty()) append_field(record, value_lines(checkpoint.values));
  return digest_of_text(record);
}

Digest digest_of_whole(const std::vector<HashedCheckpoint>& checkpoints) {
  if (checkpoints.size() == 1) return digest_of_whole(checkpoints.front());
  std::string record;
  for (const HashedCheckpoint& checkpoint : checkpoints) {
    append_field(record, checkpoint.name);
    append_field(record, digest_of_whole(checkpoint).hex());
  }
  return digest_of_text(record);
}

std::string format_hash_list(const std::vector<HashedCheckpoint>& checkpoints) {
  std::string text = fmt::format("{} {}\n", kSignature, kVersion);
  for (const HashedCheckpoint& checkpoint : checkpoints) {
    if (checkpoints.size() > 1 || checkpoint.is_other)
      text += (checkpoint.is_other ? "file " : "checkpoint ") +
              formats::quoted_name(checkpoint.name) + "\n";
    append_lines(text, "", checkpoint.tensors);
    append_lines(text, fmt::format("{} ", kAttribute), checkpoint.attributes);
    text += value_lines(checkpoint.values);
  }
  return text + "total " + digest_of_whole(checkpoints).hex() + "\n";
}

bool is_listed_by_version_1(const Checkpoint& checkpoint) {
  static const std::set<std::string> formats = {"safetensors",
                                                "torch.save",
                                                "npy",
                                                "npz",
                                                "pickle",
                                                "Flax msgpack",
                                                "Orbax",
                                                "HDF5",
                                                "Keras",
                                                "GGUF",
                                                "ONNX",
                                                "TensorFlow",
                                                "torch.distributed.checkpoint"};
  return !checkpoint.is_packed && formats.contains(checkpoint.format);
}

bool is_hash_list(const Source& file) {
  for (const std::string& whole : split(normalised_text(read_start(file, 4096)), '\n')) {
    const std::string_view line = trimmed(whole);
    if (!line.empty() && !line.starts_with('#')) return line.starts_with(kSignature);
  }
  return false;
}

Series parse_hash_list(const Source& file, const std::string& label) try {
  formats::check_limit(file.size(), 10 * formats::kMostHeaderBytes, "bytes");
  Series series{label};
  ListParser parser;
  for (HashedCheckpoint& each :
       parse_lines(normalised_text(read_start(file, file.size())), parser)) {
    const auto checkpoint = std::make_shared<Checkpoint>(
        Checkpoint{.label = each.name.empty() ? label : fmt::format("{} in {}", each.name, label),
                   .format = "hash list",
                   .tensors = std::move(each.tensors),
                   .attributes = std::move(each.attributes),
                   .values = std::move(each.values)});
    (each.is_other ? series.others : series.entries).push_back({each.name, [checkpoint] {
                                                                  return *checkpoint;
                                                                }});
  }
  series.lacks_values = parser.lacks_values();
  return series;
} catch (const Error& error) {
  throw Error(fmt::format("cannot read the hash list {}: {}", label, error.what()));
}

}  // namespace traindiff::formats
