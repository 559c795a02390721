#include "commands/suite/suite_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "base/duration.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "launch/settings/knobs.hpp"
#include "launch/settings/limits.hpp"
#include "launch/settings/yaml_file.hpp"

namespace traindiff::commands {
namespace {

using Words = std::vector<std::string>;
using YAML::Node;

constexpr size_t kMostEntries = 10000;
constexpr size_t kBytesForText = 32;  // beside its letters

// The keys of one level of the file. A copy of a YAML::Node is a reference, so none is assigned to.
using Keys = std::map<std::string, std::pair<const Node, const Node>>;

const Node* value_of(const Keys& keys, const std::string& name) {
  const auto found = keys.find(name);
  return found == keys.end() || found->second.second.IsNull() ? nullptr : &found->second.second;
}

template <typename Map>
Words names_of(const Map& map) {
  Words names;
  for (const auto& entry : map) names.push_back(entry.first);
  return names;
}

size_t bytes_in(const Settings& variables) {
  size_t bytes = 0;
  for (const auto& [name, value] : variables) bytes += kBytesForText + name.size() + value.size();
  return bytes;
}

// "copy-init" for "--copy_init" too.
std::string option_name(std::string key) {
  std::replace(key.begin(), key.end(), '_', '-');
  return key.erase(0, key.find_first_not_of('-'));
}

// A line that needs no shell is started without one, so that reports show it as it was written.
Words command_words(const std::string& line) {
  Words words = split(line, ' ');
  std::erase(words, "");
  const bool is_plain = std::all_of(words.begin(), words.end(), [](const std::string& word) {
    return shell_quoted(word) == word;
  });
  if (is_plain && words[0].find('=') == std::string::npos && words[0] != "exec") return words;
  return {"sh", "-c", line};
}

class SuiteParser {
 public:
  SuiteParser(const fs::path& path, const std::vector<CommandSyntax>& commands, Settings given)
      : file_(path, read_file_within(path, launch::kSettingsLimit), "entries:"),
        folder_(fs::absolute(path).parent_path()),
        given_(std::move(given)) {
    for (const CommandSyntax& command : commands) {
      commands_[command.name] = &command;
      any_option_.insert(command.options.begin(), command.options.end());
    }
  }

  std::vector<SuiteEntry> parse() && {
    const Keys suite = keys_of(file_.root(), {"version", "entries"});
    if (const Node* version = value_of(suite, "version");
        version && file_.scalar(*version) != "1") {
      file_.refuse(*version, "this traindiff reads suites of version 1; upgrade it");
    }
    const Node* entries = value_of(suite, "entries");
    if (entries == nullptr || !entries->IsSequence() || entries->size() == 0) {
      file_.refuse(entries != nullptr ? *entries : file_.root(),
                   "'entries' must list at least one entry, as in '- check: python train.py'");
    }
    Words allowed = names_of(commands_);
    allowed.insert(allowed.end(), {"name", "tags", "matrix", "expect"});
    for (const Node& node : *entries) {
      if (!node.IsMap()) file_.refuse(node, "expected an entry, as in '- check: python train.py'");
      expand(suite, keys_of(node, allowed), node);
    }
    for (const auto& [name, value] : given_) {
      if (declared_.contains(name)) continue;
      const std::string nearest = nearest_word(name, {declared_.begin(), declared_.end()});
      throw Error(fmt::format("--var {}: the suite has no such variable{}", name,
                              nearest.empty() ? "" : "; did you mean '" + nearest + "'?"));
    }
    return std::move(entries_);
  }

 private:
  Keys keys_of(const Node& map, Words allowed) const {
    allowed.insert(allowed.end(), {"variables", "options", "environment", "directory", "timeout"});
    Keys keys;
    for (const auto& [key, value] : file_.entries(map)) {
      const std::string& name = key.Scalar();
      if (name.starts_with("x-")) continue;  // a place for anchors
      if (std::find(allowed.begin(), allowed.end(), name) != allowed.end()) {
        keys.try_emplace(name, key, value);
      } else if (any_option_.contains(option_name(name))) {
        file_.refuse(key, fmt::format("'{}' is an option; put it under 'options'", name));
      } else {
        file_.refuse_unknown(key, "key", name, allowed);
      }
    }
    return keys;
  }

  launch::YamlFile::Entries entries_under(const Keys& keys, const std::string& name) const {
    const Node* map = value_of(keys, name);
    return map == nullptr ? launch::YamlFile::Entries() : entries_of(*map);
  }

  // Every entry of the suite reads the shared maps anew.
  launch::YamlFile::Entries entries_of(const Node& map) const {
    launch::YamlFile::Entries entries = file_.entries(map);
    for (const auto& entry : entries)
      refuse_if(map, expansion_.add(kBytesForText + entry.first.Scalar().size()));
    return entries;
  }

  void refuse_if(const Node& node, const std::string& why) const {
    if (!why.empty()) file_.refuse(node, why);
  }

  // With each ${NAME} replaced.
  std::string text(const Node& node) const {
    const std::string source(trimmed(file_.scalar(node)));
    std::string result;
    for (size_t at = 0; at < source.size();) {
      const std::string_view rest = std::string_view(source).substr(at);
      if (!rest.starts_with("${")) {
        result += source[at];
        at += rest.starts_with("$${") ? 2 : 1;
        continue;
      }
      const size_t end = rest.find('}');
      if (end == std::string_view::npos) file_.refuse(node, "a '${' has no '}'");
      const std::string name(trimmed(rest.substr(2, end - 2)));
      if (!variables_.contains(name) && nearest_word(name, names_of(variables_)).empty()) {
        file_.refuse(node, fmt::format("unknown variable '{0}'; declare it under 'variables', or "
                                       "leave it to the shell with $${{{0}}}",
                                       name));
      }
      if (!variables_.contains(name))
        file_.refuse_unknown(node, "variable", name, names_of(variables_));
      const std::string& value = variables_.at(name);
      result += value;
      refuse_if(node, expansion_.add_to_text(result.size(), value.size()));
      at += end + 1;
    }
    refuse_if(node, expansion_.add(kBytesForText + source.size()));
    return result;
  }

  Words texts(const Node& node) const {
    if (!node.IsSequence()) return {text(node)};
    Words all;
    for (const Node& item : node) all.push_back(text(item));
    return all;
  }

  void declare_variables(const Keys& level) {
    for (const auto& [key, value] : entries_under(level, "variables")) {
      const std::string& name = key.Scalar();
      declared_.insert(name);
      std::string resolved = given_.contains(name) ? given_.at(name)
                             : value.IsNull()      ? ""
                                                   : text(value);
      variables_[name] = std::move(resolved);
    }
  }

  // One entry for each combination of the matrix's values; the last axis changes fastest.
  void expand(const Keys& suite, const Keys& keys, const Node& node) {
    variables_.clear();
    declare_variables(suite);
    Words axes;
    std::vector<Settings> combinations = {variables_};
    for (const auto& [key, list] : entries_under(keys, "matrix")) {
      const std::string& axis = axes.emplace_back(key.Scalar());
      declared_.insert(axis);
      const Words values = given_.contains(axis) ? Words{given_.at(axis)}
                           : list.IsNull()       ? Words()
                                                 : texts(list);
      if (values.empty()) file_.refuse(key, axis + " needs at least one value");
      if (entries_.size() + combinations.size() * values.size() > kMostEntries) {
        file_.refuse(key,
                     fmt::format("the matrix makes more than {} entries", grouped(kMostEntries)));
      }
      for (const Settings& earlier : std::exchange(combinations, {})) {
        for (const std::string& value : values) {
          combinations.emplace_back(earlier)[axis] = value;
          refuse_if(key, expansion_.add(bytes_in(combinations.back())));
        }
      }
    }
    for (const Settings& combination : combinations) {
      variables_ = combination;
      declare_variables(keys);
      if (entries_.size() == kMostEntries) {
        file_.refuse(node, fmt::format("the suite has more than the limit of {} entries",
                                       grouped(kMostEntries)));
      }
      SuiteEntry entry = entry_of(suite, keys, node);
      name(entry, keys, axes, node);
      entries_.push_back(std::move(entry));
    }
  }

  void name(SuiteEntry& entry, const Keys& keys, const Words& axes, const Node& node) {
    const Node* given = value_of(keys, "name");
    entry.name = given != nullptr ? text(*given) : "";
    if (entry.name.empty()) entry.name = fmt::format("{}-{}", entry.command, entries_.size() + 1);
    for (const std::string& axis : axes) {
      if (given != nullptr && given->Scalar().find("${" + axis + "}") != std::string::npos)
        continue;
      entry.name += "/" + variables_.at(axis);
    }
    if (!names_.insert(entry.name).second) {
      file_.refuse(given != nullptr ? *given : node,
                   fmt::format("two entries are named '{}'", entry.name));
    }
  }

  SuiteEntry entry_of(const Keys& suite, const Keys& keys, const Node& node) const {
    SuiteEntry entry{.directory = folder_};
    const CommandSyntax& syntax = read_command(entry, keys, node);
    std::map<std::string, Words> options;
    for (const Keys* level : {&suite, &keys}) {
      for (const auto& [key, value] : entries_under(*level, "options")) {
        read_option(options, syntax, key, value, /*is_shared=*/level == &suite);
      }
      read_surroundings(entry, *level);
    }
    for (const auto& [option, words] : options) {
      entry.options.insert(entry.options.end(), words.begin(), words.end());
    }
    if (const Node* tags = value_of(keys, "tags")) entry.tags = texts(*tags);
    if (const Node* expect = value_of(keys, "expect")) {
      const Words verdicts = {"identical", "close", "different"};
      const std::string word = lower_case(text(*expect));
      if (std::find(verdicts.begin(), verdicts.end(), word) == verdicts.end())
        file_.refuse_unknown(*expect, "verdict", word, verdicts);
      entry.expect = spelled<Verdict>(word);
    }
    return entry;
  }

  const CommandSyntax& read_command(SuiteEntry& entry, const Keys& keys, const Node& node) const {
    for (const auto& [name, syntax] : commands_) {
      if (!keys.contains(name)) continue;
      if (!entry.command.empty()) {
        file_.refuse(keys.at(name).first,
                     fmt::format("the entry has both '{}' and '{}'; start another with '-'",
                                 entry.command, name));
      }
      entry.command = name;
    }
    if (entry.command.empty()) {
      file_.refuse(node, "the entry needs one of the keys " + joined(names_of(commands_), ", "));
    }
    const CommandSyntax& syntax = *commands_.at(entry.command);
    const auto& [key, value] = keys.at(entry.command);
    if (!value.IsNull() && !value.IsMap()) entry.operands = texts(value);
    const bool is_given = !entry.operands.empty() && !entry.operands[0].empty();
    if (syntax.launches && !is_given) {
      file_.refuse(key,
                   fmt::format("expected a command, as in '{}: python train.py'", syntax.name));
    }
    if (syntax.launches && value.IsScalar()) entry.operands = command_words(entry.operands[0]);
    if (!syntax.launches && entry.operands.size() != syntax.operands.size()) {
      file_.refuse(key,
                   fmt::format("expected '{}: [{}]'", syntax.name, joined(syntax.operands, ", ")));
    }
    return syntax;
  }

  void read_surroundings(SuiteEntry& entry, const Keys& level) const {
    for (const auto& [key, value] : entries_under(level, "environment")) {
      if (!launch::is_variable_name(key.Scalar())) {
        file_.refuse(
            key,
            fmt::format("'{}' is not the name of a variable; a switch goes under the option 'set'",
                        key.Scalar()));
      }
      entry.environment[key.Scalar()] = value.IsNull() ? "" : text(value);
    }
    if (const Node* directory = value_of(level, "directory"))
      entry.directory = folder_ / text(*directory);
    if (const Node* timeout = value_of(level, "timeout")) {
      const std::string time = text(*timeout);
      try {
        entry.timeout = parse_duration("timeout", time);
      } catch (const Error& error) {
        file_.refuse(*timeout, error.what());
      }
    }
  }

  // A shared option reaches the commands that have it. An entry's own replaces it, or adds to a
  // list.
  void read_option(std::map<std::string, Words>& options, const CommandSyntax& syntax,
                   const Node& key, const Node& value, bool is_shared) const {
    const std::string name = option_name(key.Scalar());
    const auto& known = is_shared ? any_option_ : syntax.options;
    if (!known.contains(name) && any_option_.contains(name)) {
      file_.refuse(key, fmt::format("{} has no option '{}'", syntax.name, name));
    }
    if (!known.contains(name)) file_.refuse_unknown(key, "option", key.Scalar(), names_of(known));
    if (name == "json" || name == "git-bisect") {
      file_.refuse(key, fmt::format("give --{} to 'traindiff suite' itself", name));
    }
    if (!syntax.options.contains(name)) return;
    const OptionForm form = syntax.options.at(name);
    // A forgotten `baseline:` must not turn a gate into a plain check.
    if (value.IsNull() && (form == OptionForm::kFlag || !options.contains(name))) {
      file_.refuse(key,
                   name + (form == OptionForm::kFlag ? " is true or false" : " needs a value"));
    }
    Words& words = options[name];
    if (form != OptionForm::kList || value.IsNull()) words.clear();
    if (value.IsNull()) return;
    if (form == OptionForm::kFlag) {
      if (is_true(value)) words = {"--" + name};
      return;
    }
    for (const std::string& each :
         form == OptionForm::kList ? list_values(value) : Words{text(value)}) {
      if (each.starts_with('-')) {
        words.push_back("--" + name + "=" + each);
      } else {
        words.insert(words.end(), {"--" + name, each});
      }
    }
  }

  Words list_values(const Node& value) const {
    if (!value.IsMap()) return texts(value);
    Words assignments;
    for (const auto& [name, each] : entries_of(value)) {
      assignments.push_back(name.Scalar() + "=" + (each.IsNull() ? "" : text(each)));
    }
    return assignments;
  }

  bool is_true(const Node& value) const {
    const std::string word = lower_case(text(value));
    if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
    if (word == "false" || word == "no" || word == "off" || word == "0") return false;
    file_.refuse(value, fmt::format("expected true or false, not '{}'", word));
  }

  launch::YamlFile file_;
  fs::path folder_;
  Settings given_;
  mutable launch::Expansion expansion_;
  std::map<std::string, const CommandSyntax*> commands_;
  std::map<std::string, OptionForm> any_option_;
  Settings variables_;  // of the entry that is being made
  std::set<std::string> declared_;
  std::set<std::string> names_;
  std::vector<SuiteEntry> entries_;
};

}  // namespace

bool SuiteEntry::has_option(const std::string& option) const {
  return std::any_of(options.begin(), options.end(), [&](const std::string& word) {
    return word == option || word.starts_with(option + "=");
  });
}

std::vector<SuiteEntry> load_suite(const fs::path& path, const std::vector<CommandSyntax>& commands,
                                   const std::vector<std::string>& assignments) {
  Settings given;
  for (const std::string& assignment : assignments) {
    const size_t equals = assignment.find('=');
    if (equals == std::string::npos)
      throw Error("--var takes NAME=VALUE, not '" + assignment + "'");
    given[assignment.substr(0, equals)] = assignment.substr(equals + 1);
  }
  return SuiteParser(path, commands, std::move(given)).parse();
}

}  // namespace traindiff::commands
