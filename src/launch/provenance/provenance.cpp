#include "launch/provenance/provenance.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <set>

#include "base/terminal.hpp"
#include "base/text.hpp"
#include "launch/provenance/fingerprint.hpp"
#include "launch/provenance/git_state.hpp"
#include "launch/settings/secrets.hpp"
#include "launch/settings/setup.hpp"
#include "recording/layout.hpp"
#include "recording/log_writer.hpp"

namespace traindiff::launch {
namespace {

SoftwareFingerprint survey(const fs::path& recording, const Manifest& manifest) {
  LoadedFiles loaded = read_loaded_files(layout::live(recording));
  // A program that knows nothing of traindiff lists nothing.
  if (const std::string& program = manifest.command.front();
      loaded.files.empty() && program.find('/') != std::string::npos) {
    loaded.add("B" + fs::absolute(program).string());
  }
  SoftwareFingerprint software = fingerprint_of(loaded, manifest.started_ns);
  const Settings& git = git_state(layout::live(recording));
  software.facts.insert(git.begin(), git.end());
  if (!software.checksums.empty()) {
    write_file_atomically(recording / "loaded.sha256",
                          without_secrets(software.checksums, current_environment()));
  }
  return software;
}

}  // namespace

void record_provenance(const fs::path& recording, const Manifest& manifest) {
  try {
    const SoftwareFingerprint software = survey(recording, manifest);
    if (software.facts.empty()) return;
    const auto now = std::chrono::system_clock::now().time_since_epoch().count();
    LogWriter log(layout::logs(recording) / fmt::format("other-{}-{}.log", now, ::getpid()));
    log.note(json_of(note::Software{software.facts}));
    for (const note::PackageUse& use : software.uses) log.note(json_of(use));
    for (const std::string& warning : software.warnings) {
      log.note(json_of(note::Warning{without_secrets(warning, current_environment())}));
    }
  } catch (const std::exception& error) {
    tell(std::string("warning: the software was not recorded: ") + error.what());
  }
}

Settings software_of(const Recording& recording) {
  std::map<std::string, std::set<std::string>> values;  // the nodes of a cluster can disagree
  for (const auto& survey : recording.notes<note::Software>()) {
    for (const auto& [name, value] : survey.entries) values[name].insert(value);
  }
  for (const auto& packages : recording.notes<note::Packages>()) {
    for (const auto& [name, value] : packages.entries)
      values[name == "python" ? name : "version " + name].insert(value);
  }
  Settings software;
  for (const auto& [name, seen] : values) {
    software[name] = joined({seen.begin(), seen.end()}, " and ");
  }
  return software;
}

}  // namespace traindiff::launch
