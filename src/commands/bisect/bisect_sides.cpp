#include "commands/bisect/bisect_sides.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/secret_text.hpp"
#include "base/text.hpp"
#include "launch/settings/env_file.hpp"
#include "launch/settings/knobs.hpp"

namespace traindiff::commands {
namespace {

// A recording's seed takes part like a variable.
constexpr const char* kSeed = "--seed";

Settings read_side(const std::string& path) {
  if (!is_recording(path)) {
    if (fs::is_directory(path)) {
      throw Error(path +
                  " is a folder, but no recording; give one that `traindiff record` made, or a "
                  "file of variables");
    }
    return launch::parse_env_file(read_file(path), path);
  }
  const Manifest manifest = Manifest::load(path);
  Settings settings = manifest.environment;
  settings.insert(manifest.switches.begin(), manifest.switches.end());
  if (manifest.seed) settings[kSeed] = std::to_string(*manifest.seed);
  return settings;
}

// Whether a setting of the profile would hide the effect of `variable`.
bool masks(const std::string& setting, const std::string& variable) {
  const launch::Knob* knob = launch::find_knob(setting);
  return setting == variable ||
         (knob != nullptr &&
          std::count(knob->yields_to.begin(), knob->yields_to.end(), variable) > 0);
}

}  // namespace

SettingChanges BisectSides::read_sides(const BisectRequest& request) {
  Settings good = read_side(request.good);
  Settings bad = read_side(request.bad);
  std::vector<std::string> hidden;
  for (const Settings* side : {&good, &bad}) {
    for (const auto& [name, value] : *side) {
      if (value == kRedacted) add_once(hidden, name);
    }
  }
  skipped_.add_names<finding::PresentSecretsUsed>(hidden);
  // Where the two agree on these, they describe another machine rather than the experiment.
  std::vector<std::string> ignored = hidden;
  for (const char* name : {"PATH", "HOME", "TMPDIR", "VIRTUAL_ENV", "XDG_CACHE_HOME"}) {
    if (good.contains(name) && bad.contains(name) && good[name] == bad[name])
      ignored.emplace_back(name);
  }
  for (const std::string& assignment : assignments_)
    ignored.push_back(assignment.substr(0, assignment.find('=')));
  for (Settings* side : {&good, &bad}) {
    std::erase_if(*side, [&](const auto& entry) {
      return launch::is_shell_bookkeeping(entry.first) || entry.first.starts_with("TRAINDIFF_") ||
             std::count(ignored.begin(), ignored.end(), entry.first) > 0;
    });
  }
  return {std::move(good), std::move(bad)};
}

BisectSides::BisectSides(const BisectRequest& request)
    : assignments_(request.assignments),
      changes_(read_sides(request)),
      profile_(request.profile),
      ambient_(launch::current_environment()) {
  for (const SettingChange& change : changes_.all()) {
    if (change.variable != "PATH") ambient_.erase(change.variable);
    if (change.variable == kSeed) profile_.seed.reset();
    if (change.variable == "MALLOC_PERTURB_" &&
        profile_.settings.contains("torch.fill_uninitialized")) {
      assignments_.insert(assignments_.begin(), "torch.fill_uninitialized=off");
    }
    std::erase_if(profile_.settings,
                  [&](const auto& entry) { return masks(entry.first, change.variable); });
  }
}

bool BisectSides::drop_profile_settings() {
  profile_.name = "none";
  return !std::exchange(profile_.settings, {}).empty();
}

launch::Setup BisectSides::setup_for(const std::vector<size_t>& chosen) const {
  Settings environment = ambient_;
  launch::Profile profile = profile_;
  for (const auto& [name, value] : changes_.with(chosen)) {
    const launch::Knob* knob = launch::find_knob(name);
    if (name == kSeed) {
      profile.seed = std::stoll(value);
    } else {
      (knob != nullptr && knob->is_switch() ? profile.settings : environment)[name] = value;
    }
  }
  return launch::resolve_setup(profile, assignments_, environment);
}

}  // namespace traindiff::commands
