#include "commands/compare/faults/settings.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <regex>

#include "base/text.hpp"

namespace traindiff::commands::parity {
namespace {

const Entries& usual_names() {
  static const Entries kNames = {
      {"epsilon", "eps"}, {"learning_rate", "lr"}, {"rate", "p"}, {"b1", "beta1"}, {"b2", "beta2"}};
  return kNames;
}

Entries parsed(const Lines& settings) {
  Entries entries;
  for (const std::string& setting : settings) {
    const size_t equals = std::min(setting.find('='), setting.size() - 1);
    const std::string name = setting.substr(0, equals);
    const std::string value = setting.substr(equals + 1);
    const std::vector<std::string> parts =
        split(replaced(value, {{"(", ""}, {")", ""}, {" ", ""}}), ',');
    if (name == "betas" && parts.size() == 2) {
      entries.insert({{"beta1", parts[0]}, {"beta2", parts[1]}});
    } else {
      entries[usual_names().contains(name) ? usual_names().at(name) : name] = value;
    }
  }
  return entries;
}

std::optional<double> number_in(const std::string& text) {
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  if (text == "None") return 0;
  return !text.empty() && *end == '\0' ? std::optional(number) : std::nullopt;
}

bool are_near(double x, double y) { return std::abs(x - y) <= 1e-6 * std::abs(x); }

// What follows the name of a setting in a line of code, up to any comment.
std::optional<std::string> after_name(const std::string& code, const std::string& name) {
  static const std::regex kWord("[a-z0-9_]+");
  if (!std::regex_match(name, kWord)) return std::nullopt;
  std::string names = name;
  for (const auto& [other, usual] : usual_names()) names += usual == name ? "|" + other : "";
  const std::string text = lower_case(code.substr(0, code.find('#')));
  std::smatch match;
  if (!std::regex_search(text, match, std::regex("(^|[^a-z])(" + names + ")(?![a-z0-9])")))
    return std::nullopt;
  return match.suffix();
}

}  // namespace

Differences differing_settings(const Lines& a, const Lines& b) {
  const Entries of_b = parsed(b);
  Differences found;
  for (const auto& [name, value] : parsed(a)) {
    const auto other = of_b.find(name);
    if (other == of_b.end() || lower_case(other->second) == lower_case(value)) continue;
    const std::optional<double> x = number_in(value);
    const std::optional<double> y = number_in(other->second);
    if (!x || !y || !are_near(*x, *y)) found.push_back({name, value, other->second});
  }
  return found;
}

Differences differing_across_frameworks(const Lines& a, const Lines& b) {
  Differences found = differing_settings(a, b);
  std::erase_if(found, [](const FaultyPart::Setting& each) {
    return each.name != "eps" && each.name != "p";
  });
  Entries of_a = parsed(a);
  Entries of_b = parsed(b);
  const std::optional<double> x = number_in(of_a["momentum"]);
  const std::optional<double> y = number_in(of_b["momentum"]);
  if (x && y && !are_near(*x, 1 - *y))
    found.push_back({"momentum (the two should add up to 1)", of_a["momentum"], of_b["momentum"]});
  return found;
}

bool has_value_of_b(const Lines& settings, const FaultyPart::Setting& setting) {
  return parsed(settings).contains(setting.name) &&
         differing_settings(settings, Lines{{setting.name + "=" + setting.b}}).empty();
}

bool mentions(const std::string& code, const FaultyPart::Setting& setting) {
  return after_name(code, setting.name).has_value();
}

bool spells_out(const std::string& code, const FaultyPart::Setting& setting) {
  static const std::regex kValue(R"((=|:) *(-?[0-9.]+(e[-+]?[0-9]+)?))");
  const std::string rest = after_name(code, setting.name).value_or("");
  std::smatch match;
  if (!std::regex_search(rest, match, kValue)) return false;
  const std::optional<double> written = number_in(match[2]);
  const std::optional<double> value = number_in(setting.b);
  return written && value && are_near(*written, *value);
}

}  // namespace traindiff::commands::parity
