#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "experiment/search.hpp"
#include "launch/settings/setup.hpp"
#include "recording/recording.hpp"
#include "result/report.hpp"

namespace traindiff {

// From the best explanation to the worst: a pin that can steady other causes comes after them.
enum class Pin : uint8_t {
  kFill,
  kFiles,
  kSeedTorch,
  kSeedTensorFlow,
  kSeedNumpy,
  kSeedPython,
  kEntropy,
  kClock,
  kPid,
  kListing,
  kIdentity,
  kHashSeed,
  kAutotuning,
  kKernels,
  kOrdered,
  kFixedSeeds,
  kAllocator,
  kOneThread,
  kAddresses,
};

constexpr PinSet bit(Pin pin) { return PinSet{1} << static_cast<unsigned>(pin); }

// How the line behind a cause is found.
enum class Locator : uint8_t { kNone, kProbe, kStatements, kOps, kFile };

struct PinFacts {
  std::string_view label;  // "clock fixed"
  std::string_view cause;  // its id
  Locator locator;
  std::string_view source;  // the agent's name for what is probed, or for the generator
};

const PinFacts& facts_of(Pin pin);
std::vector<Pin> pins_in(PinSet pins);

// "clock fixed, one thread", or "as it is".
std::string label_of(PinSet pins);

// Applies pins to launches of one command, with what its first two runs have shown.
class Interventions {
 public:
  Interventions() = default;
  Interventions(const Recording& first, const Recording& second);

  // Sets to try, from the best guess to everything that applies.
  std::vector<PinSet> ladder(const std::vector<Cause>& likely, bool has_files) const;

  // `varied` pins get their second value: another fill pattern, hash seed or order of objects.
  void apply(PinSet set, Setup& setup, PinSet varied = 0) const;

 private:
  PinSet pins_for(const Cause& cause) const;

  PinSet applicable_ = 0;
  std::string varying_seeds_;  // the lines, as the agent numbers them
  int64_t clock_start_ = 0;
  bool uses_id_ = false;
  bool on_gpu_ = false;
  bool is_native_ = false;
};

}  // namespace traindiff
