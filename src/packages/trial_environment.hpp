#pragma once

#include <map>
#include <vector>

#include "launch/settings/setup.hpp"
#include "packages/distribution.hpp"

namespace traindiff::packages {

// A virtual environment that holds one selection after another, always under the same path.
//
// Each package is mirrored once, as real folders with a link for each file. So bytecode is written
// here and not beside the originals, and native libraries find their neighbours of this selection.
// To change the selection, mirrors are renamed out of the environment and into it.
class TrialEnvironment {
 public:
  explicit TrialEnvironment(const fs::path& scratch)
      : prefix_(scratch / "venv"), mirrors_(scratch / "mirrors") {}

  const fs::path& prefix() const { return prefix_; }

  void hold(const Selection& selection);

 private:
  struct Move {
    fs::path from;
    fs::path to;
  };

  void make_for(const Python& python);
  const fs::path& mirror_of(const Distribution& package);
  void mirror_script(const fs::path& source, const fs::path& copy) const;
  void move_in(const fs::path& from, const fs::path& to);
  void move_all_out();

  fs::path prefix_;
  fs::path mirrors_;
  fs::path site_;
  Selection held_;
  std::map<const Distribution*, fs::path> mirrored_;
  std::vector<Move> moves_;
};

// Sets the variables by which a command finds the environment at `prefix`.
void activate(const fs::path& prefix, const Python& python, Settings& environment);

}  // namespace traindiff::packages
