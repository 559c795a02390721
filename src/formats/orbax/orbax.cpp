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

bool has(const fs::path& folder, const char* name) {
  std::error_code ignored;
  return fs::exists(folder / name, ignored);
}

bool is_zarr(const fs::path& folder) {
  return has(folder, ".zarray") || has(folder, ".zgroup") || has(folder, "zarr.json");
}

bool is_database(const fs::path& folder) {
  return has(folder, kOcdbtManifest) || has(folder, kFirstProcess);
}

// A key with a slash in it lies in a folder that is no zarr group.
bool leads_to_array(const fs::path& path) {
  if (is_zarr(path)) return true;
  if (has(path, kMetadata)) return false;
  std::error_code ignored;
  const fs::directory_iterator entries(path, ignored);
  return std::any_of(begin(entries), end(entries), [](const fs::directory_entry& entry) {
    return !entry.is_symlink() && leads_to_array(entry.path());
  });
}

Store store_of_files(CheckpointBuilder& builder) try {
  Store store;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(builder.folder())) {
    if (entry.is_directory()) continue;
    const fs::path key = entry.path().lexically_relative(builder.folder());
    store.emplace(key.string(), [&builder, key] { return builder.open_part(key); });
  }
  return store;
} catch (const fs::filesystem_error& error) {
  throw Error(fmt::format("cannot list {}: {}", error.path1().string(), error.code().message()));
}

// What _METADATA says about the leaves of the tree.
struct Leaves {
  std::set<std::string> arrays;
  std::set<std::string> scalars;  // Python numbers, which are stored as arrays too
  bool has_every_chunk = false;
};

Leaves read_leaves(CheckpointBuilder& builder) {
  Leaves leaves;
  if (!has(builder.folder(), kMetadata)) return leaves;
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

bool is_orbax_checkpoint(const fs::path& folder) {
  if (has(folder, kMetadata) || is_database(folder) || is_zarr(folder)) return true;
  std::error_code ignored;
  if (!fs::is_regular_file(folder / kAggregate, ignored)) return false;
  const fs::directory_iterator entries(folder, ignored);
  return std::any_of(begin(entries), end(entries),
                     [](const fs::directory_entry& entry) { return is_zarr(entry.path()); });
}

bool is_part_of_orbax_checkpoint(const fs::path& folder, const fs::path& relative) {
  const std::string top = *relative.begin();
  if (top.starts_with("ocdbt.process_") || std::count(kOwnNames.begin(), kOwnNames.end(), top) > 0)
    return true;
  // The chunks of a bare array are named by their numbers.
  if (is_zarr(folder) && (top == "c" || top.find_first_not_of("c.0123456789") == std::string::npos))
    return true;
  return !is_database(folder) && leads_to_array(folder / top);
}

void read_orbax_checkpoint(CheckpointBuilder& builder) {
  const fs::path& folder = builder.folder();
  const Store store = is_database(folder) ? read_ocdbt(builder) : store_of_files(builder);
  Leaves leaves = read_leaves(builder);
  for (const std::string& prefix : zarr_arrays_in(store)) {
    const std::string path = prefix.substr(0, prefix.size() - 1);
    std::string dotted = path;
    std::replace(dotted.begin(), dotted.end(), '/', '.');
    // A slash is a part of a key in Orbax's tree, and separates groups in a plain zarr store.
    const Name name =
        path.empty() ? Name() : Name().child(leaves.arrays.erase(dotted) > 0 ? path : dotted);
    const auto decode = [&] { return read_zarr_array(store, prefix, leaves.has_every_chunk); };
    const Array scalar = leaves.scalars.contains(dotted) ? decode() : Array();
    if (scalar.values && scalar.shape.empty()) {
      builder.add_scalar(
          name, element_text(scalar.dtype, bytes_of(read_start(*scalar.values, 16)).data()));
    } else {
      builder.add_tensor(name, decode);
    }
  }
  if (!leaves.arrays.empty()) {
    throw Error(fmt::format("array '{}' is missing; the checkpoint was not saved or copied whole",
                            *leaves.arrays.begin()));
  }
  if (has(folder, kStrings)) {
    for_each_member(*builder.open_part(kStrings), [&](const Json& item) {
      builder.add_scalar(item.key, string_scalar(item.text));
    });
  }
  std::error_code ignored;
  if (fs::is_regular_file(folder / kAggregate, ignored))
    read_flax(builder.open_part(kAggregate), builder);
}

}  // namespace traindiff::formats
