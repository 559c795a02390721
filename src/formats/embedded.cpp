#include "formats/embedded.hpp"

#include "formats/file_formats.hpp"

namespace traindiff::formats {
namespace {

constexpr uint64_t kLeastComparedBytes = 4096;
constexpr size_t kMostDepth = 2;

}  // namespace

std::optional<Checkpoint> read_embedded(const std::string& label, const SourcePtr& bytes,
                                        size_t depth) {
  if (depth > kMostDepth || format_of(*bytes) == nullptr) return std::nullopt;
  const fs::path own_name = "embedded";
  const auto open = [&](const fs::path& path) {
    if (path != own_name) throw Error("it refers to another file");
    return bytes;
  };
  CheckpointBuilder builder(label, "", open, depth);
  try {
    read_any_file(own_name, builder);
  } catch (const Error&) {
    return std::nullopt;
  }
  return std::move(builder).finish();
}

void add_embedded_bytes(CheckpointBuilder& builder, const Name& name, const SourcePtr& bytes) {
  const Name attribute = name.as_attribute();
  if (const std::optional<Checkpoint> inner =
          read_embedded(builder.so_far().label, bytes, builder.depth() + 1)) {
    for (const std::vector<Tensor>* tensors : {&inner->tensors, &inner->attributes}) {
      for (const Tensor& each : *tensors) {
        builder.add_tensor(attribute.child(each.name), [&] {
          return Array{each.dtype, each.shape, each.values};
        });
      }
    }
    for (const auto& each : inner->unreadable)
      builder.add_unreadable(name.child(each.name), each.reason);
    for (const Scalar& each : inner->scalars) builder.add_scalar(name.child(each.name), each.text);
  } else if (bytes->size() >= kLeastComparedBytes) {
    builder.add_tensor(attribute, [&] {
      return Array{DType::kBits8, {static_cast<int64_t>(bytes->size())}, bytes};
    });
  } else {
    builder.add_scalar(name, bytes_scalar(bytes));
  }
}

}  // namespace traindiff::formats
