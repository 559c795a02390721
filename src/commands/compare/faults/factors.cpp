#include "commands/compare/faults/factors.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "commands/compare/inputs.hpp"

namespace traindiff::commands::parity {
namespace {

struct Tokens {
  std::vector<double> labelled;  // in each micro-batch of each rank
  double all = 0;
};

// A label below zero is one that the loss ignores.
Tokens tokens_of(const FullRun& run, int64_t step) {
  std::map<std::string, Tokens> by_name;
  for (const Declaration& tensor : run.tensors(step, Kind::kBatch)) {
    for (const int rank : run.rank_numbers()) {
      const compare::Sighting* seen = run.sighting(rank, step, Kind::kBatch, tensor.name);
      if (seen == nullptr || tensor.shape.empty() || encoding_of(tensor.dtype).is_float()) continue;
      const compare::Values labels = run.values_of(*seen);
      Tokens& tokens = by_name[tensor.name.substr(0, tensor.name.find('#'))];
      tokens.labelled.push_back(static_cast<double>(
          std::count_if(labels.begin(), labels.end(), [](double x) { return x >= 0; })));
      tokens.all += static_cast<double>(labels.size());
    }
  }
  for (auto& [name, tokens] : by_name) {
    if (std::reduce(tokens.labelled.begin(), tokens.labelled.end()) < tokens.all) return tokens;
  }
  return {};
}

}  // namespace

Spread spread_of(const FullRun& run, int64_t step) {
  Spread spread;
  for (const auto& [rank, share] : data_shares(run))
    spread.members = std::max(spread.members, share + 1);
  for (const note::LayerValue& value : run.recording().notes<note::LayerValue>()) {
    if (!run.is_pytorch()) spread.members = std::max(spread.members, value.member + 1);
  }
  const auto losses = std::ssize(run.tensors(step, Kind::kLoss));
  spread.micro_batches = std::max<int64_t>(run.is_pytorch() ? losses : losses / spread.members, 1);
  return spread;
}

std::string about_factor(const Scene& scene, const std::string& values, double factor) {
  std::vector<std::pair<double, std::string>> meanings;
  for (const auto& [run, side] : {std::pair(&scene.study.b, "B"), std::pair(&scene.study.a, "A")}) {
    const auto [members, micro_batches] = spread_of(*run, scene.step);
    const int64_t ranks = std::max<int64_t>(members, static_cast<int64_t>(run->ranks()));
    meanings.emplace_back(ranks, fmt::format("{}'s world size, {}", side, ranks));
    meanings.emplace_back(micro_batches,
                          fmt::format("{}'s number of micro-batches, {}", side, micro_batches));
    meanings.emplace_back(ranks * micro_batches,
                          fmt::format("{}'s world size times its micro-batches", side));
    const Tokens tokens = tokens_of(*run, scene.step);
    const double labelled = std::reduce(tokens.labelled.begin(), tokens.labelled.end());
    meanings.emplace_back(tokens.all / labelled,
                          fmt::format("the ratio of all {} positions to the {} labelled tokens",
                                      tokens.all, labelled));
    meanings.emplace_back(labelled, fmt::format("the number of labelled tokens, {}", labelled));
    for (const Declaration& batch : run->tensors(scene.step, Kind::kBatch)) {
      if (!batch.shape.empty())
        meanings.emplace_back(batch.shape.front(),
                              fmt::format("the number of examples, {}", batch.shape.front()));
    }
  }
  std::string text = fmt::format("B's {} {:.6g} times A's", values, factor);
  for (const auto& [number, meaning] : meanings) {
    if (number > 1 && std::abs(std::max(factor, 1 / factor) / number - 1) < 2 * kGross)
      return fmt::format("{}: {} by {}", text, factor > 1 ? "multiplied" : "divided", meaning);
  }
  return text;
}

std::string about_token_counts(const Scene& scene) {
  const Spread spread = spread_of(scene.study.b, scene.step);
  const std::vector<double> counts = tokens_of(scene.study.b, scene.step).labelled;
  if (spread.members * spread.micro_batches == 1 || compare::is_constant(counts)) return "";
  const auto [fewest, most] = std::minmax_element(counts.begin(), counts.end());
  return fmt::format(
      "B's micro-batches or ranks hold from {} to {} labelled tokens, so averaging their means "
      "would weight tokens unequally",
      *fewest, *most);
}

}  // namespace traindiff::commands::parity
