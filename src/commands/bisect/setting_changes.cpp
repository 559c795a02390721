#include "commands/bisect/setting_changes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "launch/settings/secrets.hpp"

namespace traindiff::commands {
namespace {

struct Syntax {
  char separator;
  char after_key;
};

std::optional<std::string> value_in(const Settings& settings, const std::string& name) {
  const auto found = settings.find(name);
  return found == settings.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Syntax> syntax_of(const std::string& name, const std::string& good,
                                const std::string& bad) {
  if (name.ends_with("_ALLOC_CONF") || name == "MALLOC_CONF") return Syntax{',', ':'};
  if (name == "GLIBC_TUNABLES") return Syntax{':', '='};
  const auto is_flags = [](const std::string& value) {
    return value.empty() || trimmed(value).starts_with("--");
  };
  if (is_flags(good) && is_flags(bad)) return Syntax{' ', '='};
  return std::nullopt;
}

// Key and text of each part. Brackets and quotes hold a part together, and so does the space
// between an option and its value.
std::vector<std::pair<std::string, std::string>> parts_of(const std::string& value, Syntax syntax) {
  std::vector<std::string> texts = {""};
  int depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < value.size(); ++i) {
    const char c = value[i];
    depth += c == '[' ? 1 : c == ']' ? -1 : 0;
    quoted ^= c == '"';
    const bool before_value = c == ' ' && value.compare(i + 1, 1, "-") != 0;
    if (c == syntax.separator && depth == 0 && !quoted && !before_value) {
      texts.emplace_back();
    } else {
      texts.back() += c;
    }
  }
  std::vector<std::pair<std::string, std::string>> parts;
  for (const std::string& untrimmed : texts) {
    const std::string text(trimmed(untrimmed));
    if (text.empty()) continue;
    const std::string key = text.substr(0, text.find_first_of({syntax.after_key, ' '}));
    const auto same = std::find_if(parts.begin(), parts.end(),
                                   [&](const auto& part) { return part.first == key; });
    if (same == parts.end()) {
      parts.emplace_back(key, text);
    } else {
      same->second += syntax.separator + text;
    }
  }
  return parts;
}

std::string mixture(const std::string& good, Syntax syntax,
                    const std::vector<const SettingChange*>& changes) {
  auto parts = parts_of(good, syntax);
  for (const SettingChange* change : changes) {
    const auto same = std::find_if(parts.begin(), parts.end(),
                                   [&](const auto& part) { return part.first == change->flag; });
    (same == parts.end() ? parts.emplace_back() : *same).second = change->bad.value_or("");
  }
  std::vector<std::string> texts;
  for (const auto& [key, text] : parts) {
    if (!text.empty()) texts.push_back(text);
  }
  return joined(texts, std::string(1, syntax.separator));
}

}  // namespace

std::string SettingChange::description() const {
  const auto shown = [&](const std::optional<std::string>& value) {
    if (!value) return std::string(flag.empty() ? "unset" : "absent");
    return shell_quoted(shortened(printable(launch::storable_value(variable, *value)), 60));
  };
  return fmt::format("{}: {} -> {}", variable, shown(good), shown(bad));
}

SettingChanges::SettingChanges(Settings good, Settings bad)
    : good_(std::move(good)), bad_(std::move(bad)) {
  std::set<std::string> names;
  for (const Settings* side : {&good_, &bad_}) {
    for (const auto& [name, value] : *side) names.insert(name);
  }
  for (const std::string& name : names) add(name);
}

void SettingChanges::add(const std::string& name) {
  const std::optional<std::string> good = value_in(good_, name);
  const std::optional<std::string> bad = value_in(bad_, name);
  if (good == bad) return;
  const size_t before = changes_.size();
  if (const std::optional<Syntax> syntax = syntax_of(name, good.value_or(""), bad.value_or(""))) {
    const auto good_parts = parts_of(good.value_or(""), *syntax);
    const auto bad_parts = parts_of(bad.value_or(""), *syntax);
    const Settings in_good(good_parts.begin(), good_parts.end());
    const Settings in_bad(bad_parts.begin(), bad_parts.end());
    for (const auto& [key, text] : bad_parts) {
      if (value_in(in_good, key) != text)
        changes_.push_back({name, key, value_in(in_good, key), text});
    }
    for (const auto& [key, text] : good_parts) {
      if (!in_bad.contains(key)) changes_.push_back({name, key, text, std::nullopt});
    }
  }
  // The same flags in another order are a change of the whole.
  if (changes_.size() == before) changes_.push_back({name, "", good, bad});
}

Settings SettingChanges::with(const std::vector<size_t>& chosen) const {
  std::map<std::string, std::vector<const SettingChange*>> by_variable;
  for (const size_t position : std::set(chosen.begin(), chosen.end())) {
    by_variable[changes_[position].variable].push_back(&changes_[position]);
  }
  Settings result = good_;
  for (const auto& [name, changes] : by_variable) {
    const std::string& variable = name;
    const auto all_of_variable =
        std::count_if(changes_.begin(), changes_.end(),
                      [&](const SettingChange& change) { return change.variable == variable; });
    const std::string good = value_in(good_, name).value_or("");
    if (std::ssize(changes) < all_of_variable) {
      result[name] =
          mixture(good, *syntax_of(name, good, value_in(bad_, name).value_or("")), changes);
    } else if (bad_.contains(name)) {
      result[name] = bad_.at(name);
    } else {
      result.erase(name);
    }
  }
  return result;
}

}  // namespace traindiff::commands
