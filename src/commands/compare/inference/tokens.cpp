#include "commands/compare/inference/tokens.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace traindiff::commands::parity::inference {
namespace {

constexpr size_t kBriefRows = 6;
constexpr double kDeviationsOfATie = 6;

// Scores of a vocabulary are wider than any token's number, and so may hidden states be.
bool scores_vocabulary(const Pairing& pairing, const Measured& measured, int64_t largest_token) {
  const Array& output = *measured.a;
  const int64_t width = output.shape.empty() ? 0 : output.shape.back();
  if (!output.is_float() || width <= largest_token || width < 3) return false;
  const bool is_named = output.name.ends_with("logits") || measured.b->name.ends_with("logits");
  const bool goes_on = pairing.a.has_chains || pairing.b.has_chains;
  return (output.shape.size() > 2 || goes_on) &&
         (is_named || goes_on || width <= 2 * (largest_token + 1));
}

void to_log_probabilities(compare::Values& scores) {
  const double largest = *std::max_element(scores.begin(), scores.end());
  double sum = 0;
  for (const double score : scores) sum += std::exp(score - largest);
  const double total = largest + std::log(sum);
  for (double& score : scores) score -= total;
}

int64_t choice_among(const compare::Values& scores) {
  return std::max_element(scores.begin(), scores.end()) - scores.begin();
}

}  // namespace

Tokens::Tokens(const Pairing& pairing, const Judgement& judgement, const Allowance& allowance)
    : pairing_(pairing), judgement_(judgement), allowance_(allowance) {
  if (!pairing.a.are_tokens) return;
  const std::vector<compare::Unit>& units = pairing.a.all;
  int64_t largest_token = 0;
  std::map<size_t, int64_t> next_of_unit;
  std::map<uint64_t, int64_t> next_of_context;
  std::map<uint64_t, int64_t> sequences;  // by the context at which a call's row ends
  std::vector<int64_t> sequence_of(units.size());
  int64_t count = 0;
  for (size_t first = 0, end = 0; first < units.size(); first = end) {
    while (!units[end++].is_last) {
    }
    // A row goes on with a sequence through a cache, or by repeating all of it.
    const compare::Unit& last = units[end - 1];
    const auto repeated =
        last.previous ? sequences.find(units[*last.previous].context) : sequences.end();
    const int64_t sequence = units[first].previous         ? sequence_of[*units[first].previous]
                             : repeated != sequences.end() ? repeated->second
                                                           : ++count;
    sequences[last.context] = sequence;
    for (size_t i = first; i < end; ++i) {
      sequence_of[i] = sequence;
      largest_token = std::max(largest_token, units[i].id);
      if (!units[i].previous) continue;
      next_of_unit[*units[i].previous] = next_of_context[units[*units[i].previous].context] =
          units[i].id;
    }
  }
  std::set<std::pair<int64_t, int64_t>> seen;
  for (size_t i = 0; i < judgement.all.size(); ++i) {
    const size_t unit = judgement.all[i].pair.a;
    if (!scores_vocabulary(pairing, judgement.all[i], largest_token) ||
        !seen.emplace(sequence_of[unit], units[unit].position).second)
      continue;
    std::optional<int64_t> next;
    if (const auto known = next_of_context.find(units[unit].context);
        known != next_of_context.end())
      next = known->second;
    if (const auto own = next_of_unit.find(unit); own != next_of_unit.end()) next = own->second;
    add_row(i, next, sequence_of[unit]);
  }
}

compare::Meet Tokens::scores_at(const Measured& measured) const {
  return pairing_.meet(measured.pair, *measured.a, *measured.b).value();
}

void Tokens::add_row(size_t measured, std::optional<int64_t> next, int64_t sequence) {
  compare::Meet scores = scores_at(judgement_.all[measured]);
  if (static_cast<int64_t>(scores.a.size()) != judgement_.all[measured].a->shape.back()) return;
  to_log_probabilities(scores.a);
  to_log_probabilities(scores.b);
  const int64_t choice_a = choice_among(scores.a);
  const int64_t choice_b = choice_among(scores.b);
  const int64_t token = next.value_or(choice_a);
  rows_.push_back({measured, sequence, token, scores.a[token], scores.b[token], choice_a, choice_b,
                   scores.a[choice_a] - scores.a[choice_b]});
}

// How far rounding can move the difference of two scores.
double Tokens::rounding_at(const Measured& measured, const compare::Meet& scores) const {
  const double share = std::max(allowance_.noise_of(pairing_, measured), allowance_.epsilon() / 2);
  const double seen = allowance_.allows(pairing_, measured) ? measured.share : 0;
  return kDeviationsOfATie * std::max(share, seen) * measured.gap.norm /
         std::sqrt(static_cast<double>(scores.a.size()));
}

bool Tokens::is_near_tie(size_t unit, int64_t token, int64_t other) const {
  return std::any_of(rows_.begin(), rows_.end(), [&](const Row& row) {
    const Measured& measured = judgement_.all[row.measured];
    if (pairing_.a.all[measured.pair.a].context != pairing_.a.all[unit].context ||
        measured.share == 0)
      return false;
    const compare::Meet scores = scores_at(measured);
    const auto size = static_cast<int64_t>(scores.a.size());
    return token >= 0 && other >= 0 && token < size && other < size &&
           std::abs(scores.a[token] - scores.a[other]) <= rounding_at(measured, scores);
  });
}

void Tokens::add_to(Report& report) const {
  if (rows_.empty()) return;
  const auto gap_of = [](const Row& row) {
    return row.in_a == row.in_b ? 0 : std::abs(row.in_a - row.in_b);
  };
  const auto changed = std::find_if(rows_.begin(), rows_.end(),
                                    [](const Row& row) { return row.choice_a != row.choice_b; });
  const auto worst = std::max_element(
      rows_.begin(), rows_.end(),
      [&](const Row& left, const Row& right) { return gap_of(left) < gap_of(right); });
  ResultTable table{.key = "tokens",
                    .title = "Log-probabilities of the next token",
                    .columns = {{"sequence", "sequence"},
                                {"position", "position"},
                                {"token", "next token"},
                                {"log_prob_a", "log-prob in A", 7},
                                {"log_prob_b", "in B", 7},
                                {"gap", "diff"},
                                {"choice_a", "A's choice"},
                                {"choice_b", "B's choice"}}};
  double sum = 0;
  size_t shown = 0;
  for (auto row = rows_.begin(); row != rows_.end(); ++row) {
    const Measured& measured = judgement_.all[row->measured];
    const bool is_shown = !allowance_.allows(pairing_, measured) && shown++ < kBriefRows;
    table.rows.push_back({{row->sequence, pairing_.a.all[measured.pair.a].position + 1, row->token,
                           row->in_a, row->in_b, gap_of(*row), row->choice_a, row->choice_b},
                          is_shown || row == changed});
    sum += gap_of(*row);
  }
  report.tables.push_back(std::move(table));
  report.notes.add(finding::LogProbabilityGap{
      gap_of(*worst), sum / static_cast<double>(rows_.size()), rows_.size()});
  if (changed == rows_.end()) return report.notes.add(finding::NoChoiceChanges());
  const Measured& measured = judgement_.all[changed->measured];
  report.notes.add(
      finding::ChoiceChanges{changed->sequence, pairing_.a.all[measured.pair.a].position + 1,
                             changed->choice_a, changed->choice_b, changed->margin,
                             allowance_.allows(pairing_, measured) ||
                                 changed->margin <= rounding_at(measured, scores_at(measured))});
}

}  // namespace traindiff::commands::parity::inference
