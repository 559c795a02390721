#pragma once

#include <yaml-cpp/yaml.h>

#include <string>
#include <utility>
#include <vector>

namespace traindiff::launch {

// A YAML file that a person has written. Every refusal is an Error that names the line.
class YamlFile {
 public:
  using Entries = std::vector<std::pair<YAML::Node, YAML::Node>>;

  // The root must be a map. `example` is a line that such a file could start with.
  YamlFile(std::string label, std::string_view bytes, const std::string& example);

  const YAML::Node& root() const { return root_; }

  [[noreturn]] void refuse(const YAML::Node& node, const std::string& why) const;
  // `what` is "key" or "option".
  [[noreturn]] void refuse_unknown(const YAML::Node& node, const std::string& what,
                                   const std::string& name,
                                   const std::vector<std::string>& known) const;

  std::string scalar(const YAML::Node& node) const;

  // The keys and values of a map, each key once, with those that `<<` merges in first.
  Entries entries(const YAML::Node& map) const;

 private:
  struct Growth;
  void check_growth(const YAML::Node& node, Growth& growth) const;

  std::string label_;
  YAML::Node root_;
};

}  // namespace traindiff::launch
