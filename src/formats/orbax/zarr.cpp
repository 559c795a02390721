#include "formats/orbax/zarr.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/text.hpp"
#include "formats/numpy/numpy_type.hpp"
#include "formats/orbax/fill_value.hpp"
#include "formats/support/cursor.hpp"
#include "formats/support/decompress.hpp"
#include "formats/support/json_scalars.hpp"
#include "formats/support/limits.hpp"
#include "formats/support/recode.hpp"
#include "tensor/layout.hpp"

namespace traindiff::formats {
namespace {

constexpr const char* kVersion2 = ".zarray";
constexpr const char* kAttributes = ".zattrs";
constexpr const char* kVersion3 = "zarr.json";

// How the bytes of one chunk become its elements.
struct ChunkFormat {
  Shape shape;
  Shape strides;
  bool big_endian = false;
  std::optional<Codec> codec;
  bool has_checksum = false;
  // A shard is a grid of smaller chunks, with an index of their places.
  std::vector<ChunkFormat> inner;
  bool index_first = false;
  bool index_has_checksum = false;
};

Codec codec_named(std::string_view name) {
  constexpr std::string_view kBorrowed = "numcodecs.";  // version 2's codecs in version 3
  if (name.starts_with(kBorrowed)) name.remove_prefix(kBorrowed.size());
  if (name == "bz2") return Codec::kBzip2;
  if (name == "lzma") return Codec::kLzma;
  if (name == "zstd") return Codec::kZstd;
  if (name == "blosc") return Codec::kBlosc;
  if (name == "gzip" || name == "zlib") return Codec::kZlib;
  throw Undecodable(fmt::format("its zarr codec '{}' is not supported", name));
}

Shape chunk_shape(const Json& json, size_t axes) {
  Shape shape = json.shape();
  if (shape.size() != axes || element_count(shape) == 0)
    throw Error("its chunks do not fit its shape");
  return shape;
}

Shape transposed_strides(const Shape& shape, const Shape& order, size_t element_size) {
  Shape strides(shape.size(), 0);
  auto stride = static_cast<int64_t>(element_size);
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (order.size() != shape.size() || *axis >= std::ssize(shape) || strides[*axis] != 0) {
      throw Error("the order of its axes is corrupt");
    }
    strides[*axis] = std::exchange(stride, stride * shape[*axis]);
  }
  return strides;
}

std::string option(const Json& codec, std::string_view name) {
  const Json* options = codec.find("configuration");
  const Json* value = options != nullptr ? options->find(name) : nullptr;
  return value != nullptr ? value->text : "";
}

ChunkFormat format_of_codecs(const Json& codecs, const Shape& shape, size_t element_size) {
  ChunkFormat format{shape, row_major_strides(shape, element_size)};
  const std::vector<Json>& steps = codecs.array();
  for (const Json& codec : steps) {
    const std::string& name = codec["name"].string();
    if (name == "transpose" && &codec == &steps.front()) {
      format.strides =
          transposed_strides(shape, codec["configuration"]["order"].shape(), element_size);
    } else if (name == "bytes") {
      format.big_endian = option(codec, "endian") == "big";
    } else if (name == "crc32c" && &codec == &steps.back()) {
      format.has_checksum = true;
    } else if (name == "sharding_indexed" && steps.size() == 1) {
      const Json& options = codec["configuration"];
      format.inner = {format_of_codecs(
          options["codecs"], chunk_shape(options["chunk_shape"], shape.size()), element_size)};
      format.index_first = option(codec, "index_location") == "start";
      format.index_has_checksum = options["index_codecs"].array().size() > 1;
    } else if (std::exchange(format.codec, codec_named(name))) {
      throw Undecodable("it is compressed twice");
    }
  }
  return format;
}

ChunkFormat format_of_version_2(const Json& metadata, const NumpyType& type, size_t axes) {
  const Shape shape = chunk_shape(metadata["chunks"], axes);
  const auto strides = metadata["order"].string() == "F" ? column_major_strides : row_major_strides;
  ChunkFormat format{shape, strides(shape, type.size), type.big_endian};
  if (const Json* id = metadata["compressor"].find("id")) format.codec = codec_named(id->string());
  if (const Json* filters = metadata.find("filters"); filters && !filters->children.empty()) {
    throw Undecodable("it has zarr filters");
  }
  return format;
}

// "1.0", "1/0" or "c/1/0"; the one chunk of an array without axes is "0" or "c".
std::optional<Shape> grid_position(std::string key, size_t axes) {
  std::replace(key.begin(), key.end(), '/', '.');
  if (axes == 0) return key == "0" || key == "c" ? std::optional(Shape()) : std::nullopt;
  Shape position;
  for (const std::string& part : split(key.starts_with("c.") ? key.substr(2) : key, '.')) {
    uint32_t index = 0;
    const auto [end, error] = std::from_chars(part.data(), part.data() + part.size(), index);
    if (error != std::errc() || end != part.data() + part.size()) return std::nullopt;
    position.push_back(index);
  }
  return position.size() == axes ? std::optional(position) : std::nullopt;
}

class ChunkCollector {
 public:
  ChunkCollector(const Shape& shape, DType dtype) : shape_(shape), dtype_(dtype) {}

  // `bounds` is the part of the array that the chunk's grid covers.
  void add(const ChunkFormat& format, const Shape& position, const Box& bounds, SourcePtr bytes) {
    check_limit(++chunks_, kMostEntries, "chunks");
    Box box;
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      const auto skipped =
          static_cast<int64_t>(checked_product(position[axis], format.shape[axis]));
      if (skipped >= bounds.extent[axis]) return;
      box.origin.push_back(bounds.origin[axis] + skipped);
      box.extent.push_back(std::min(format.shape[axis], bounds.extent[axis] - skipped));
    }
    if (!format.inner.empty()) return add_shard(format, box, bytes);
    const uint64_t size = element_count(format.shape) * dtype_size(dtype_);
    if (format.has_checksum) bytes = slice(bytes, 0, bytes->size() - 4);
    if (format.codec) bytes = decompressed(bytes, *format.codec, size);
    if (bytes->size() != size) throw Error("a chunk of it is truncated, or its header is wrong");
    if (format.big_endian) bytes = from_big_endian(bytes, dtype_);
    covered_ += element_count(box.extent);
    pieces_.push_back({std::move(box), std::move(bytes), format.strides});
  }

  bool has_gaps() const { return covered_ < element_count(shape_); }

  SourcePtr finish(const std::string& fill) && {
    return without_padding(assembled(shape_, dtype_size(dtype_), std::move(pieces_), fill), dtype_);
  }

 private:
  void add_shard(const ChunkFormat& format, const Box& box, const SourcePtr& bytes) {
    const ChunkFormat& inner = format.inner.front();
    Shape grid;
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      grid.push_back(format.shape[axis] / inner.shape[axis]);
    }
    const uint64_t count = element_count(grid);
    const uint64_t index_size = 16 * count + (format.index_has_checksum ? 4 : 0);
    Cursor index(slice(bytes, format.index_first ? 0 : bytes->size() - index_size, index_size));
    for (uint64_t i = 0; i < count; ++i) {
      const auto offset = index.number<uint64_t>();
      const auto size = index.number<uint64_t>();
      if (offset == UINT64_MAX && size == UINT64_MAX) continue;
      add(inner, boxes_of_range(grid, i, 1).front().origin, box, slice(bytes, offset, size));
    }
  }

  const Shape& shape_;
  DType dtype_;
  std::vector<Tile> pieces_;
  uint64_t chunks_ = 0;
  uint64_t covered_ = 0;
};

}  // namespace

std::vector<std::string> zarr_arrays_in(const Store& store) {
  std::vector<std::string> prefixes;
  for (const auto& [key, open] : store) {
    const std::string prefix = key.substr(0, key.rfind('/') + 1);
    const std::string file = key.substr(prefix.size());
    if (file == kVersion2 ||
        (file == kVersion3 && parse_python_json(*open()).find("shape") != nullptr)) {
      prefixes.push_back(prefix);
    }
  }
  return prefixes;
}

Array read_zarr_array(const Store& store, const std::string& prefix, Gaps gaps) {
  const bool is_version_2 = store.contains(prefix + kVersion2);
  const Json metadata =
      parse_python_json(*store.at(prefix + (is_version_2 ? kVersion2 : kVersion3))());
  const Shape shape = metadata["shape"].shape();
  const NumpyType type = numpy_type(metadata[is_version_2 ? "dtype" : "data_type"].text);
  if (!type.dtype) throw Undecodable("its elements are not numbers");
  if (element_count(shape) == 0) return {*type.dtype, shape, memory_source({})};
  const ChunkFormat format =
      is_version_2
          ? format_of_version_2(metadata, type, shape.size())
          : format_of_codecs(
                metadata["codecs"],
                chunk_shape(metadata["chunk_grid"]["configuration"]["chunk_shape"], shape.size()),
                type.size);

  ChunkCollector chunks(shape, *type.dtype);
  for (auto entry = store.lower_bound(prefix);
       entry != store.end() && entry->first.starts_with(prefix); ++entry) {
    if (const auto position = grid_position(entry->first.substr(prefix.size()), shape.size())) {
      chunks.add(format, *position, {Shape(shape.size(), 0), shape}, entry->second());
    }
  }
  const Json& fill = metadata["fill_value"];
  const bool is_filled = chunks.has_gaps() && gaps != Gaps::kNone &&
                         (gaps == Gaps::kAny || fill.type != Json::Type::kNull);
  return {*type.dtype, shape,
          std::move(chunks).finish(is_filled ? fill_element(fill, *type.dtype) : "")};
}

void add_zarr_attributes(const Store& store, CheckpointBuilder& builder) {
  for (const auto& [key, open] : store) {
    const std::string prefix = key.substr(0, key.rfind('/') + 1);
    const std::string file = key.substr(prefix.size());
    if (file != kAttributes && file != kVersion3) continue;
    const Json json = parse_python_json(*open());
    const Json* attributes = file == kAttributes ? &json : json.find("attributes");
    Name name;
    for (const std::string& group : split(prefix, '/')) {
      if (!group.empty()) name = name.child(group);
    }
    if (attributes != nullptr) add_json_scalars(builder, name, *attributes);
  }
}

}  // namespace traindiff::formats
