#include "workspace/saved_files.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <nlohmann/json.hpp>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/hash_list.hpp"
#include "formats/reading.hpp"
#include "formats/survey.hpp"
#include "formats/values/any_file.hpp"
#include "formats/values/stamps.hpp"
#include "recording/layout.hpp"
#include "tensor/file.hpp"

namespace nlohmann {
template <>
struct adl_serializer<traindiff::Digest> {
  static void to_json(json& out, const traindiff::Digest& digest) {
    out = {{"high", digest.high}, {"low", digest.low}};
  }
  static void from_json(const json& in, traindiff::Digest& digest) {
    in.at("high").get_to(digest.high);
    in.at("low").get_to(digest.low);
  }
};
}  // namespace nlohmann

namespace traindiff::workspace {

using Json = nlohmann::json;

namespace {

Json json_of(const std::vector<Tensor>& tensors) {
  Json rows = Json::array();
  for (const Tensor& each : tensors)
    rows.push_back({each.name, dtype_name(each.dtype), each.shape, each.stored_digest.value()});
  return rows;
}

std::vector<Tensor> tensors_in(const Json& rows) {
  std::vector<Tensor> tensors;
  for (const Json& row : rows) {
    const std::optional<DType> dtype = dtype_named(row.at(1).get<std::string>());
    if (!dtype) throw Error("it names an unknown type");
    tensors.push_back(
        {row.at(0), *dtype, row.at(2).get<Shape>(), nullptr, row.at(3).get<Digest>()});
  }
  return tensors;
}

Json json_of(const SavedFile& file, const fs::path& recording) {
  Json values = Json::array();
  for (const formats::PlainValue& each : file.content.values) {
    values.push_back({each.name, each.text, each.standing, each.essence,
                      each.exact.value_or(each.essence), each.numbers});
  }
  return {{"name", file.name},
          {"key", file.key},
          {"role", file.role},
          {"checkpoint", file.is_checkpoint},
          {"named", file.is_named},
          {"appended", file.is_appended},
          {"link", file.is_link},
          {"cached", file.is_cached},
          {"stays", file.stays},
          {"shared", file.is_shared},
          {"size", file.size},
          {"tensors", json_of(file.content.tensors)},
          {"attributes", json_of(file.content.attributes)},
          {"timed", json_of(file.timed)},
          {"values", std::move(values)},
          {"copy", file.copy.empty() ? "" : file.copy.lexically_relative(recording).string()}};
}

SavedFile file_in(const Json& json, const fs::path& recording) {
  std::string copy = json.at("copy");
  if (std::error_code ignored; !fs::exists(recording / copy, ignored)) copy.clear();
  SavedFile file{.name = json.at("name"),
                 .key = json.at("key"),
                 .role = json.at("role"),
                 .is_checkpoint = json.at("checkpoint"),
                 .is_named = json.at("named"),
                 .is_appended = json.at("appended"),
                 .is_link = json.at("link"),
                 .is_cached = json.at("cached"),
                 .stays = json.value("stays", false),
                 .is_shared = json.value("shared", false),
                 .size = json.at("size"),
                 .content = {.label = json.at("name"),
                             .tensors = tensors_in(json.at("tensors")),
                             .attributes = tensors_in(json.at("attributes"))},
                 .timed = tensors_in(json.at("timed")),
                 .copy = copy.empty() ? "" : recording / copy};
  for (const Json& row : json.at("values")) {
    file.content.values.push_back({row.at(0), row.at(1), row.at(2), row.at(3).get<Digest>(),
                                   row.at(4).get<Digest>(), row.at(5).get<std::vector<double>>()});
  }
  return file;
}

std::vector<SavedFile> copied_files(const fs::path& recording, const Manifest& manifest) {
  const fs::path root = layout::artifacts(recording);
  const std::vector<std::string>& names = manifest.artifacts.files;
  std::set<std::string> others(names.begin(), names.end());
  std::vector<SavedFile> files;
  if (names.empty()) return files;
  const double started = static_cast<double>(manifest.started_ns) / 1e9;
  const formats::SavingRun run{started, started + manifest.outcome.seconds};
  const auto add = [&](std::string name, const fs::path& copy, bool is_checkpoint) {
    if (name.starts_with("outside/")) name.erase(0, name.find('/'));
    files.push_back(
        {.name = name,
         .key = formats::without_stamps(name, run),
         .is_checkpoint = is_checkpoint,
         .is_named = !manifest.artifacts.patterns.empty(),
         .size = 1,
         .content = summary_of(
             is_checkpoint ? formats::read_checkpoint(copy) : checkpoint_of_bytes(copy), run),
         .copy = copy});
  };
  for (const formats::FoundCheckpoint& found : formats::survey_folder(root).checkpoints) {
    const std::string name = found.path.lexically_relative(root);
    add(name == "." ? names.front() : name, found.path, true);
    for (const fs::path& file : found.files) others.erase(file.lexically_relative(root));
  }
  for (const std::string& name : others) add(name, root / name, false);
  return files;
}

// A dictionary may be keyed by the paths of a run's own checkpoints, as Lightning's best scores
// are.
std::vector<Tensor> summary_of(const std::vector<Tensor>& tensors, const formats::SavingRun& run) {
  std::vector<Tensor> hashed = formats::hashed_tensors(tensors);
  std::set<std::string> taken;
  for (Tensor& tensor : hashed) {
    if (tensor.name.find('/') == std::string::npos) continue;
    if (std::string name = formats::without_stamps(tensor.name, run); taken.insert(name).second)
      tensor.name = std::move(name);
  }
  return hashed;
}

}  // namespace

Digest SavedFile::digest() const {
  return formats::digest_of_whole(formats::HashedCheckpoint{
      "", content.tensors, content.attributes, formats::counted_values(content.values)});
}

void write_saved_files(const fs::path& recording, const std::vector<SavedFile>& files) {
  Json all = Json::array();
  for (const SavedFile& file : files) all.push_back(json_of(file, recording));
  // Unlike JSON, MessagePack holds any name and any number.
  std::string bytes;
  Json::to_msgpack(all, bytes);
  write_file_atomically(layout::saved_files(recording), bytes);
}

std::vector<SavedFile> read_saved_files(const fs::path& recording, const Manifest& manifest) {
  if (!manifest.artifacts.is_whole) return copied_files(recording, manifest);
  const fs::path path = layout::saved_files(recording);
  try {
    std::vector<SavedFile> files;
    for (const Json& file : Json::from_msgpack(read_file(path)))
      files.push_back(file_in(file, recording));
    return files;
  } catch (const std::exception& error) {
    throw Error(path.string() + " is damaged (" + error.what() + "); record the run again");
  }
}

std::vector<SavedFile> saved_files_of(const Recording& recording) {
  std::vector<SavedFile> files;
  for (size_t node = 0; node < recording.launchers().size(); ++node) {
    const Launcher& launcher = recording.launchers()[node];
    for (SavedFile& file : read_saved_files(launcher.folder, launcher.manifest)) {
      for (std::string* name : {&file.name, &file.key})
        *name += node > 0 ? fmt::format(" (node {})", node) : "";
      files.push_back(std::move(file));
    }
  }
  return files;
}

formats::Checkpoint summary_of(const formats::Checkpoint& checkpoint,
                               const formats::SavingRun& run) {
  return {.label = checkpoint.label,
          .tensors = summary_of(checkpoint.tensors, run),
          .attributes = summary_of(checkpoint.attributes, run),
          .unreadable = checkpoint.unreadable,
          .values = formats::values_of(checkpoint, run)};
}

formats::Checkpoint checkpoint_of_bytes(const fs::path& file) {
  return {.tensors = {tensor_of_bytes(open_source(file), formats::kWholeFile)}};
}

bool is_ignored(const std::string& name, const std::vector<std::string>& patterns) {
  for (const std::string& given : patterns) {
    std::string pattern = fs::path(given).lexically_normal();
    if (pattern.size() > 1 && pattern.back() == '/') pattern.pop_back();
    if (pattern.starts_with("**/")) pattern.erase(0, 3);
    const auto takes = [&](const fs::path& path) {
      return ::fnmatch(pattern.c_str(), path.c_str(), 0) == 0 || path == pattern;
    };
    const bool is_outside = pattern.starts_with('/') || pattern.starts_with("../");
    if (is_outside) pattern = fs::weakly_canonical(fs::absolute(pattern));
    for (fs::path path = is_outside ? fs::absolute(name) : fs::path(name); path.has_relative_path();
         path = path.parent_path()) {
      if (takes(path) || (takes(path.filename()) && (path.is_relative() || path == name)))
        return true;
    }
  }
  return false;
}

}  // namespace traindiff::workspace
