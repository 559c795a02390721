// A magic string, a version, a header that is a Python dict, then the elements.
#include "formats/numpy/npy.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "formats/embedded.hpp"
#include "formats/numpy/python_literal.hpp"
#include "formats/pickle_file.hpp"
#include "formats/support/cursor.hpp"
#include "formats/support/limits.hpp"
#include "formats/support/scratch.hpp"
#include "formats/support/trailer.hpp"

namespace traindiff::formats {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::string_view kExtension = ".npy";

// A record is a list of (name, type[, shape]); padding has no name.
NumpyType type_of(const Json& description) {
  if (description.type == Json::Type::kString) return numpy_type(description.text);
  NumpyType record;
  for (const Json& item : description.array()) {
    const std::vector<Json>& parts = item.array();
    if (parts.size() < 2) throw Error("its header is corrupt: a field has no type");
    const bool titled = parts[0].children.size() == 2;
    NumpyField field{(titled ? parts[0].children[1] : parts[0]).string(), record.size,
                     type_of(parts[1]), parts.size() > 2 ? parts[2].shape() : Shape()};
    record.size += checked_product(element_count(field.shape), field.type.size);
    check_limit(record.size, UINT32_MAX, "bytes in a record");
    if (field.type.kind == 'O') record.kind = 'O';
    if (!field.name.empty()) record.fields.push_back(std::move(field));
  }
  return record;
}

// Each array within a compressed pickle would inflate all that precedes it.
void read_objects(Cursor& cursor, const Name& name, CheckpointBuilder& builder) {
  if (cursor.is_sequential()) cursor = Cursor(with_random_access(cursor.take(cursor.left())));
  read_one_pickle(cursor, name, builder);
}

void read_array(Cursor& cursor, const Name& name, CheckpointBuilder& builder) try {
  if (cursor.bytes(kMagic.size()) != kMagic) throw Error("it has data that is not an npy array");
  const auto version = cursor.number<uint8_t>();
  if (version < 1 || version > 3) throw Error(fmt::format("npy version {} is unknown", version));
  cursor.skip(1);
  const uint64_t size = version == 1 ? cursor.number<uint16_t>() : cursor.number<uint32_t>();
  check_header_size(size);
  NumpyArray array = parse_npy_header(cursor.bytes(size));
  if (array.type.kind == 'O') return read_objects(cursor, name, builder);
  array.bytes = cursor.take(checked_product(element_count(array.shape), array.type.size));
  add_numpy_array(builder, name, array);
} catch (const Undecodable& reason) {
  builder.add_unreadable(name, reason.what());
  cursor.skip(cursor.left());
}

// Even if it is cut short.
bool starts_like_npy(std::string_view head) {
  return head.starts_with(kMagic) || kMagic.starts_with(head);
}

// np.save can be called again and again on one open file; the later arrays are "array.1" and on.
void read_arrays(const SourcePtr& file, const Name& name, CheckpointBuilder& builder) {
  Cursor cursor(file);
  read_array(cursor, name, builder);
  for (int64_t index = 1; has_another_record(cursor, starts_like_npy, name, builder); ++index) {
    read_array(cursor, name.child(index), builder);
  }
}

}  // namespace

bool looks_like_npy(std::string_view head) { return head.starts_with(kMagic); }

void read_npy(const SourcePtr& file, CheckpointBuilder& builder) {
  read_arrays(file, Name("array"), builder);
}

NumpyArray parse_npy_header(std::string_view text) {
  const Json header = parse_python_literal(text);
  return {type_of(header["descr"]), header["shape"].shape(), header["fortran_order"].is_true()};
}

// NumPy also loads an archive that another program made, but one called .zip is a packed folder.
bool is_npz(const ZipArchive& archive, const fs::path& name) {
  const bool is_called_zip = lower_case(name.extension()) == ".zip";
  return archive.members().empty() ||
         std::any_of(archive.members().begin(), archive.members().end(), [&](const auto& member) {
           return member.name.ends_with(kExtension) && !(is_called_zip && member.is_dated);
         });
}

void read_npz(const ZipArchive& archive, CheckpointBuilder& builder) {
  for (const ZipArchive::Member& member : archive.members()) {
    std::string_view key = member.name;
    if (key.ends_with(kExtension)) key.remove_suffix(kExtension.size());
    const SourcePtr content = archive.open(member);
    try {
      if (key.size() < member.name.size() || looks_like_npy(read_start(*content, kMagic.size()))) {
        read_arrays(content, Name().child(key), builder);
      } else {
        add_embedded_bytes(builder, Name().child(key), content);
      }
    } catch (const Error& error) {
      throw Error(fmt::format("member '{}': {}", member.name, error.what()));
    }
  }
}

}  // namespace traindiff::formats
