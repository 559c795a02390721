#include "causes/evidence/needs.hpp"

#include <algorithm>
#include <cstdio>

#include "causes/evidence/gpu_ops.hpp"

namespace traindiff::causes {
namespace {

std::pair<int, int> major_and_minor(const std::string& version) {
  std::pair<int, int> numbers;
  return std::sscanf(version.c_str(), "%9d.%9d", &numbers.first, &numbers.second) == 2
             ? numbers
             : std::pair(0, 0);
}

bool has_version(const Recording& run, const std::string& package, const std::string& least) {
  const std::vector<note::Packages> notes = run.notes<note::Packages>();
  return std::any_of(notes.begin(), notes.end(), [&](const note::Packages& each) {
    const auto found = each.entries.find(package);
    return found != each.entries.end() && major_and_minor(found->second) >= major_and_minor(least);
  });
}

bool uses_one(const Recording& run, const std::string& need) {
  if (const size_t sign = need.find(">="); sign != std::string::npos)
    return has_version(run, need.substr(0, sign), need.substr(sign + 2));
  const std::optional<note::Device> device = run.first<note::Device>();
  if (need == "x86") return run.manifest().machine.at("architecture") == "x86_64";
  if (need == "rocm") return device && device->name == "rocm";
  if (need == "cuda")
    return device ? device->name != "rocm"
                  : run.has<note::Native>() && run.manifest().machine.contains("gpu");
  if (need == "ranks") return run.rank_count() > 1 || run.has_package("jax");  // or devices
  if (need == "python") return run.has<note::Python>();
  // A compiled graph hides its ops, and a native program shows none.
  if (need == "convolutions")
    return !run.has<note::GpuOps>() || has_gpu_node(run, "Conv") ||
           has_gpu_node(run, "CompiledFunction");
  // What a native program is built on cannot be seen, so LibTorch's knobs are tried.
  if (need == "torch" && run.has<note::Native>()) return true;
  return run.has_package(need);
}

}  // namespace

bool uses(const Recording& run, const std::vector<std::string>& needs) {
  return std::all_of(needs.begin(), needs.end(),
                     [&](const std::string& need) { return need.empty() || uses_one(run, need); });
}

}  // namespace traindiff::causes
