// ".metadata" is a pickle that lists the chunks of each tensor, and where in the ranks' files each
// lies. There, a chunk is a whole torch.save archive, or one tensor of a safetensors file that
// fills the rest. Without collectives, each rank writes its own part of that list as
// "__RANK.metadata".
#include "formats/torch/distributed.hpp"

#include <algorithm>
#include <cstdio>
#include <map>

#include "formats/python/unpickler.hpp"
#include "formats/safetensors.hpp"
#include "formats/torch/archive.hpp"
#include "formats/torch/storage.hpp"
#include "tensor/layout.hpp"

namespace traindiff::formats {
namespace {

constexpr const char* kMetadata = ".metadata";
constexpr const char* kDataExtension = ".distcp";

// The rank in "__3.metadata" or "__3_0.distcp".
std::optional<int> rank_in(const fs::path& file) {
  int rank = 0;
  return std::sscanf(file.filename().c_str(), "__%9d", &rank) == 1 ? std::optional(rank)
                                                                   : std::nullopt;
}

bool is_metadata_of_rank(const fs::path& file) {
  return file.extension() == kMetadata && rank_in(file);
}

bool is_file_of_rank(const fs::path& file) {
  return file.extension() == kDataExtension || is_metadata_of_rank(file);
}

// By rank. Any that has left a file must have left its list.
std::map<int, std::string> metadata_files(const Tree& tree, const fs::path& folder) {
  std::map<int, std::string> files;
  bool are_by_rank = false;
  for (const Tree::Entry& entry : tree.list(folder)) {
    are_by_rank |= is_metadata_of_rank(entry.path);
    const std::optional<int> rank = rank_in(entry.path);
    if (rank && is_file_of_rank(entry.path))
      files[*rank] = "__" + std::to_string(*rank) + kMetadata;
  }
  if (!are_by_rank || tree.has(folder / kMetadata)) return {{0, kMetadata}};
  return files;
}

class DistributedReader {
 public:
  explicit DistributedReader(CheckpointBuilder& builder) : builder_(builder) {}

  void read() && {
    for (const auto& [rank, file] : metadata_files(builder_.tree(), builder_.folder()))
      read_metadata(rank, file);
    for (const std::string& name : names_) {
      const std::vector<Listing>& listings = listings_.at(name);
      if (callable_name(listings.front().description).ends_with("BytesStorageMetadata")) {
        add_objects(name, listings);
      } else {
        add_tensor(name, listings);
      }
    }
  }

 private:
  struct Listing {
    int rank;
    Value description;
  };

  void read_metadata(int rank, const std::string& file) {
    Cursor cursor(builder_.open_part(file));
    const Value metadata = unpickle(cursor, heap_).root;
    const Items places = as_dict(entry_of(metadata, "storage_data"));
    for (size_t i = 0; i < places.size(); i += 2) {
      const Value* offset = find_entry(places[i], "offset");
      places_[{rank, as_string(entry_of(places[i], "fqn")),
               offset == nullptr || is_none(*offset) ? Shape() : as_integers(*offset)}] =
          places[i + 1];
    }
    const Items entries = as_dict(entry_of(metadata, "state_dict_metadata"));
    for (size_t i = 0; i < entries.size(); i += 2) {
      std::vector<Listing>& listings = listings_[as_string(entries[i])];
      if (listings.empty()) names_.push_back(as_string(entries[i]));
      listings.push_back({rank, entries[i + 1]});
    }
  }

  const Value& place_of(int rank, const std::string& name, const Shape& origin) const {
    const auto place = places_.find({rank, name, origin});
    if (place == places_.end()) throw Error("the metadata does not say where a shard of it is");
    const Value* transforms = find_entry(place->second, "transform_descriptors");
    if (transforms != nullptr && !is_none(*transforms) && !as_sequence(*transforms).empty()) {
      throw Undecodable("it was saved through the extension " + describe(*transforms));
    }
    return place->second;
  }

  SourcePtr bytes_at(const Value& place) {
    return builder_.open_part(as_string(entry_of(place, "relative_path")),
                              as_integer(entry_of(place, "offset")),
                              as_integer(entry_of(place, "length")));
  }

  Array chunk_at(const Value& place, const std::string& name) {
    const std::string file = as_string(entry_of(place, "relative_path"));
    const SourcePtr whole = builder_.open_part(file);
    const auto offset = static_cast<uint64_t>(as_integer(entry_of(place, "offset")));
    const SourcePtr rest = slice(whole, offset, whole->size() - std::min(offset, whole->size()));
    const std::string head = read_start(*rest, 16);
    if (looks_like_zip(head)) return read_archived_tensor(ZipArchive(bytes_at(place)));
    if (!looks_like_safetensors(head))
      throw Undecodable("its shards are in the format of neither torch.save nor safetensors");
    std::map<std::string, Array>& arrays = safetensors_[{file, offset}];
    if (arrays.empty()) {
      for_each_safetensor(rest, {[&](const std::string& key, const std::function<Array()>& decode) {
                            arrays.emplace(key, decode());
                          }});
    }
    if (!arrays.contains(name)) throw Error("a shard of it is not in " + file);
    return arrays.at(name);
  }

  static bool are_equal(const SourcePtr& left, const SourcePtr& right) {
    return digest_of(tensor_of_bytes(left)) == digest_of(tensor_of_bytes(right));
  }

  // Ranks that write their own lists also write their own copies, which need not be equal.
  static Name name_on_rank(const std::string& name, int rank) {
    return Name().child(name + " (rank " + std::to_string(rank) + ")");
  }

  // Anything but a tensor is saved whole, and may have tensors or arrays inside.
  void add_objects(const std::string& name, const std::vector<Listing>& listings) {
    SourcePtr first;
    for (const Listing& listing : listings) {
      const Name own = first ? name_on_rank(name, listing.rank) : Name().child(name);
      try {
        const SourcePtr bytes = bytes_at(place_of(listing.rank, name, {}));
        if (!first || !are_equal(first, bytes))
          read_torch_archive(ZipArchive(bytes), own, builder_);
        if (!first) first = bytes;
      } catch (const Undecodable& reason) {
        builder_.add_unreadable(own, reason.what());
      }
    }
  }

  void add_tensor(const std::string& name, const std::vector<Listing>& listings) {
    std::vector<std::pair<int, Array>> unequal_copies;
    builder_.add_tensor(Name().child(name), [&] { return tensor(name, listings, unequal_copies); });
    for (const auto& [rank, copy] : unequal_copies)
      builder_.add_tensor(name_on_rank(name, rank), [&, &array = copy] { return array; });
  }

  static DType declared_dtype(const Value& description) {
    const Value& properties = entry_of(description, "properties");
    const Value* named = find_entry(properties, "dtype");
    if (named == nullptr && call_of(properties) == nullptr) throw Error("its metadata is corrupt");
    return torch_dtype(
        global_name(named ? *named : as_sequence(call_of(properties)->items()[kState], 1).front()));
  }

  Array tensor(const std::string& name, const std::vector<Listing>& listings,
               std::vector<std::pair<int, Array>>& unequal_copies) {
    const Value& description = listings.front().description;
    Array whole{declared_dtype(description), as_shape(entry_of(description, "size"))};
    // The metadata counts pairs of 4-bit floats, which the chunks come without.
    const auto in_elements = [&](Shape extent) {
      if (whole.dtype == DType::kFloat4E2M1FN && !extent.empty()) extent.back() *= 2;
      return extent;
    };
    std::vector<Tile> pieces;
    std::map<Shape, std::pair<int, SourcePtr>> by_origin;
    for (const auto& [rank, listed] : listings) {
      for (const Value& chunk : as_sequence(entry_of(listed, "chunks"))) {
        const Shape origin = as_integers(entry_of(chunk, "offsets"));
        const Shape extent = as_shape(entry_of(chunk, "sizes"));
        // Ranks that hold replicas may each list the same chunk.
        const auto known = by_origin.find(origin);
        if (element_count(extent) == 0 || (known != by_origin.end() && known->second.first == rank))
          continue;
        const Array part = chunk_at(place_of(rank, name, origin), name);
        if (known != by_origin.end()) {
          if (!are_equal(known->second.second, part.values))
            unequal_copies.emplace_back(rank, part);
          continue;
        }
        if (part.dtype != whole.dtype || part.shape != in_elements(extent) ||
            std::any_of(origin.begin(), origin.end(),
                        [](int64_t at) { return at < 0 || at > INT64_MAX / 2; })) {
          throw Error(
              "a shard of it is not what the metadata says; the files come from different saves");
        }
        by_origin[origin] = {rank, part.values};
        pieces.push_back({{in_elements(origin), part.shape},
                          part.values,
                          row_major_strides(part.shape, dtype_size(part.dtype))});
      }
    }
    whole.shape = in_elements(whole.shape);
    whole.values = assembled(whole.shape, dtype_size(whole.dtype), std::move(pieces));
    return whole;
  }

  CheckpointBuilder& builder_;
  Heap heap_;
  std::vector<std::string> names_;  // in the order of the lists
  std::map<std::string, std::vector<Listing>> listings_;
  std::map<std::tuple<int, std::string, Shape>, Value> places_;
  std::map<std::pair<std::string, uint64_t>, std::map<std::string, Array>> safetensors_;
};

}  // namespace

bool is_distributed_checkpoint(const Tree& tree, const fs::path& folder) {
  // Either half is enough, so that the lack of the other is reported.
  for (const Tree::Entry& entry : tree.list(folder)) {
    if (is_file_of_rank(entry.path)) return true;
  }
  return tree.has_file(folder / kMetadata) &&
         read_start(*tree.open(folder / kMetadata), 256).find("checkpoint.metadata") !=
             std::string::npos;
}

bool is_part_of_distributed_checkpoint(const Tree& /*tree*/, const fs::path& /*folder*/,
                                       const fs::path& relative) {
  return !relative.has_parent_path() && (relative == kMetadata || is_file_of_rank(relative));
}

void read_distributed_checkpoint(CheckpointBuilder& builder) { DistributedReader(builder).read(); }

}  // namespace traindiff::formats
