#include "recording/manifest.hpp"

#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "recording/layout.hpp"

namespace traindiff::inline recording {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Outcome, exit_code, signal, timed_out, stopped, seconds,
                                   waited_for)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ArtifactList, patterns, unmatched, stale, ignored, left_out,
                                   files, lacked_room, is_whole, saved, unseen, unwatched, idle_on,
                                   used_leftovers, leftovers, made, durations, outside_verdict)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest, command, directory, profile, environment, pinned,
                                   switches, machine, warnings, started_ns, outcome, artifacts,
                                   logs, complete, every, per_rank, shared, node, marked, defaults)

namespace {

constexpr const char* kFormat = "traindiff recording";

// The fields that a recording of version 1 may lack.
void add_later_fields(nlohmann::json& json) {
  const nlohmann::json defaults = Manifest();
  for (const char* field : {"every", "per_rank", "shared", "node", "marked", "defaults"})
    json.emplace(field, defaults.at(field));
  json.at("outcome").emplace("waited_for", "");
  for (const auto& [field, value] : defaults.at("artifacts").items())
    json.at("artifacts").emplace(field, value);
}

}  // namespace

// Without fmt: the recorder library writes manifests too, and brings no other library with it.
std::string Outcome::description() const {
  if (!waited_for.empty()) return "was stopped while it waited for " + waited_for;
  if (timed_out) {
    const int64_t tenths = std::llround(seconds * 10);
    return "was stopped by --timeout after " + std::to_string(tenths / 10) + "." +
           std::to_string(tenths % 10) + " s";
  }
  if (signal != 0)
    return "was killed by signal " + std::to_string(signal) + " (" + ::strsignal(signal) + ")";
  return "exited with status " + std::to_string(exit_code);
}

void Manifest::save(const fs::path& recording) const {
  nlohmann::json json = *this;
  json["format"] = kFormat;
  json["version"] = kRecordingVersion;
  json["seed"] = seed ? nlohmann::json(*seed) : nlohmann::json();
  write_file_atomically(layout::manifest(recording),
                        json.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
}

Manifest Manifest::load(const fs::path& recording) {
  const fs::path path = layout::manifest(recording);
  try {
    nlohmann::json json = nlohmann::json::parse(read_file(path));
    if (json.at("format") != kFormat) throw Error(path.string() + " is not a traindiff manifest");
    if (json.at("version") != 1 && json.at("version") != kRecordingVersion) {
      throw Error(recording.string() + " has format version " + json.at("version").dump() +
                  ", and this traindiff reads up to " + std::to_string(kRecordingVersion) +
                  "; upgrade traindiff");
    }
    add_later_fields(json);
    auto manifest = json.get<Manifest>();
    manifest.version = json.at("version").get<int>();
    if (!json.at("seed").is_null()) manifest.seed = json.at("seed").get<int64_t>();
    return manifest;
  } catch (const nlohmann::json::exception& error) {
    throw Error(path.string() + " is damaged (" + error.what() + "); record the run again");
  }
}

bool is_recording(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(layout::manifest(path), ignored)) return false;
  // Either sign is enough: a damaged recording must not be taken for a folder of checkpoints.
  return fs::is_directory(layout::logs(path), ignored) ||
         read_file(layout::manifest(path)).find(kFormat) != std::string::npos;
}

void refuse_unbegun_recording(const fs::path& path) {
  std::error_code ignored;
  if (is_recording(path) || !fs::is_directory(layout::lanes(path), ignored)) return;
  throw Error(path.string() +
              " is a recording whose run never began; remove the folder and record the run again");
}

}  // namespace traindiff::inline recording
