#include <fmt/core.h>

#include "base/text.hpp"
#include "render/wording/areas.hpp"

namespace traindiff::render {
namespace {

using namespace finding;
using fmt::format;

struct Wording {
  std::string operator()(const SuiteTally& it) const {
    return format("{} of {} passed{}", it.passed, counted(it.entries, "entry", "entries"),
                  it.failed.empty() ? "" : "; " + listed(it.failed) + " failed");
  }
  std::string operator()(const EntriesWithoutVerdict& it) const {
    return format("{} gave no verdict", listed(it.names));
  }
  std::string operator()(const EntriesInterrupted& it) const {
    return format("{}, not run because of the interruption", listed(it.names));
  }
  std::string operator()(const DoctorTally& it) const {
    return format("{}; probes: {} reproducible, {} varied, {} skipped{}{}",
                  counted(it.findings, "warning"), it.repeated, it.varied, it.skipped,
                  it.failed > 0 ? format(", {} failed", it.failed) : "",
                  it.has_gpu ? "" : "; no NVIDIA GPU was found");
  }
  std::string operator()(const Advised& it) const {
    return format("[{}] {}; {}", it.kind, it.problem, it.advice);
  }
  std::string operator()(const ProbedGpu& it) const { return "the GPU probes ran on " + it.name; }
  std::string operator()(const SensitiveProbes& it) const {
    return format("{}: the result changes with {}, so keep that the same in runs that you compare",
                  listed(it.names), it.varied);
  }
  std::string operator()(const SkippedProbes& it) const {
    return format("{} ({})", listed(it.names), it.reason);
  }
  std::string operator()(const ProbeFailed& it) const {
    return format("the probe '{}' failed: {}", it.name, it.reason);
  }
  std::string operator()(const ProbeVaries& it) const {
    return format(
        "{} should be reproducible, but gave {} results in {} runs; suspect the library or the "
        "hardware, and try another",
        it.name, it.results, it.runs);
  }
  std::string operator()(const ProbeDidNotVary& it) const {
    return it.name +
           " did not vary, although it is built to, so the other GPU probes prove little here";
  }
};

}  // namespace

std::optional<std::string> words_about_tools(const Finding& found) {
  return words_among(OfTools(), found, Wording());
}

}  // namespace traindiff::render
