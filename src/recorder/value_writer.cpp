#include "recorder/value_writer.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

namespace traindiff::recorder {
namespace {

const char* safetensors_dtype(DType dtype) {
  constexpr auto kNames = std::to_array<std::pair<DType, const char*>>({
      {DType::kBool, "BOOL"},
      {DType::kUInt8, "U8"},
      {DType::kInt8, "I8"},
      {DType::kUInt16, "U16"},
      {DType::kInt16, "I16"},
      {DType::kUInt32, "U32"},
      {DType::kInt32, "I32"},
      {DType::kUInt64, "U64"},
      {DType::kInt64, "I64"},
      {DType::kFloat16, "F16"},
      {DType::kBFloat16, "BF16"},
      {DType::kFloat32, "F32"},
      {DType::kFloat64, "F64"},
  });
  const auto* found = std::find_if(kNames.begin(), kNames.end(),
                                   [&](const auto& entry) { return entry.first == dtype; });
  return found == kNames.end() ? nullptr : found->second;
}

}  // namespace

std::string header_of(std::span<const TensorValue> values) {
  nlohmann::json header;
  uint64_t offset = 0;
  for (const auto& [tensor, digest, bytes] : values) {
    const char* dtype = safetensors_dtype(tensor->dtype);
    header[tensor->key()] = {
        {"dtype", dtype != nullptr ? dtype : "U8"},
        {"shape", dtype != nullptr ? tensor->shape : Shape{static_cast<int64_t>(bytes->size())}},
        {"data_offsets", {offset, offset + bytes->size()}}};
    offset += bytes->size();
  }
  std::string text = header.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  text.append(-text.size() % 8, ' ');
  const uint64_t size = text.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + text;
}

void write_values(const fs::path& path, std::span<const TensorValue> values) {
  fs::create_directories(path.parent_path());
  const FileDescriptor file = open_file(path, O_WRONLY | O_CREAT | O_EXCL);
  write_all(file, header_of(values), path);
  for (const TensorValue& value : values) {
    for_each_piece(*value.bytes, [&](Bytes piece) {
      write_all(file, {reinterpret_cast<const char*>(piece.data()), piece.size()}, path);
    });
  }
}

void for_each_piece(const Source& source, const std::function<void(Bytes)>& visit) {
  constexpr uint64_t kPieceBytes = 4U << 20U;
  std::vector<std::byte> buffer(std::min(source.size(), kPieceBytes));
  const Reader read = source.open();
  for (uint64_t offset = 0; offset < source.size(); offset += kPieceBytes) {
    const MutableBytes piece(buffer.data(), std::min(kPieceBytes, source.size() - offset));
    read(offset, piece);
    visit(piece);
  }
}

}  // namespace traindiff::recorder
