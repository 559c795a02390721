// Since PyTorch 2.8, below one root folder: "models/NAME.json", a graph, and its values in "data".
// Before that, "serialized_exported_program.json" and a torch.save file for each kind of value.
#include "formats/torch/exported.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "formats/embedded.hpp"
#include "formats/support/json.hpp"
#include "formats/support/limits.hpp"
#include "formats/support/recode.hpp"
#include "formats/support/scratch.hpp"
#include "formats/torch/archive.hpp"
#include "tensor/layout.hpp"

namespace traindiff::formats {
namespace {

constexpr std::string_view kOldGraph = "serialized_exported_program.json";
constexpr std::string_view kModels = "models/";
constexpr std::string_view kJson = ".json";

// By the numbers of ScalarType in torch/_export/serde/schema.py.
constexpr auto kDTypes = std::to_array<std::pair<int64_t, std::string_view>>({
    {1, "uint8"},
    {2, "int8"},
    {3, "int16"},
    {4, "int32"},
    {5, "int64"},
    {6, "float16"},
    {7, "float32"},
    {8, "float64"},
    {9, "complex32"},
    {10, "complex64"},
    {11, "complex128"},
    {12, "bool"},
    {13, "bfloat16"},
    {28, "uint16"},
    {29, "float8_e4m3fn"},
    {30, "float8_e5m2"},
    {31, "float8_e4m3fnuz"},
    {32, "float8_e5m2fnuz"},
    {33, "float8_e8m0fnu"},
    {34, "uint32"},
    {35, "uint64"},
});

DType dtype_numbered(int64_t number) {
  for (const auto& [known, name] : kDTypes) {
    if (known == number) return dtype_named(name).value();
  }
  throw Undecodable(fmt::format("its dtype number {} is unknown", number));
}

Shape integers_of(const Json& list, uint64_t factor) {
  Shape integers;
  for (const Json& each : list.array())
    integers.push_back(static_cast<int64_t>(checked_product(each["as_int"].integer(), factor)));
  return integers;
}

// Without the stack traces and versions, which say where and when it was exported.
void append_essence(const Json& json, std::string& text) {
  if (json.key == "metadata" || json.key.ends_with("_version")) return;
  text += fmt::format("{}:{} {} {} {}:{}(", json.key.size(), json.key, static_cast<int>(json.type),
                      json.number, json.text.size(), json.text);
  for (const Json& child : json.children) append_essence(child, text);
  text += ')';
}

std::vector<std::string> models_in(const ZipArchive& archive, const std::string& root) {
  std::vector<std::string> models;
  const std::string folder = root + std::string(kModels);
  for (const ZipArchive::Member& member : archive.members()) {
    if (member.name.starts_with(folder) && member.name.ends_with(kJson)) {
      models.emplace_back(
          member.name.substr(folder.size(), member.name.size() - folder.size() - kJson.size()));
    }
  }
  return models;
}

class ExportReader {
 public:
  ExportReader(const ZipArchive& archive, CheckpointBuilder& builder)
      : archive_(archive),
        root_(root_of_records(archive).value_or("")),
        builder_(builder),
        nesting_(builder.nesting().within_packing(archive.size())) {}

  void read() && {
    is_big_endian_ = has("byteorder") && read_start(*open("byteorder"), 8) == "big";
    const std::vector<std::string> models = models_in(archive_, root_);
    for (const std::string& model : models)
      read_model(model, models.size() == 1 ? Name() : Name().child(model));
    if (has(std::string(kOldGraph))) read_old_model();
    for (const ZipArchive::Member& member : archive_.members()) {
      const std::string name(member.name.substr(std::min(root_.size(), member.name.size())));
      if (used_.contains(name) || name.starts_with(".data/") || name.starts_with("archive_") ||
          name == "version" || name.empty() || name.ends_with('/'))
        continue;
      nesting_.count_unpacked(member.size - std::min(member.size, member.packed_size));
      builder_.add_member({archive_.open(member), name, nesting_});
    }
  }

 private:
  bool has(const std::string& name) const { return archive_.contains(root_ + name); }

  SourcePtr open(const std::string& name) {
    used_.insert(name);
    return archive_.open(root_ + name);
  }

  void read_model(const std::string& model, const Name& name) {
    add_graph(name, std::string(kModels) + model + std::string(kJson));
    add_values(name, "data/weights/", model, "_weights_config.json");
    add_values(name.as_attribute(), "data/constants/", model, "_constants_config.json");
    add_saved(name.child("(example inputs)").as_attribute(), "data/sample_inputs/" + model + ".pt");
  }

  void read_old_model() {
    add_graph({}, std::string(kOldGraph));
    for (const std::string extension : {".pt", ".json"}) {
      add_saved({}, "serialized_state_dict" + extension);
      add_saved(Name().as_attribute(), "serialized_constants" + extension);
    }
    add_saved(Name("(example inputs)").as_attribute(), "serialized_example_inputs.pt");
  }

  void add_graph(const Name& name, const std::string& member) {
    std::string essence;
    append_essence(parse_python_json(*open(member)), essence);
    builder_.add_scalar(name.child("(graph)"), summarised("operators", digest_of_text(essence)));
  }

  // A member that is a torch.save file.
  void add_pickled(const Name& name, const std::string& member) {
    const SourcePtr content = open(member);
    nesting_.count_unpacked(content->sequential() ? content->size() : kBytesForMember);
    read_torch_archive(ZipArchive(with_random_access(content)), name, builder_);
  }

  // The same, where it may be absent or empty.
  void add_saved(const Name& name, const std::string& member) {
    if (has(member) && open(member)->size() > 0) add_pickled(name, member);
  }

  void add_values(const Name& name, const std::string& folder, const std::string& model,
                  const std::string& config) {
    if (has(folder + model + ".pt")) return add_saved(name, folder + model + ".pt");
    if (name.is_attribute && !has(folder + model + config)) return;
    const Json listing = parse_json(*open(folder + model + config));
    for (const Json& entry : listing["config"].members()) {
      const std::string member = folder + entry["path_name"].string();
      const Json* layout = entry.find("tensor_meta");
      const bool is_tensor = layout != nullptr && layout->type == Json::Type::kObject;
      if (!is_tensor) {
        add_embedded_bytes(builder_, name.child(entry.key), open(member));
      } else if (entry["use_pickle"].is_true()) {
        add_pickled(name.child(entry.key), member);
      } else {
        builder_.add_tensor(name.child(entry.key), [&] { return array_of(*layout, open(member)); });
      }
    }
  }

  Array array_of(const Json& layout, const SourcePtr& storage) const {
    const DType dtype = dtype_numbered(layout["dtype"].integer());
    const uint64_t size = dtype_size(dtype);
    const Shape shape = integers_of(layout["sizes"], 1);
    if (checked_element_count(shape) > 0 && storage->size() == 0)
      throw Undecodable("it was exported without values, as a fake or meta tensor is");
    const SourcePtr values =
        strided_view(storage, checked_product(layout["storage_offset"]["as_int"].integer(), size),
                     shape, integers_of(layout["strides"], size), size);
    return {dtype, shape, is_big_endian_ ? from_big_endian(values, dtype) : values};
  }

  const ZipArchive& archive_;
  std::string root_;
  CheckpointBuilder& builder_;
  Nesting nesting_;
  bool is_big_endian_ = false;
  std::set<std::string> used_;
};

}  // namespace

bool is_exported_program(const ZipArchive& archive) {
  const std::optional<std::string> root = root_of_records(archive);
  return root &&
         (archive.contains(*root + std::string(kOldGraph)) ||
          (archive.contains(*root + "archive_format") && !models_in(archive, *root).empty()));
}

void read_exported_program(const ZipArchive& archive, CheckpointBuilder& builder) {
  ExportReader(archive, builder).read();
}

}  // namespace traindiff::formats
