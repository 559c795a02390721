#include "formats/embedded.hpp"

#include "formats/file_formats.hpp"
#include "formats/support/member_tree.hpp"

namespace traindiff::formats {
namespace {

constexpr uint64_t kLeastComparedBytes = 4096;
constexpr size_t kMostDepth = 2;

}  // namespace

std::optional<Checkpoint> read_embedded(const NamedFile& file) try {
  if (format_of(*file.content) == nullptr) return std::nullopt;
  const TreePtr nothing = std::make_shared<MemberTree>("", std::vector<Member>(), file.nesting);
  CheckpointBuilder builder(file.name, "", nothing);
  read_content(file, builder);
  return std::move(builder).finish();
} catch (const Error&) {
  return std::nullopt;
}

void add_embedded_bytes(CheckpointBuilder& builder, const Name& name, const SourcePtr& bytes) {
  const Name attribute = name.as_attribute();
  const NamedFile file{bytes, "value", builder.nesting().within_value()};
  if (const std::optional<Checkpoint> inner =
          file.nesting.values_around() <= kMostDepth ? read_embedded(file) : std::nullopt) {
    builder.add_all(attribute, *inner);
  } else if (bytes->size() >= kLeastComparedBytes) {
    builder.add_tensor(attribute, [&] {
      return Array{DType::kBits8, {static_cast<int64_t>(bytes->size())}, bytes};
    });
  } else {
    builder.add_scalar(name, bytes_scalar(bytes));
  }
}

}  // namespace traindiff::formats
