#include "compare/artifact_files.hpp"

#include <fmt/core.h>

#include <set>

#include "recording/layout.hpp"
#include "tensor/file.hpp"

namespace traindiff {
namespace {

std::vector<Artifact> artifacts_of(const Launcher& launcher) {
  const fs::path root = layout::artifacts(launcher.folder);
  const std::vector<std::string>& files = launcher.manifest.artifacts.files;
  std::set<std::string> others(files.begin(), files.end());
  std::vector<Artifact> artifacts;
  if (files.empty()) return artifacts;
  for (const FoundCheckpoint& found : find_checkpoints(root)) {
    const std::string name = found.path.lexically_relative(root);
    artifacts.push_back({name == "." ? files.front() : name, found.path, true});
    for (const fs::path& file : found.files) others.erase(file.lexically_relative(root));
  }
  for (const std::string& name : others) artifacts.push_back({name, root / name, false});
  return artifacts;
}

}  // namespace

std::vector<Artifact> artifacts_of(const Recording& recording) {
  std::vector<Artifact> artifacts;
  for (size_t node = 0; node < recording.launchers().size(); ++node) {
    for (Artifact& artifact : artifacts_of(recording.launchers()[node])) {
      if (node > 0) artifact.name += fmt::format(" (node {})", node);
      artifacts.push_back(std::move(artifact));
    }
  }
  return artifacts;
}

Checkpoint bytes_of(const fs::path& file, const std::string& name) {
  const SourcePtr bytes = open_source(file);
  return {.tensors = {{.name = name,
                       .dtype = DType::kUInt8,
                       .shape = {static_cast<int64_t>(bytes->size())},
                       .values = bytes}}};
}

}  // namespace traindiff
