#include "packages/version.hpp"

#include <algorithm>
#include <regex>
#include <tuple>

#include "base/text.hpp"

namespace traindiff::packages {
namespace {

constexpr size_t kLongestVersion = 200;

int64_t number_in(const std::string& digits) { return std::strtoll(digits.c_str(), nullptr, 10); }

}  // namespace

std::optional<Version> Version::parse(std::string_view text) {
  static const std::regex kForm(
      R"(v?(?:(\d+)!)?(\d+(?:\.\d+)*)(?:[-_.]?(alpha|a|beta|b|preview|pre|c|rc)[-_.]?(\d*))?)"
      R"((-(\d+)|[-_.]?(?:post|rev|r)[-_.]?(\d*))?([-_.]?dev[-_.]?(\d*))?(?:\+([a-z0-9._-]+))?)");
  const std::string lower = lower_case(std::string(trimmed(text)));
  std::smatch parts;
  if (lower.size() > kLongestVersion || !std::regex_match(lower, parts, kForm)) return std::nullopt;
  Version version;
  version.epoch_ = number_in(parts[1]);
  for (const std::string& number : split(parts.str(2), '.'))
    version.release_.push_back(number_in(number));
  if (parts[3].matched)
    version.stage_ = *parts[3].first == 'a' ? 0 : *parts[3].first == 'b' ? 1 : 2;
  version.stage_number_ = number_in(parts[4]);
  if (parts[5].matched) version.post_ = number_in(parts.str(6) + parts.str(7));
  if (parts[8].matched) version.dev_ = number_in(parts[9]);
  version.local_ = replaced(parts.str(10), {{"-", "."}, {"_", "."}});
  return version;
}

std::strong_ordering Version::operator<=>(const Version& other) const {
  if (epoch_ != other.epoch_) return epoch_ <=> other.epoch_;
  for (size_t i = 0; i < std::max(release_.size(), other.release_.size()); ++i) {
    if (part(i) != other.part(i)) return part(i) <=> other.part(i);
  }
  const auto suffix = [](const Version& it) {
    const bool is_only_dev = it.stage_ == kFinal && it.post_ < 0 && it.dev_ != kNoDev;
    return std::tuple(is_only_dev ? -1 : it.stage_, it.stage_number_, it.post_, it.dev_);
  };
  return suffix(*this) <=> suffix(other);
}

bool Version::starts_like(const Version& other, size_t parts) const {
  for (size_t i = 0; i < parts; ++i) {
    if (part(i) != other.part(i)) return false;
  }
  return epoch_ == other.epoch_;
}

bool Version::satisfies(std::string_view clause) const {
  const std::string_view sign = clause.substr(0, clause.find_first_not_of("<>=!~"));
  std::string_view text = trimmed(clause.substr(sign.size()));
  const bool is_prefix = text.ends_with(".*");
  if (is_prefix) text.remove_suffix(2);
  const std::optional<Version> bound = parse(text);
  if (!bound) return false;
  const size_t parts = bound->release_.size();
  const std::strong_ordering order = *this <=> *bound;
  const bool is_equal = is_prefix               ? starts_like(*bound, parts)
                        : bound->local_.empty() ? std::is_eq(order)
                                                : *this == *bound;
  const bool is_same_release = starts_like(*bound, std::max(parts, release_.size()));
  if (sign == "==" || sign == "===") return is_equal;
  if (sign == "!=") return !is_equal;
  if (sign == "~=") return std::is_gteq(order) && starts_like(*bound, parts - 1);
  if (sign == ">=") return std::is_gteq(order);
  if (sign == "<=") return std::is_lteq(order);
  if (sign == "<") {
    const bool leads_up_to_it = is_same_release && is_prerelease() && !bound->is_prerelease() &&
                                (bound->post_ < 0 || post_ == bound->post_);
    return std::is_lt(order) && !leads_up_to_it;
  }
  const bool amends_it =
      is_same_release && post_ >= 0 && bound->post_ < 0 && bound->dev_ == kNoDev &&
      std::tie(stage_, stage_number_) == std::tie(bound->stage_, bound->stage_number_);
  return sign == ">" && std::is_gt(order) && !amends_it;
}

bool satisfies(std::string_view version, std::string_view specifier) {
  if (trimmed(specifier).empty()) return true;
  const std::optional<Version> parsed = Version::parse(version);
  const std::vector<std::string> clauses = split(specifier, ',');
  return parsed && std::all_of(clauses.begin(), clauses.end(), [&](const std::string& clause) {
           return trimmed(clause).empty() || parsed->satisfies(trimmed(clause));
         });
}

bool is_same_version(std::string_view left, std::string_view right) {
  if (left == right) return true;
  const std::optional<Version> parsed = Version::parse(left);
  return parsed && parsed == Version::parse(right);
}

std::string public_version(std::string_view version) {
  return std::string(version.substr(0, version.find('+')));
}

}  // namespace traindiff::packages
