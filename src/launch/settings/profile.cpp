#include "launch/settings/profile.hpp"

#include <fmt/core.h>

#include <charconv>

#include "base/error.hpp"
#include "launch/settings/built_in_yaml.hpp"
#include "launch/settings/knobs.hpp"
#include "launch/settings/limits.hpp"
#include "launch/settings/yaml_file.hpp"

namespace traindiff::launch {
namespace {

constexpr int kLongestChain = 16;

const char* built_in_profile(const std::string& name) {
  if (name == "none") return built_in::kNone;
  if (name == "standard") return built_in::kStandard;
  return name == "strict" ? built_in::kStrict : nullptr;
}

std::string profile_text(const std::string& name) {
  if (const char* text = built_in_profile(name)) return text;
  if (std::error_code ignored; !fs::exists(name, ignored)) {
    throw Error(
        fmt::format("there is no profile '{}'; use none, standard, strict or the path of "
                    "a YAML file",
                    name));
  }
  return read_file_within(name, kSettingsLimit);
}

class ProfileParser {
 public:
  ProfileParser(std::string source, int depth)
      : source_(std::move(source)),
        file_(source_, profile_text(source_), "extends: standard"),
        depth_(depth) {}

  Profile parse() {
    const YAML::Node& root = file_.root();
    if (root["extends"]) extend(root["extends"]);
    profile_.name = source_;
    for (const auto& [key, value] : file_.entries(root)) {
      const std::string name = file_.scalar(key);
      if (name == "seed") {
        set_seed(value);
      } else if (name == "pin") {
        for (const YAML::Node& item : items(value)) pin(item);
      } else if (name == "drop") {
        for (const YAML::Node& item : items(value)) drop(item);
      } else if (name == "set") {
        for (const auto& [each, to] : file_.entries(value)) set(each, to);
      } else if (name != "extends") {
        file_.refuse_unknown(key, "key", name, {"extends", "seed", "pin", "set", "drop"});
      }
    }
    return profile_;
  }

 private:
  std::vector<YAML::Node> items(const YAML::Node& node) const {
    if (node.IsScalar()) return {node};
    if (node.IsMap()) file_.refuse(node, "expected a list of names; values go under 'set'");
    return {node.begin(), node.end()};
  }

  void extend(const YAML::Node& node) {
    if (depth_ >= kLongestChain) {
      file_.refuse(node, fmt::format("profiles extend each other in a circle, or past the limit of "
                                     "{} in a row",
                                     kLongestChain));
    }
    std::string parent = file_.scalar(node);
    if (built_in_profile(parent) == nullptr) parent = fs::path(source_).parent_path() / parent;
    profile_ = ProfileParser(parent, depth_ + 1).parse();
  }

  void set_seed(const YAML::Node& node) {
    profile_.seed.reset();
    if (node.IsNull() || file_.scalar(node) == "none") return;
    const std::string text = file_.scalar(node);
    int64_t seed = -1;
    if (std::from_chars(text.data(), text.data() + text.size(), seed).ptr !=
            text.data() + text.size() ||
        seed < 0 || seed > kLargestSeed) {
      file_.refuse(node,
                   fmt::format("a seed is a whole number from 0 to {}, or none", kLargestSeed));
    }
    profile_.seed = seed;
  }

  void pin(const YAML::Node& node) {
    const std::string name = file_.scalar(node);
    const Knob* knob = find_knob(name);
    if (knob == nullptr || !knob->pin) {
      file_.refuse(node, fmt::format("the catalogue has no value for {}{}; give one under 'set'",
                                     name, knob == nullptr ? knob_suggestion(name) : ""));
    }
    profile_.settings[name] = *knob->pin;
  }

  void drop(const YAML::Node& node) {
    const std::string name = file_.scalar(node);
    if (profile_.settings.erase(name) == 0 && find_knob(name) == nullptr) {
      file_.refuse(node, fmt::format("nothing sets {}{}", name, knob_suggestion(name)));
    }
  }

  void set(const YAML::Node& key, const YAML::Node& value) {
    const std::string name = file_.scalar(key);
    if (!value.IsScalar())
      file_.refuse(key, name + " needs one value; to leave it alone, use 'drop'");
    try {
      profile_.settings[name] = checked_setting(name, value.Scalar());
    } catch (const Error& error) {
      file_.refuse(key, error.what());
    }
  }

  std::string source_;
  YamlFile file_;
  int depth_;
  Profile profile_;
};

}  // namespace

Profile load_profile(const std::string& name_or_path) {
  return ProfileParser(name_or_path, 0).parse();
}

}  // namespace traindiff::launch
