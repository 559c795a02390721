#include "baselines/stored_values.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>

#include <nlohmann/json.hpp>
#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/checkpoint.hpp"
#include "tensor/file.hpp"

namespace traindiff::baselines {
namespace {

using Json = nlohmann::ordered_json;

// It comes first in the header, and marks the file as ours.
Json metadata() { return {{"__metadata__", {{"content", "traindiff baseline values 1"}}}}; }

// "F32" or "BF16"; "" for a dtype that is stored as its bytes.
std::string safetensors_name(DType dtype) {
  if (dtype > DType::kFloat64) return "";
  if (dtype == DType::kBool) return "BOOL";
  if (dtype == DType::kBFloat16) return "BF16";
  return fmt::format("{}{}", static_cast<char>(std::toupper(dtype_name(dtype)[0])),
                     8 * dtype_size(dtype));
}

// Named as "parameter/fc.weight", after "2:" in the third training or file.
std::vector<Tensor> weights_of(const Baseline& baseline) {
  std::vector<Tensor> weights;
  std::set<std::string> seen;  // Replicas are stored once.
  for (size_t part = 0; part < baseline.parts.size(); ++part) {
    for (const Baseline::Item& item : baseline.parts[part].items) {
      const Kind kind = item.tensor.kind;
      if (kind != Kind::kParameter && kind != Kind::kBuffer && kind != Kind::kFile) continue;
      if (!item.final_values || !seen.insert(item.final_digest).second) continue;
      std::optional<Tensor> tensor = item.final_values();
      if (!tensor || !tensor->values) {
        throw Error(fmt::format(
            "the values of {} did not fit within --disk or the free space; give a larger --disk",
            item.tensor.name));
      }
      tensor->name = (part == 0 ? "" : fmt::format("{}:", part)) + printable(item.tensor.key());
      weights.push_back(std::move(*tensor));
    }
  }
  return weights;
}

std::string header_of(const std::vector<Tensor>& weights) {
  Json header = metadata();
  uint64_t offset = 0;
  for (const Tensor& tensor : weights) {
    const std::string dtype = safetensors_name(tensor.dtype);
    const uint64_t size = byte_size(tensor);
    // The names are unique, and looking each up would take quadratic time.
    header.get_ref<Json::object_t&>().emplace_back(
        tensor.name,
        Json{{"dtype", dtype.empty() ? "U8" : dtype},
             {"shape", dtype.empty() ? Shape{static_cast<int64_t>(size)} : tensor.shape},
             {"data_offsets", {offset, offset + size}}});
    offset += size;
  }
  std::string json = header.dump();
  json.append(-json.size() % 8, ' ');
  const uint64_t length = json.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + json;
}

void append_values(const FileDescriptor& file, const Source& values, const fs::path& path) {
  constexpr uint64_t kBlockBytes = 1U << 20U;
  const Reader read = values.open();
  std::string block;
  for (uint64_t offset = 0; offset < values.size(); offset += block.size()) {
    block.resize(std::min(kBlockBytes, values.size() - offset));
    read(offset, std::as_writable_bytes(std::span(block)));
    write_all(file, block, path);
  }
}

}  // namespace

fs::path values_path(const fs::path& baseline) { return baseline.string() + ".safetensors"; }

void check_values_destination(const fs::path& path) {
  std::error_code ignored;
  if (!fs::exists(path, ignored)) return;
  std::string start = metadata().dump();
  start.pop_back();  // The tensors come before the closing brace.
  if (fs::is_regular_file(path, ignored) &&
      read_start(*open_source(path), sizeof(uint64_t) + start.size()).ends_with(start)) {
    return;
  }
  throw Error(
      fmt::format("the values would overwrite {}, which does not hold a baseline's values; move it "
                  "away, or give the baseline another name",
                  path.string()));
}

void write_stored_values(const fs::path& path, const Baseline& baseline) {
  const std::vector<Tensor> weights = weights_of(baseline);
  const fs::path temporary = fmt::format("{}.{}.partial", path.string(), ::getpid());
  try {
    const FileDescriptor file = open_file(temporary, O_WRONLY | O_CREAT | O_TRUNC);
    write_all(file, header_of(weights), path);
    for (const Tensor& tensor : weights) append_values(file, *tensor.values, path);
    fs::rename(temporary, path);
  } catch (const std::exception&) {
    ::unlink(temporary.c_str());
    throw;
  }
}

StoredValues::StoredValues(const fs::path& path) {
  for (Tensor& tensor : formats::open_checkpoint(path).tensors) {
    std::string key = tensor.name.substr(
        std::min(tensor.name.size(), tensor.name.find_first_not_of("0123456789:")));
    tensors_.emplace(std::move(key), std::move(tensor));
  }
}

std::optional<Tensor> StoredValues::find(const Baseline::Item& item) const {
  const Declaration& declared = item.tensor;
  for (auto [stored, end] = tensors_.equal_range(printable(declared.key())); stored != end;
       ++stored) {
    if (byte_size(stored->second) != declared.byte_size()) continue;
    const Tensor tensor{declared.name, declared.dtype, declared.shape, stored->second.values};
    if (final_digest_of(declared, digest_of(tensor)) == item.final_digest) return tensor;
  }
  return std::nullopt;
}

}  // namespace traindiff::baselines
