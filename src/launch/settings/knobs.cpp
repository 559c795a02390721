#include "launch/settings/knobs.hpp"

#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/error.hpp"
#include "base/text.hpp"
#include "launch/settings/built_in_yaml.hpp"

namespace traindiff::launch {
namespace {

std::vector<Knob::Trial> parse_trials(const YAML::Node& list) {
  std::vector<Knob::Trial> trials;
  for (const YAML::Node& node : list) {
    trials.push_back(node.IsMap()
                         ? Knob::Trial{node["value"].Scalar(), split(node["needs"].Scalar(), ' ')}
                         : Knob::Trial{node.Scalar()});
  }
  return trials;
}

std::optional<Knob::Fault> parse_fault(std::vector<std::string> fields) {
  if (fields.empty()) return std::nullopt;
  fields.resize(3);
  return Knob::Fault{spelled<CauseId>(fields[0]).value(), fields[1], fields[2]};
}

Knob parse_knob(const YAML::Node& node) {
  const auto text = [&](const char* key) { return node[key].as<std::string>(""); };
  const auto list = [&](const char* key) {
    return node[key] ? node[key].as<std::vector<std::string>>() : std::vector<std::string>();
  };
  return {.name = text("name"),
          .effect = spelled<Knob::Effect>(text("effect")).value(),
          .is_read_at_start = text("read") == "start",
          .late_after = text("late_after"),
          .pin = node["pin"] ? std::optional(text("pin")) : std::nullopt,
          .switch_values = list("switch"),
          .flags = text("flags") == "true",
          .yields_to = list("yields_to"),
          .sweep = parse_trials(node["sweep"]),
          .needs = split(text("needs"), ' '),
          .cause = node["cause"] ? spelled<CauseId>(text("cause")).value() : CauseId::kEnvironment,
          .mends = parse_fault(list("mends"))};
}

std::string switch_value(const Knob& knob, std::string value) {
  value = lower_case(value);
  if (value == "1" || value == "true" || value == "yes") value = "on";
  if (value == "0" || value == "false" || value == "no") value = "off";
  if (std::count(knob.switch_values.begin(), knob.switch_values.end(), value) == 0) {
    throw Error(fmt::format("{} is one of {}, not '{}'", knob.name,
                            joined(knob.switch_values, ", "), value));
  }
  return value;
}

}  // namespace

const std::vector<Knob>& all_knobs() {
  static const std::vector<Knob> knobs = [] {
    std::vector<Knob> parsed;
    for (const auto& group : YAML::Load(built_in::kKnobs)) {
      for (const YAML::Node& node : group.second) parsed.push_back(parse_knob(node));
    }
    return parsed;
  }();
  return knobs;
}

const Knob* find_knob(std::string_view name) {
  for (const Knob& knob : all_knobs()) {
    if (knob.name == name) return &knob;
  }
  return nullptr;
}

std::string knob_suggestion(std::string_view name) {
  std::vector<std::string> names;
  for (const Knob& knob : all_knobs()) names.push_back(knob.name);
  const std::string nearest = nearest_word(name, names);
  return nearest.empty() ? "" : fmt::format(" (did you mean {}?)", nearest);
}

bool is_variable_name(std::string_view name) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return !name.empty() && (name.front() < '0' || name.front() > '9') &&
         std::all_of(name.begin(), name.end(), allowed);
}

bool is_shell_bookkeeping(std::string_view name) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"_", "PWD", "OLDPWD", "SHLVL", "LINES", "COLUMNS", "WINDOWID", "TMUX_PANE", "GPG_TTY"});
  return name.starts_with("SSH_") || std::find(kNames.begin(), kNames.end(), name) != kNames.end();
}

std::string checked_setting(const std::string& name, const std::string& value) {
  if (const Knob* knob = find_knob(name); knob != nullptr && knob->is_switch()) {
    return switch_value(*knob, value);
  }
  if (!is_variable_name(name)) {
    throw Error(fmt::format("'{}' is neither a switch nor the name of a variable{}", name,
                            knob_suggestion(name)));
  }
  if (value.find('\0') != std::string::npos) throw Error("the value of " + name + " holds a NUL");
  return value;
}

}  // namespace traindiff::launch
