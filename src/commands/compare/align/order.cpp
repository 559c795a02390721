#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "commands/compare/align/batches.hpp"
#include "commands/compare/given_values.hpp"
#include "commands/compare/inputs.hpp"

namespace traindiff::commands::parity {
namespace {

struct Loader {
  int64_t number = 0;
  std::set<int64_t> epochs;  // that were trained on
};

std::vector<Loader> training_loaders(const FullRun& run) {
  std::vector<Loader> loaders;
  for (const note::Fetched& batch : run.recording().notes<note::Fetched>()) {
    auto loader = std::find_if(loaders.begin(), loaders.end(),
                               [&](const Loader& each) { return each.number == batch.loader; });
    if (loader == loaders.end()) loader = loaders.insert(loader, {batch.loader});
    loader->epochs.insert(batch.epoch);
  }
  return loaders;
}

// Batch after batch, and within each, rank after rank.
compare::Values indices_in(const FullRun& run, int64_t loader, int64_t epoch) {
  const std::map<int, int64_t> shares = loader_shares(run);
  std::map<std::pair<int64_t, int64_t>, Words> batches;
  for (const note::Examples& batch : run.recording().notes<note::Examples>()) {
    const auto share = shares.find(static_cast<int>(batch.rank));
    if (batch.loader == loader && batch.epoch == epoch && share != shares.end())
      batches.emplace(std::pair(batch.batch, share->second), batch.indices);
  }
  compare::Values indices;
  for (const auto& [place, words] : batches) {
    for (const std::string& word : words) indices.push_back(std::stod(word));
  }
  return indices;
}

compare::Values dealt(const compare::Values& indices, int64_t size, int64_t share, int64_t shares) {
  compare::Values own;
  for (int64_t first = 0; first < std::ssize(indices); first += size * shares) {
    const int64_t count = std::min(size, (std::ssize(indices) - first) / shares);
    const auto begin = indices.begin() + first + share * count;
    own.insert(own.end(), begin, begin + count);
  }
  return own;
}

}  // namespace

bool write_order(const fs::path& file, const FullRun& a, const FullRun& own_b) {
  const std::vector<Loader> of_a = training_loaders(a);
  const std::vector<Loader> of_b = training_loaders(own_b);
  const std::vector<note::Examples> own = own_b.recording().notes<note::Examples>();
  const std::map<int, int64_t> shares = loader_shares(own_b);
  int64_t count = 0;
  for (const auto& [rank, share] : shares) count = std::max(count, share + 1);
  GivenValues given(file);
  bool has_any = false;
  for (size_t i = 0; i < of_a.size() && of_a.size() == of_b.size(); ++i) {
    const auto first = std::find_if(own.begin(), own.end(), [&](const note::Examples& batch) {
      return batch.loader == of_b[i].number;
    });
    int64_t epoch_of_b = *of_b[i].epochs.begin();
    for (const int64_t epoch : of_a[i].epochs) {
      const compare::Values indices = indices_in(a, of_a[i].number, epoch);
      if (first == own.end() || indices.empty()) break;
      for (const auto& [rank, share] : shares) {
        const compare::Values values = dealt(indices, std::ssize(first->indices), share, count);
        given.add(rank, 0, fmt::format("order {} {}", of_b[i].number, epoch_of_b), DType::kFloat64,
                  {std::ssize(values)}, values);
      }
      ++epoch_of_b;
      has_any = true;
    }
  }
  return has_any;
}

}  // namespace traindiff::commands::parity
