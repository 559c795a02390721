#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace traindiff::packages {

// The version of a Python package, as PEP 440 orders them.
class Version {
 public:
  static std::optional<Version> parse(std::string_view text);

  bool is_prerelease() const { return stage_ != kFinal || dev_ != kNoDev; }

  // `clause` is as ">=1.2", "==1.*" or "~=2.0". Pre-releases are taken like any other.
  bool satisfies(std::string_view clause) const;

  // A local label, as in "2.1+cpu", does not take part in the order.
  std::strong_ordering operator<=>(const Version& other) const;
  bool operator==(const Version& other) const {
    return std::is_eq(*this <=> other) && local_ == other.local_;
  }

 private:
  static constexpr int kFinal = 3;  // after a, b and rc
  static constexpr int64_t kNoDev = INT64_MAX;

  int64_t part(size_t index) const { return index < release_.size() ? release_[index] : 0; }
  bool starts_like(const Version& other, size_t parts) const;

  int64_t epoch_ = 0;
  std::vector<int64_t> release_;
  int stage_ = kFinal;
  int64_t stage_number_ = 0;
  int64_t post_ = -1;
  int64_t dev_ = kNoDev;
  std::string local_;
};

// `specifier` is a list of clauses with commas. A version that is none satisfies only an empty one.
bool satisfies(std::string_view version, std::string_view specifier);

// As "1.4" and "1.4.0" are.
bool is_same_version(std::string_view left, std::string_view right);

// "2.1" of "2.1+cpu".
std::string public_version(std::string_view version);

}  // namespace traindiff::packages
