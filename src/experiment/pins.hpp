#pragma once

#include <functional>
#include <string>
#include <vector>

#include "experiment/search.hpp"
#include "launch/settings/setup.hpp"

namespace traindiff::experiment {

// How much a pin acts on. One that reaches further can also steady the causes before it, so it is
// the worse explanation where two would do.
enum class Reach : uint8_t {
  kMemory,
  kFiles,  // The laboratory itself undoes them.
  kOneGenerator,
  kOneSource,
  kHashes,  // which makes allocations repeat too
  kKernels,
  kScheduling,
  kEverything,  // tried only when nothing narrower helps
  kUnused,      // It acts on a library that the run was not seen to use, so it comes last of all.
};

// Holds one source of variation still.
struct Pin {
  std::string label;  // "clock fixed"
  Reach reach = Reach::kOneSource;
  // `is_varied` asks for its second value: another fill pattern, hash seed or order of objects.
  std::function<void(launch::Setup& setup, bool is_varied)> apply;
};

// The pins that apply to one command, sorted by reach. A PinSet has a bit for each.
class Pins {
 public:
  Pins() = default;
  explicit Pins(std::vector<Pin> pins);

  PinSet all() const {
    return with([](Reach) { return true; });
  }
  PinSet with(Reach reach) const {
    return with([&](Reach own) { return own == reach; });
  }
  std::vector<std::string> labels(PinSet set) const;

  // "clock fixed, one thread", or "as it is".
  std::string label(PinSet set) const;

  void apply(PinSet set, launch::Setup& setup, PinSet varied = 0) const;

  // Sets to try, from the best guess to everything.
  std::vector<PinSet> ladder(PinSet best_guess, PinSet suspected) const;

 private:
  PinSet with(const std::function<bool(Reach)>& test) const;

  std::vector<Pin> pins_;
};

constexpr PinSet bit(size_t position) { return PinSet{1} << position; }

}  // namespace traindiff::experiment
