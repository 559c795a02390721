#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "recording/log_reader.hpp"

namespace traindiff::recorder {

// The same training in an earlier run, read in step with this one. It only chooses which values
// to store and when to stop early; the verdict comes from the finished logs. The two runs may be
// cut into other parts, as a straight and a resumed one are.
class Reference {
 public:
  explicit Reference(const fs::path& log);

  // The earlier run's digest at `moment`, if it has one. Moments must not go back, except that
  // step 0 comes first.
  std::optional<Digest> digest_at(const Moment& moment, const std::string& key);

 private:
  void open(Place place);
  std::optional<Snapshot> next();

  fs::path folder_;
  Place place_;
  std::optional<LogReader> reader_;
  std::optional<Moment> moment_;
  std::unordered_map<std::string, Digest> digests_;
};

}  // namespace traindiff::recorder
