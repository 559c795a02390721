#include "formats/orbax/orbax.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.hpp"
#include "formats/flax.hpp"
#include "formats/orbax/zarr.hpp"
#include "formats/support/json.hpp"
#include "tensor/numbers.hpp"

namespace traindiff::formats {
namespace {

constexpr const char* kMetadata = "_METADATA";
constexpr const char* kStrings = "_strings.json";
constexpr const char* kFirstProcess = "ocdbt.process_0";
// Early versions put the tree, and the small arrays, in this MessagePack file.
constexpr const char* kAggregate = "checkpoint";
constexpr auto kOwnNames = std::to_array<std::string_view>(
    {kMetadata, kStrings, kAggregate, kOcdbtManifest, "d", "_CHECKPOINT_METADATA", "_sharding",
     "array_metadatas", "commit_success.txt", ".zarray", ".zgroup", ".zattrs", ".zmetadata",
     "zarr.json"});

bool is_zarr(const Tree& tree, const fs::path& folder) {
  return tree.has(folder / ".zarray") || tree.has(folder / ".zgroup") ||
         tree.has(folder / "zarr.json");
}

bool is_database(const Tree& tree, const fs::path& folder) {
  return tree.has(folder / kOcdbtManifest) || tree.has(folder / kFirstProcess);
}

// A key with a slash in it lies in a folder that is no zarr group.
bool leads_to_array(const Tree& tree, const fs::path& path) {
  if (!tree.has_folder(path)) return false;
  if (is_zarr(tree, path)) return true;
  if (tree.has(path / kMetadata)) return false;
  const std::vector<Tree::Entry> entries = tree.list(path);
  return std::any_of(entries.begin(), entries.end(), [&](const Tree::Entry& entry) {
    return !entry.is_link && leads_to_array(tree, entry.path);
  });
}

Store store_of_files(CheckpointBuilder& builder) {
  Store store;
  for (const Tree::Entry& entry : builder.tree().files_below(builder.folder())) {
    if (entry.kind == Tree::Kind::kFolder) continue;
    const fs::path key = entry.path.lexically_relative(builder.folder());
    store.emplace(key.string(), [&builder, key] { return builder.open_part(key); });
  }
  return store;
}

// What _METADATA says about the leaves of the tree.
struct Leaves {
  std::set<std::string> arrays;
  std::set<std::string> scalars;  // Python numbers, which are stored as arrays too
  bool has_every_chunk = false;
};

Leaves read_leaves(CheckpointBuilder& builder) {
  Leaves leaves;
  if (!builder.tree().has(builder.folder() / kMetadata)) return leaves;
  const Json metadata = parse_json(*builder.open_part(kMetadata));
  const Json* every_chunk = metadata.find("store_array_data_equal_to_fill_value");
  leaves.has_every_chunk = every_chunk != nullptr && every_chunk->is_true();
  for (const Json& leaf : metadata["tree_metadata"].members()) {
    std::vector<std::string> keys;
    for (const Json& step : leaf["key_metadata"].array()) keys.push_back(step["key"].text);
    std::string name = joined(keys, ".");
    std::replace(name.begin(), name.end(), '/', '.');
    const Json& value = leaf["value_metadata"];
    const Json* skipped = value.find("skip_deserialize");
    if (skipped != nullptr && skipped->is_true()) continue;
    const std::string& type = value["value_type"].string();
    if (type == "scalar") leaves.scalars.insert(name);
    if (type == "jax.Array" || type == "np.ndarray") leaves.arrays.insert(name);
  }
  return leaves;
}

}  // namespace

bool is_orbax_checkpoint(const Tree& tree, const fs::path& folder) {
  if (tree.has(folder / kMetadata) || is_database(tree, folder) || is_zarr(tree, folder))
    return true;
  if (!tree.has_file(folder / kAggregate)) return false;
  const std::vector<Tree::Entry> entries = tree.list(folder);
  return std::any_of(entries.begin(), entries.end(),
                     [&](const Tree::Entry& entry) { return is_zarr(tree, entry.path); });
}

bool is_part_of_orbax_checkpoint(const Tree& tree, const fs::path& folder,
                                 const fs::path& relative) {
  const std::string top = *relative.begin();
  if (top.starts_with("ocdbt.process_") || std::count(kOwnNames.begin(), kOwnNames.end(), top) > 0)
    return true;
  // The chunks of a bare array are named by their numbers.
  if (is_zarr(tree, folder) &&
      (top == "c" || top.find_first_not_of("c.0123456789") == std::string::npos))
    return true;
  return !is_database(tree, folder) && leads_to_array(tree, folder / top);
}

void read_orbax_checkpoint(CheckpointBuilder& builder) {
  const fs::path& folder = builder.folder();
  const Tree& tree = builder.tree();
  const Store store = is_database(tree, folder) ? read_ocdbt(builder) : store_of_files(builder);
  Leaves leaves = read_leaves(builder);
  const Gaps gaps = leaves.has_every_chunk  ? Gaps::kNone
                    : is_zarr(tree, folder) ? Gaps::kAny
                                            : Gaps::kWithFillValue;
  for (const std::string& prefix : zarr_arrays_in(store)) {
    const std::string path = prefix.substr(0, prefix.size() - 1);
    std::string dotted = path;
    std::replace(dotted.begin(), dotted.end(), '/', '.');
    // A slash is a part of a key in Orbax's tree, and separates groups in a plain zarr store.
    const Name name =
        path.empty() ? Name() : Name().child(leaves.arrays.erase(dotted) > 0 ? path : dotted);
    const auto decode = [&] { return read_zarr_array(store, prefix, gaps); };
    const Array scalar = leaves.scalars.contains(dotted) ? decode() : Array();
    if (scalar.values && scalar.shape.empty()) {
      builder.add_scalar(
          name, element_text(scalar.dtype, bytes_of(read_start(*scalar.values, 16)).data()));
    } else {
      builder.add_tensor(name, decode);
    }
  }
  add_zarr_attributes(store, builder);
  if (!leaves.arrays.empty()) {
    throw Error(fmt::format("array '{}' is missing; the checkpoint was not saved or copied whole",
                            *leaves.arrays.begin()));
  }
  if (tree.has(folder / kStrings)) {
    for_each_member(*builder.open_part(kStrings), [&](const Json& item) {
      builder.add_scalar(item.key, string_scalar(item.text));
    });
  }
  if (tree.has_file(folder / kAggregate)) read_flax(builder.open_part(kAggregate), builder);
}

}  // namespace traindiff::formats
