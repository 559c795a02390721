#pragma once

#include <map>
#include <optional>
#include <string>

#include "recording/recording.hpp"

namespace traindiff::causes {

// How much a package had to do with a run by the time that it first differed. Most first.
enum class Involvement : uint8_t { kCalled, kNamed, kLoaded, kLoadedLater, kUnloaded };

class PackageUses {
 public:
  // Without a `step`, the run differs only in the end.
  void add(const Recording& run, std::optional<int64_t> step);

  Involvement of(const std::string& package) const;

 private:
  void add(const std::string& package, Involvement involvement);

  std::map<std::string, Involvement> by_package_;
};

}  // namespace traindiff::causes
