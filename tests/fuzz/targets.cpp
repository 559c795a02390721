#include "targets.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/secret_text.hpp"
#include "formats/file_formats.hpp"
#include "formats/hash_list.hpp"
#include "formats/orbax/zarr.hpp"
#include "formats/reading.hpp"
#include "formats/survey.hpp"
#include "formats/torch/distributed.hpp"
#include "formats/values/any_file.hpp"
#include "launch/settings/env_file.hpp"
#include "launch/settings/yaml_file.hpp"
#include "packages/package_list.hpp"
#include "packages/version.hpp"
#include "tensor/file.hpp"

namespace traindiff::fuzz {
namespace {

using namespace formats;
using Files = std::map<std::string, SourcePtr>;
using Read = std::function<void(const Files&, formats::CheckpointBuilder&)>;

// An input holds several files: the first, then this, a name, a newline and the next.
constexpr std::string_view kNextFile = "\n@@FILE ";
constexpr const char* kFirstFile = "first.index";
constexpr size_t kLargestSeed = 40000;

Files unpack(std::string_view input) {
  Files files;
  for (std::string name = kFirstFile;;) {
    const size_t end = input.find(kNextFile);
    files[name] = memory_source(std::string(input.substr(0, end)));
    if (end == std::string_view::npos) return files;
    input.remove_prefix(end + kNextFile.size());
    name = input.substr(0, input.find('\n'));
    input.remove_prefix(std::min(input.size(), name.size() + 1));
  }
}

std::string packed(const std::string& name, const std::string& content) {
  return std::string(kNextFile) + name + "\n" + content;
}

// A few bytes can describe terabytes of zeros, so only the ends of each tensor are read.
void read_values(const formats::Checkpoint& checkpoint) {
  constexpr uint64_t kEnd = 16384;
  constexpr size_t kMostTensors = 50;
  if (!checkpoint.members.empty()) values_of(checkpoint);
  for (size_t i = 0; i < std::min(checkpoint.tensors.size(), kMostTensors); ++i) {
    const Source& values = *checkpoint.tensors[i].values;
    read_start(values, kEnd);
    if (values.size() > kEnd && !values.sequential())
      read_range(values, values.size() - kEnd, kEnd);
  }
}

std::function<void(std::string_view)> parser(const Read& read) {
  return [read](std::string_view input) {
    // HDF5 is parsed by its own library, in another process.
    for (const std::string_view mark : {"\x89HDF", ".weights.h5"}) {
      if (input.find(mark) != std::string_view::npos) throw Error("HDF5");
    }
    const Files files = unpack(input);
    std::vector<Member> members;
    for (const auto& [name, content] : files) members.push_back({name, content});
    formats::CheckpointBuilder builder("input", "",
                                       std::make_shared<MemberTree>("", members, Nesting()));
    read(files, builder);
    read_values(std::move(builder).finish());
  };
}

std::vector<fs::path> data_files(const fs::path& folder = TRAINDIFF_TEST_DATA) {
  std::set<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file() && entry.file_size() < kLargestSeed) files.insert(entry.path());
  }
  return {files.begin(), files.end()};
}

bool has_format(const Source& file, std::string_view name) {
  const formats::FileFormat* format = formats::format_of(file);
  return format != nullptr && format->name == name;
}

// The checkpoint's other files follow it, with TensorFlow's prefix changed to match.
std::string seed_of_file(const fs::path& path) {
  std::string seed = read_file(path);
  for (const fs::path& part : formats::read_checkpoint(path).files) {
    const bool shares_prefix = path.extension() == ".index";
    if (part == path) continue;
    seed += packed(
        shares_prefix ? fs::path(kFirstFile).replace_extension(part.extension()) : part.filename(),
        read_file(part));
  }
  return seed;
}

// `outer` is what a file is recognised as, and `label` what it then turns out to hold.
Target file_target(const std::string& name, const std::string& outer,
                   const std::string& label = "") {
  const auto read = [outer](const Files& files, formats::CheckpointBuilder& builder) {
    if (!has_format(*files.at(kFirstFile), outer)) throw Error("another format");
    formats::read_any_file(kFirstFile, builder);
  };
  const auto seeds = [outer, label] {
    std::vector<std::string> found;
    for (const fs::path& path : data_files()) {
      const bool is_damaged = path.string().find("/error-") != std::string::npos;
      const bool is_chunk = outer == "compressed" && path.parent_path().filename() != "seeds";
      if (is_damaged || is_chunk || path.extension() == ".distcp" || path.extension() == ".keras" ||
          path.filename() == ".metadata" || !has_format(*open_source(path), outer)) {
        continue;
      }
      if (label.empty() || formats::read_checkpoint(path).format == label)
        found.push_back(seed_of_file(path));
    }
    return found;
  };
  return {name, parser(read), seeds};
}

std::vector<std::string> seeds_of_folders(const std::string& marker) {
  std::vector<std::string> seeds;
  for (const fs::path& path : data_files()) {
    if (path.filename() != marker) continue;
    std::string& seed = seeds.emplace_back();
    for (const fs::path& file : data_files(path.parent_path())) {
      seed += packed(file.lexically_relative(path.parent_path()), read_file(file));
    }
  }
  return seeds;
}

void read_zarr(const Files& files, formats::CheckpointBuilder& builder) {
  formats::Store store;
  for (const auto& [key, value] : files)
    store.emplace(key, [source = value] { return SourcePtr(source); });
  add_zarr_attributes(store, builder);
  for (const std::string& prefix : formats::zarr_arrays_in(store)) {
    builder.add_tensor(prefix, [&] { return formats::read_zarr_array(store, prefix, Gaps::kAny); });
  }
}

std::vector<std::string> zarr_seeds() {
  std::vector<std::string> seeds = seeds_of_folders(".zarray");
  for (std::string& seed : seeds_of_folders("zarr.json")) seeds.push_back(std::move(seed));
  return seeds;
}

// As a folder or an archive with any files in it.
void read_folder(const Files& files, formats::CheckpointBuilder& builder) {
  std::vector<Member> members;
  for (const auto& [name, content] : files) members.push_back({name, content});
  const Archive archive = archive_of({memory_source({}), "folder"}, members);
  for (const FoundCheckpoint& found : survey_folder(archive.root, archive.tree).checkpoints)
    builder.add_all(Name(found.path), found.open());
}

std::vector<std::string> folder_seeds() {
  std::vector<std::string> seeds = zarr_seeds();
  for (const char* marker : {".metadata", "_METADATA", "ckpt-1.index"}) {
    for (std::string& seed : seeds_of_folders(marker)) seeds.push_back(std::move(seed));
  }
  return seeds;
}

void read_database(const Files& /*files*/, formats::CheckpointBuilder& builder) {
  for (const auto& [key, open] : formats::read_ocdbt(builder)) read_start(*open(), 100);
}

void read_hash_list(std::string_view input) {
  const SourcePtr file = memory_source(std::string(input));
  formats::is_hash_list(*file);
  formats::parse_hash_list(*file, "input");
}

std::vector<std::string> hash_list_seeds() {
  std::vector<std::string> seeds;
  for (const fs::path& path : data_files()) {
    if (path.extension() == ".hashes") seeds.push_back(read_file(path));
  }
  return seeds;
}

// The name decides between a table and other text.
void read_saved_file(std::string_view input) {
  for (const char* name : {"saved.csv", "saved.svg"})
    formats::values_of_file({memory_source(std::string(input)), name},
                            {.started = 1.8e9, .ended = 1.8e9 + 60});
  for (const TextKind kind : {TextKind::kOutput, TextKind::kCode, TextKind::kCommand})
    scrubbed(input, kind);
}

std::vector<std::string> saved_file_seeds() {
  return {"time,loss\n1800000001.5,\"0.25\"\n",
          R"({"a": [1, {"run_id": "3f9a1c07"}], "api_key": "x"})",
          "[2027-01-15 08:00:01,250] epoch 1 loss=-1.5e-3 in 1.3s\ntimings:\n  fit: 0:00:03\n",
          "Fri Jan 15 08:00:00 2027 --token 'a b' https://u:p@h/?sig=1 auth=('u', 'p')",
          "%PDF-1.4 /CreationDate (D:2027) /ID [<0>] id=\"m3f9a1c07d2\"",
          read_file(fs::path(TRAINDIFF_TEST_DATA) / "seeds" / "epochs.db")};
}

void read_package_list(std::string_view input) {
  const packages::ListFile file{"/nowhere/list", std::string(input)};
  const packages::Python python{.markers = {{"python_version", "3.11"}}};
  packages::is_requirements_text(file.bytes);
  const packages::PackageList list = packages::is_lock_text(file.bytes)
                                         ? packages::read_lock(file, {&python})
                                         : packages::read_requirements(file, python.markers);
  for (const packages::Requirement& each : list.requirements)
    packages::satisfies("1.2rc1", each.specifier);
}

std::vector<std::string> package_list_seeds() {
  return {
      "-i https://index # a\na[b]~=1.2,!=1.3.* ; python_version<'4' and (extra=='' or 'a' in "
      "os_name) \\\n --hash=a:b\nb @ file:///b\n./c-1-py3-none-any.whl",
      "version = 1\n[[package]]\nname = 'me'\nsource = {virtual = '.'}\ndependencies = [{name = "
      "'a', extra = ['b'], marker = \"os_name != ''\"}]\n"
      "[[package]]\nname = 'a'\nversion = '1!2.post3'\nsource = {git = 'https://a?b#c'}\n",
      "[[package]]\nname = 'a'\nversion = '1'\nmarkers = {main = ''}\nsource = {type = 'legacy', "
      "url = 'b'}\n[metadata]\ncontent-hash = '0'\n",
      "lock-version = '1.0'\ndefault-groups = ['a']\n[[packages]]\nname = 'a'\nversion = "
      "'1+b'\nwheels = [{path = 'w/a.whl'}]\n"};
}

void read_yaml(std::string_view input) {
  const launch::YamlFile file("input", input, "a: b");
  for (const auto& [key, value] : file.entries(file.root())) {
    if (value.IsMap()) file.entries(value);
  }
}

std::vector<std::string> yaml_seeds() {
  return {"a: &a {x: 1, y: [2, '3']}\nb: &b\n  <<: [*a, *a]\n  z: |\n    t\nc: {<<: *b}\n"};
}

void read_env_file(std::string_view input) { launch::parse_env_file(input, "input"); }

std::vector<std::string> env_file_seeds() {
  return {"A=1\nexport B=\"$A$A\" C='${B}' D=$'\\101'\nE=${B:-x}${B} # c\nunset A\n",
          "PATH=/bin\nPWD=/\nBASH_FUNC_f%%=() {\n}\nA=1\n2\n"};
}

}  // namespace

const std::vector<Target>& targets() {
  static const std::vector<Target> all = {
      file_target("pickle", "pickle"),
      file_target("torch", "zip", "torch.save"),
      file_target("safetensors", "safetensors"),
      file_target("npy", "npy"),
      file_target("npz", "zip", "npz"),
      file_target("flax", "Flax msgpack"),
      file_target("gguf", "GGUF"),
      file_target("onnx", "ONNX"),
      file_target("tensorflow", "TensorFlow"),
      file_target("shards", "shard index"),
      file_target("compressed", "compressed"),
      file_target("tar", "tar"),
      file_target("zip", "zip", std::string(kArchiveFormat)),
      file_target("export", "zip", "torch.export"),
      file_target("equinox", "Equinox"),
      file_target("xgboost", "XGBoost"),
      file_target("xgboost_binary", "XGBoost binary"),
      file_target("lightgbm", "LightGBM"),
      {"folder", parser(read_folder), folder_seeds},
      {"dcp", parser([](const Files&, formats::CheckpointBuilder& builder) {
         formats::read_distributed_checkpoint(builder);
       }),
       [] { return seeds_of_folders(".metadata"); }},
      {"ocdbt", parser(read_database), [] { return seeds_of_folders(formats::kOcdbtManifest); }},
      {"zarr", parser(read_zarr), zarr_seeds},
      {"hashes", read_hash_list, hash_list_seeds},
      {"saved", read_saved_file, saved_file_seeds, true},
      {"packages", read_package_list, package_list_seeds},
      {"yaml", read_yaml, yaml_seeds},
      {"env", read_env_file, env_file_seeds},
  };
  return all;
}

}  // namespace traindiff::fuzz
