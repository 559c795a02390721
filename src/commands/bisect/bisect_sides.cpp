#include "commands/bisect/bisect_sides.hpp"

#include <algorithm>
#include <numeric>

#include "base/secret_text.hpp"
#include "base/text.hpp"
#include "launch/settings/knobs.hpp"

namespace traindiff::commands {
namespace {

constexpr const char* kProfileSetting = "--profile";

// A baseline also holds what was only read back, such as the number of threads.
bool can_be_given(const std::string& name, const std::string& value) {
  const launch::Knob* knob = launch::find_knob(name);
  if (knob == nullptr || !knob->is_switch())
    return name == kSeedSetting || launch::is_variable_name(name);
  return std::count(knob->switch_values.begin(), knob->switch_values.end(), value) > 0;
}

// A side that says nothing of variables has the other's. A baseline keeps only some, so the other
// side is asked for just those.
Settings variables_of(const Side& side, const Side& other) {
  Settings variables = side.variables.value_or(other.variables.value_or(Settings()));
  if (!side.baseline && !other.baseline) return variables;
  if (!side.baseline && side.recording) {
    std::erase_if(variables,
                  [&](const auto& entry) { return !other.variables->contains(entry.first); });
    variables.merge(baselines::shareable_conditions(*side.recording).settings);
  } else if (!side.baseline) {
    variables.insert(other.variables->begin(), other.variables->end());
  }
  std::erase_if(variables,
                [](const auto& entry) { return !can_be_given(entry.first, entry.second); });
  return variables;
}

// A baseline holds the settings of its own profile, and ours must not add to them.
launch::Profile profile_for(const Sides& sides, const launch::Profile& asked) {
  const Side& side = sides[sides[0].baseline ? 0 : 1];
  if (!side.baseline || asked.name != "standard") return asked;
  const std::string name =
      side.variables->contains(kProfileSetting) ? side.variables->at(kProfileSetting) : asked.name;
  return name == asked.name ? asked : launch::load_profile(name == "strict" ? name : "none");
}

bool is_set_by_activation(std::string_view name) {
  return name.starts_with("VIRTUAL_ENV") || name.starts_with("_OLD_VIRTUAL_") ||
         name.starts_with("CONDA_") || name == "PS1";
}

// Whether a setting of the profile would hide the effect of `variable`.
bool masks(const std::string& setting, const std::string& variable) {
  const launch::Knob* knob = launch::find_knob(setting);
  return setting == variable ||
         (knob != nullptr &&
          std::count(knob->yields_to.begin(), knob->yields_to.end(), variable) > 0);
}

// The trial environment takes their place.
void leave_own_environments(Settings& variables) {
  std::erase_if(variables, [](const auto& entry) { return is_set_by_activation(entry.first); });
  if (!variables.contains("PATH")) return;
  std::vector<std::string> folders = split(variables["PATH"], ':');
  std::erase_if(folders, [](const std::string& folder) {
    return packages::python_of_environment(fs::path(folder) / "python").has_value();
  });
  variables["PATH"] = joined(folders, ":");
}

}  // namespace

SettingChanges BisectSides::read_variables(const Sides& sides) {
  Settings good = variables_of(sides[0], sides[1]);
  Settings bad = variables_of(sides[1], sides[0]);
  if (packages_) {
    for (Settings* side : {&good, &bad}) leave_own_environments(*side);
  }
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
  // As the profile's, these still yield to the script's own.
  for (const auto& [name, value] :
       sides[0].baseline || sides[1].baseline ? profile_.settings : Settings()) {
    if (good.contains(name) && bad.contains(name) && good[name] == value && bad[name] == value)
      ignored.push_back(name);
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

BisectSides::BisectSides(const Sides& sides, const BisectRequest& request,
                         std::unique_ptr<PackageChanges> packages)
    : assignments_(request.assignments),
      packages_(std::move(packages)),
      profile_(profile_for(sides, request.profile)),
      variables_(read_variables(sides)),
      ambient_(launch::current_environment()) {
  for (const SettingChange& change : variables_.all()) {
    if (change.variable != "PATH") ambient_.erase(change.variable);
    if (change.variable == kSeedSetting) profile_.seed.reset();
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

experiment::Choice BisectSides::everything() const {
  experiment::Choice all(variables_.all().size() + (packages_ ? packages_->all().size() : 0));
  std::iota(all.begin(), all.end(), 0);
  return all;
}

const SettingChange* BisectSides::variable_at(size_t position) const {
  return position < variables_.all().size() ? &variables_.all()[position] : nullptr;
}

const PackageChange* BisectSides::package_at(size_t position) const {
  return variable_at(position) != nullptr ? nullptr
                                          : &packages_->all()[position - variables_.all().size()];
}

Mixture BisectSides::mixture(const experiment::Choice& chosen) const {
  Mixture mixture;
  experiment::Choice of_packages;
  for (const size_t position : chosen) {
    if (variable_at(position) != nullptr) {
      mixture.variables.push_back(position);
    } else {
      of_packages.push_back(position - variables_.all().size());
    }
  }
  if (packages_) mixture.packages = packages_->with(of_packages);
  return mixture;
}

launch::Setup BisectSides::setup_for(const Mixture& mixture) const {
  Settings environment = ambient_;
  launch::Profile profile = profile_;
  for (const auto& [name, value] : variables_.with(mixture.variables)) {
    const launch::Knob* knob = launch::find_knob(name);
    if (name == kSeedSetting) {
      profile.seed = std::stoll(value);
    } else {
      (knob != nullptr && knob->is_switch() ? profile.settings : environment)[name] = value;
    }
  }
  if (!mixture.environment.empty()) environment["PYTHONDONTWRITEBYTECODE"] = "1";
  if (packages_) {
    const fs::path& own = mixture.environment;
    packages::activate(own.empty() ? packages_->environment().prefix() : own,
                       *mixture.packages.python, environment);
  }
  return launch::resolve_setup(profile, assignments_, environment);
}

}  // namespace traindiff::commands
