#include "experiment/interventions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.hpp"
#include "causes/causes.hpp"
#include "launch/process/process.hpp"

namespace traindiff {
namespace {

constexpr auto kFacts = std::to_array<PinFacts>({
    {"new memory filled", "uninitialised-memory", Locator::kProbe, "fill"},
    {"files of earlier runs undone", "leftover-file", Locator::kFile, ""},
    {"PyTorch seeded", "unseeded-rng", Locator::kProbe, "torch"},
    {"TensorFlow seeded", "unseeded-rng", Locator::kProbe, "tensorflow"},
    {"NumPy seeded", "unseeded-rng", Locator::kProbe, "numpy"},
    {"Python seeded", "unseeded-rng", Locator::kProbe, "python"},
    {"entropy repeatable", "os-entropy", Locator::kProbe, "entropy"},
    {"clock fixed", "clock", Locator::kProbe, "clock"},
    {"pid fixed", "pid", Locator::kProbe, "pid"},
    {"folders sorted", "directory-order", Locator::kProbe, "listing"},
    {"object hashes fixed", "address-order", Locator::kStatements, ""},
    {"hash seed fixed", "hash-seed", Locator::kStatements, ""},
    {"cuDNN autotuning off", "algorithm-choice", Locator::kNone, ""},
    {"deterministic kernels", "parallel-kernel", Locator::kOps, ""},
    {"workers in order", "race", Locator::kStatements, ""},
    {"varying seeds replaced", "os-entropy", Locator::kProbe, "fixed-seeds"},
    {"allocators uncached", "environment", Locator::kNone, ""},
    {"one thread", "parallel-kernel", Locator::kOps, ""},
    {"addresses fixed", "address-order", Locator::kStatements, ""},
});

constexpr PinSet kAll = (bit(Pin::kAddresses) << 1U) - 1;
// They act on everything at once, so they are tried only when nothing narrower helps.
constexpr PinSet kBroad =
    bit(Pin::kFixedSeeds) | bit(Pin::kAllocator) | bit(Pin::kOneThread) | bit(Pin::kAddresses);
constexpr PinSet kNative = bit(Pin::kFill) | bit(Pin::kSeedTorch) | bit(Pin::kKernels) |
                           bit(Pin::kOneThread) | bit(Pin::kAddresses);
// Stale memory repeats once allocations do, so a fill is always offered beside these.
constexpr PinSet kSteadyMemory = kBroad | bit(Pin::kHashSeed);

// As floats of any width these are finite and near 1, so neither vanishes in a sum.
constexpr int kFillByte = 0x3F;
constexpr int kOtherFillByte = 0x3E;

// How far the agent moves the clock to vary it, to the hour: see its clock.py.
constexpr double kOtherTime = 400 * 86400 + 3600;

std::string varying_seed_sites(const Recording& first, const Recording& second) {
  std::set<std::pair<std::string, std::string>> given;
  for (const Note* seed : first.notes("seed")) given.emplace((*seed)["site"], (*seed)["value"]);
  std::vector<std::string> sites;
  for (const Note* seed : second.notes("seed")) {
    if (!given.contains({(*seed)["site"], (*seed)["value"]})) add_once(sites, (*seed)["site"]);
  }
  return joined(sites, ",");
}

void fill_memory(int byte, Setup& setup) {
  // glibc fills with the complement, and not at all from its per-thread cache.
  const std::string tunables = setup.environment()["GLIBC_TUNABLES"];
  setup.set("MALLOC_PERTURB_", std::to_string(0xFF ^ byte));
  setup.set("GLIBC_TUNABLES",
            tunables + (tunables.empty() ? "" : ":") + "glibc.malloc.tcache_count=0");
  setup.set("torch.fill_uninitialized", "off");
  setup.interventions.push_back(fmt::format("fill={}", byte));
}

}  // namespace

const PinFacts& facts_of(Pin pin) { return kFacts.at(static_cast<size_t>(pin)); }

std::vector<Pin> pins_in(PinSet pins) {
  std::vector<Pin> found;
  for (size_t i = 0; i < kFacts.size(); ++i) {
    if ((pins >> i & 1U) != 0) found.push_back(static_cast<Pin>(i));
  }
  return found;
}

std::string label_of(PinSet pins) {
  std::vector<std::string> labels;
  for (const Pin pin : pins_in(pins)) labels.emplace_back(facts_of(pin).label);
  return labels.empty() ? "as it is" : joined(labels, ", ");
}

Interventions::Interventions(const Recording& first, const Recording& second)
    : varying_seeds_(varying_seed_sites(first, second)),
      clock_start_(first.manifest().started_ns / 1'000'000'000),
      on_gpu_(!first.notes("device").empty()),
      is_native_(!first.notes("native").empty()) {
  for (const Note* note : first.notes("unordered")) uses_id_ |= (*note)["what"] == "id";
  applicable_ = first.notes("python").empty() ? kNative : kAll;
  const auto only_if = [&](bool condition, PinSet pins) {
    applicable_ &= condition ? kAll : ~pins;
  };
  only_if(is_native_ || first.has_package("torch"), bit(Pin::kSeedTorch));
  only_if(is_native_ || first.has_package("torch") || on_gpu_, bit(Pin::kKernels));
  only_if(first.has_package("tensorflow"), bit(Pin::kSeedTensorFlow));
  only_if(on_gpu_, bit(Pin::kAutotuning) | bit(Pin::kAllocator));
  only_if(!varying_seeds_.empty() && !first.notes("entropy").empty(), bit(Pin::kFixedSeeds));
  only_if(can_fix_addresses(), bit(Pin::kAddresses));
}

PinSet Interventions::pins_for(const Cause& cause) const {
  for (const Pin pin : pins_in(kAll)) {
    const PinFacts& facts = facts_of(pin);
    const bool other_generator =
        cause.id == "unseeded-rng" && !cause.summary.starts_with(generator_phrase(facts.source));
    if (facts.cause == cause.id && !other_generator) return bit(pin);
  }
  return 0;
}

std::vector<PinSet> Interventions::ladder(const std::vector<Cause>& likely, bool has_files) const {
  const PinSet usable = (applicable_ & ~bit(Pin::kFiles)) | (has_files ? bit(Pin::kFiles) : 0);
  PinSet suspected = 0;
  for (const Cause& cause : likely) suspected |= pins_for(cause);
  std::vector<PinSet> rungs;
  for (PinSet rung :
       {likely.empty() ? 0 : pins_for(likely.front()), suspected, kAll & ~kBroad, kAll}) {
    rung = (rung | ((rung & kSteadyMemory) != 0 ? bit(Pin::kFill) : 0)) & usable;
    if (rung != 0 && (rungs.empty() || rungs.back() != rung)) rungs.push_back(rung);
  }
  return rungs;
}

void Interventions::apply(PinSet set, Setup& setup, PinSet varied) const {
  const auto has = [&](Pin pin) { return (set & bit(pin)) != 0; };
  const auto value = [&](Pin pin) { return (varied & bit(pin)) != 0 ? 1 : 0; };
  const auto ask = [&](Pin pin, const std::string& word) {
    if (has(pin)) setup.interventions.push_back(word);
  };
  if (has(Pin::kFill)) fill_memory(value(Pin::kFill) != 0 ? kOtherFillByte : kFillByte, setup);
  ask(Pin::kSeedTorch, "seed-torch=0");
  ask(Pin::kSeedTensorFlow, "seed-tensorflow=0");
  ask(Pin::kSeedNumpy, "seed-numpy=0");
  ask(Pin::kSeedPython, "seed-python=0");
  ask(Pin::kEntropy, "entropy");
  ask(Pin::kClock, fmt::format("clock={}", clock_start_));
  if (has(Pin::kClock)) {
    const auto start = static_cast<double>(clock_start_);
    setup.made_up_times = {start, start + kOtherTime, start - kOtherTime - 3600};
  }
  ask(Pin::kPid, "pid");
  ask(Pin::kListing, "listing=sorted");
  ask(Pin::kIdentity, fmt::format("identity={}{}", value(Pin::kIdentity), uses_id_ ? ",id" : ""));
  ask(Pin::kOrdered, "ordered");
  ask(Pin::kFixedSeeds, "fixed-seeds=" + varying_seeds_);
  if (has(Pin::kSeedTorch) && is_native_ && !setup.seed) setup.seed = 0;
  if (has(Pin::kHashSeed) || has(Pin::kAddresses)) {
    setup.set("PYTHONHASHSEED", std::to_string(value(Pin::kHashSeed)));
    if (!has(Pin::kAddresses) || value(Pin::kAddresses) != 0)
      setup.interventions.emplace_back("shake");
  }
  if (has(Pin::kAddresses)) setup.set("aslr", "off");

  std::vector<std::string> held;
  if (has(Pin::kAutotuning)) {
    setup.set("torch.cudnn_benchmark", "off");
    held.emplace_back("benchmark");
  }
  if (has(Pin::kKernels)) {
    setup.set("torch.deterministic", "warn");
    setup.set("torch.fill_uninitialized", "off");  // It would mend another cause.
    held.emplace_back("deterministic");
  }
  if (has(Pin::kKernels) && on_gpu_) {
    setup.set("torch.math_attention", "on");
    setup.set("CUBLAS_WORKSPACE_CONFIG", ":4096:8");
    setup.set("XLA_FLAGS", "--xla_gpu_deterministic_ops=true " + setup.environment()["XLA_FLAGS"]);
  }
  if (has(Pin::kAllocator)) {
    setup.set("PYTORCH_NO_CUDA_MEMORY_CACHING", "1");
    setup.set("XLA_PYTHON_CLIENT_ALLOCATOR", "platform");
  }
  if (has(Pin::kOneThread)) {
    for (const char* name : {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS",
                             "NUMBA_NUM_THREADS", "PJRT_NPROC", "TF_NUM_INTRAOP_THREADS"}) {
      setup.set(name, "1");
    }
    held.emplace_back("threads");
  }
  if (!held.empty()) setup.interventions.push_back("held-switches=" + joined(held, ","));
}

}  // namespace traindiff
