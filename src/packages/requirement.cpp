#include "packages/requirement.hpp"

#include <algorithm>
#include <cctype>

#include "base/error.hpp"
#include "base/text.hpp"
#include "launch/provenance/installed_packages.hpp"
#include "packages/version.hpp"

namespace traindiff::packages {
namespace {

constexpr std::string_view kSigns = "<>=!~";

bool is_in_name(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.' || c == '-';
}

std::string_view take(std::string_view& text, size_t length) {
  const std::string_view taken = text.substr(0, length);
  text = trimmed(text.substr(taken.size()));
  return taken;
}

std::string_view take_name(std::string_view& text) {
  return take(text, std::find_if_not(text.begin(), text.end(), is_in_name) - text.begin());
}

bool is_clause(std::string_view clause) {
  const std::string_view sign = take(clause, clause.find_first_not_of(kSigns));
  if (clause.ends_with(".*")) clause.remove_suffix(2);
  return (sign == "<" || sign == ">" || sign == "===" || (sign.size() == 2 && sign[1] == '=')) &&
         Version::parse(clause);
}

class MarkerReader {
 public:
  MarkerReader(std::string_view marker, const Settings& facts)
      : whole_(marker), rest_(trimmed(marker)), facts_(facts) {}

  bool read() {
    const bool holds = alternatives(0);
    expect(rest_.empty());
    return holds;
  }

 private:
  static constexpr int kDeepest = 50;

  void expect(bool is_so) const {
    if (!is_so) throw Error("'" + shortened(whole_, 80) + "' is not a valid environment marker");
  }

  bool skip(std::string_view word) {
    const bool is_there = rest_.starts_with(word);
    if (is_there) take(rest_, word.size());
    return is_there;
  }

  bool alternatives(int depth) {
    bool any = false;
    do {
      bool all = true;
      do {
        all = condition(depth) && all;
      } while (skip("and"));
      any |= all;
    } while (skip("or"));
    return any;
  }

  std::string value() {
    if (rest_.starts_with('"') || rest_.starts_with('\'')) {
      const size_t end = rest_.find(rest_.front(), 1);
      expect(end != std::string_view::npos);
      return std::string(take(rest_, end + 1).substr(1, end - 1));
    }
    const std::string name = replaced(take_name(rest_), {{".", "_"}});
    expect(!name.empty());
    return facts_.contains(name) ? facts_.at(name) : "";
  }

  bool condition(int depth) {
    if (skip("(")) {
      expect(depth < kDeepest);
      const bool holds = alternatives(depth + 1);
      expect(skip(")"));
      return holds;
    }
    const std::string left = value();
    const bool is_negated = skip("not");
    if (skip("in")) return (value().find(left) != std::string::npos) != is_negated;
    const std::string sign(take(rest_, rest_.find_first_not_of(kSigns)));
    expect(!sign.empty() && !is_negated);
    const std::string right = value();
    if (Version::parse(left) && is_clause(sign + right)) return satisfies(left, sign + right);
    return sign == "!=" ? left != right : sign.ends_with('=') && left == right;
  }

  std::string_view whole_;
  std::string_view rest_;
  const Settings& facts_;
};

}  // namespace

std::optional<Requirement> Requirement::parse(std::string_view text) {
  text = trimmed(text);
  const std::string_view name = take_name(text);
  if (name.empty() || std::isalnum(static_cast<unsigned char>(name.front())) == 0)
    return std::nullopt;
  Requirement requirement{.name = launch::package_name(name)};
  if (text.starts_with('[')) requirement.extras = take(text, text.find(']') + 1);
  if (text.starts_with('@')) {
    take(text, 1);
    requirement.url = take(text, std::min(text.find_first_of(" \t"), text.find("; ")));
    if (requirement.url.empty()) return std::nullopt;
  } else {
    requirement.specifier =
        replaced(take(text, text.find(';')), {{"(", ""}, {")", ""}, {" ", ""}, {"\t", ""}});
    for (const std::string& clause : split(requirement.specifier, ',')) {
      if (!clause.empty() && !is_clause(clause)) return std::nullopt;
    }
  }
  if (!text.empty() && take(text, 1) != ";") return std::nullopt;
  requirement.marker = text;
  return requirement;
}

std::string Requirement::pinned_version() const {
  if (!specifier.starts_with("==") || specifier.find_first_of(",*") != std::string::npos) return "";
  return specifier.substr(specifier.find_first_not_of('='));
}

bool marker_holds(std::string_view marker, const Settings& facts) {
  return trimmed(marker).empty() || MarkerReader(marker, facts).read();
}

}  // namespace traindiff::packages
