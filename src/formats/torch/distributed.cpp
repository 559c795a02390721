// ".metadata" is a pickle that lists the chunks of each tensor, and where in the ranks' files each
// lies. There, a chunk is a whole torch.save archive.
#include "formats/torch/distributed.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "formats/python/unpickler.hpp"
#include "formats/torch/archive.hpp"
#include "formats/torch/storage.hpp"
#include "tensor/file.hpp"
#include "tensor/layout.hpp"

namespace traindiff::formats {
namespace {

constexpr const char* kMetadata = ".metadata";
constexpr const char* kDataExtension = ".distcp";

class DistributedReader {
 public:
  explicit DistributedReader(CheckpointBuilder& builder) : builder_(builder) {}

  void read() && {
    Cursor cursor(builder_.open_part(kMetadata));
    const Value metadata = unpickle(cursor, heap_).root;
    const std::vector<Value>& places = as_dict(entry_of(metadata, "storage_data"));
    for (size_t i = 0; i < places.size(); i += 2) {
      const Value* offset = find_entry(places[i], "offset");
      places_[{as_string(entry_of(places[i], "fqn")),
               offset == nullptr || is_none(*offset) ? Shape() : as_integers(*offset)}] =
          places[i + 1];
    }
    const std::vector<Value>& entries = as_dict(entry_of(metadata, "state_dict_metadata"));
    for (size_t i = 0; i < entries.size(); i += 2) {
      const std::string& name = as_string(entries[i]);
      if (callable_name(entries[i + 1]).ends_with("BytesStorageMetadata")) {
        add_object(name);
      } else {
        builder_.add_tensor(Name().child(name), [&] { return tensor(name, entries[i + 1]); });
      }
    }
  }

 private:
  SourcePtr stored(const std::string& name, const Shape& origin) {
    const auto place = places_.find({name, origin});
    if (place == places_.end()) throw Error("the metadata does not say where a shard of it is");
    const Value* transforms = find_entry(place->second, "transform_descriptors");
    if (transforms != nullptr && !is_none(*transforms) && !as_sequence(*transforms).empty()) {
      throw Undecodable("it was saved through the extension " + describe(*transforms));
    }
    return builder_.open_part(as_string(entry_of(place->second, "relative_path")),
                              as_integer(entry_of(place->second, "offset")),
                              as_integer(entry_of(place->second, "length")));
  }

  // Anything but a tensor is saved whole, and may have tensors or arrays inside.
  void add_object(const std::string& name) {
    try {
      read_torch_archive(ZipArchive(stored(name, {})), Name().child(name), builder_);
    } catch (const Undecodable& reason) {
      builder_.add_unreadable(Name().child(name), reason.what());
    }
  }

  static DType declared_dtype(const Value& description) {
    const Value& properties = entry_of(description, "properties");
    const Value* named = find_entry(properties, "dtype");
    if (named == nullptr && call_of(properties) == nullptr) throw Error("its metadata is corrupt");
    return torch_dtype(
        global_name(named ? *named : as_sequence(call_of(properties)->items[kState], 1).front()));
  }

  Array tensor(const std::string& name, const Value& description) {
    Array whole{declared_dtype(description), as_shape(entry_of(description, "size"))};
    // The metadata counts pairs of 4-bit floats, which the chunks come without.
    const auto in_elements = [&](Shape extent) {
      if (whole.dtype == DType::kFloat4E2M1FN && !extent.empty()) extent.back() *= 2;
      return extent;
    };
    std::vector<Tile> pieces;
    std::set<Shape> origins;
    for (const Value& chunk : as_sequence(entry_of(description, "chunks"))) {
      const Shape origin = as_integers(entry_of(chunk, "offsets"));
      const Shape extent = as_shape(entry_of(chunk, "sizes"));
      // Ranks that hold replicas may each list the same chunk.
      if (element_count(extent) == 0 || !origins.insert(origin).second) continue;
      const SourcePtr archive = stored(name, origin);
      if (!looks_like_zip(read_start(*archive, 4))) {
        throw Undecodable("its shards are not in the format of torch.save");
      }
      const Array part = read_archived_tensor(ZipArchive(archive));
      if (part.dtype != whole.dtype || part.shape != in_elements(extent) ||
          std::any_of(origin.begin(), origin.end(),
                      [](int64_t at) { return at < 0 || at > INT64_MAX / 2; })) {
        throw Error(
            "a shard of it is not what the metadata says; the files come from different saves");
      }
      pieces.push_back({{in_elements(origin), part.shape},
                        part.values,
                        row_major_strides(part.shape, dtype_size(part.dtype))});
    }
    whole.shape = in_elements(whole.shape);
    whole.values = assembled(whole.shape, dtype_size(whole.dtype), std::move(pieces));
    return whole;
  }

  CheckpointBuilder& builder_;
  Heap heap_;
  std::map<std::pair<std::string, Shape>, Value> places_;
};

}  // namespace

bool is_distributed_checkpoint(const fs::path& folder) {
  std::error_code ignored;
  const fs::directory_iterator entries(folder, ignored);
  // Either half is enough, so that the lack of the other is reported.
  if (std::any_of(begin(entries), end(entries), [](const fs::directory_entry& entry) {
        return entry.path().extension() == kDataExtension;
      })) {
    return true;
  }
  return fs::is_regular_file(folder / kMetadata, ignored) &&
         read_start(*open_source(folder / kMetadata), 256).find("checkpoint.metadata") !=
             std::string::npos;
}

bool is_part_of_distributed_checkpoint(const fs::path& /*folder*/, const fs::path& relative) {
  return !relative.has_parent_path() &&
         (relative == kMetadata || relative.extension() == kDataExtension);
}

void read_distributed_checkpoint(CheckpointBuilder& builder) { DistributedReader(builder).read(); }

}  // namespace traindiff::formats
