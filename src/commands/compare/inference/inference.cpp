#include "commands/compare/inference/inference.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "causes/diagnosis.hpp"
#include "causes/evidence/conditions.hpp"
#include "commands/compare/inference/blame.hpp"
#include "commands/compare/inference/results.hpp"
#include "commands/compare/inference/search.hpp"
#include "commands/compare/inference/unshared.hpp"
#include "launch/process/interrupt.hpp"
#include "tensor/difference.hpp"

namespace traindiff::commands::parity::inference {
namespace {

constexpr int64_t kShakingBits = 4;
constexpr int64_t kScramblingBits = -2;  // Signs flip, so even a confident label changes.

TensorRow row_of(const Pairing& pairing, const Measured& measured) {
  const compare::Meet met = pairing.meet(measured.pair, *measured.a, *measured.b).value();
  const Shape shape = met.a.size() == met.slice.size() ? met.slice.free_shape()
                                                       : Shape{static_cast<int64_t>(met.a.size())};
  const bool is_single = measured.a->is_float() && measured.a->dtype != DType::kFloat64 &&
                         measured.b->dtype != DType::kFloat64;
  const DType dtype = is_single ? DType::kFloat32 : DType::kFloat64;
  const Pass& pass = pairing.b.pass_of(measured.pair.b);
  return {.name = measured.a->name,
          .kind = Kind::kOutput,
          .rank = pass.rank,
          .a = TensorType{measured.a->dtype, shape},
          .b = TensorType{measured.b->dtype, shape},
          .deviation = measure_deviation(compare::tensor_in_memory("a", dtype, shape, met.a),
                                         compare::tensor_in_memory("b", dtype, shape, met.b)),
          .first_step = pass.step};
}

// Without a cache, one side computes the same token in many calls.
uint64_t count_of(const std::set<UnitPair>& pairs) {
  std::set<size_t> of_a;
  std::set<size_t> of_b;
  for (const UnitPair& pair : pairs) {
    of_a.insert(pair.a);
    of_b.insert(pair.b);
  }
  return std::min(of_a.size(), of_b.size());
}

class Comparison {
 public:
  Comparison(experiment::Trials& trials, std::array<std::vector<std::string>, 2> commands,
             const Options& options)
      : sides_(trials, std::move(commands)), options_(options) {}

  Report run() && {
    try {
      compare();
    } catch (const experiment::BudgetSpent&) {
      end_early(false);
    } catch (const launch::Interrupted&) {
      end_early(true);
    } catch (SideFailed& failure) {
      // A difference stands, though a run that was to place it has failed.
      if (!search_) return std::move(failure.report);
      report_.warnings.add(failure.report.reason);
    }
    if (search_) search_->add_to(report_);
    if (b_) add_remarks();
    return std::move(report_);
  }

 private:
  void end_early(bool is_interrupted) {
    if (search_)
      return report_.warnings.add(is_interrupted ? Finding(finding::WasInterrupted())
                                                 : finding::BudgetRanOut());
    make_inconclusive(report_, finding::EndedBeforeVerdict{is_interrupted});
  }

  void compare() {
    sides_.progress().estimate("running both commands", 3);
    a_ = sides_.run(Side::kA, {});
    b_ = sides_.run(Side::kB, {});
    const Pairing& pairing = pairing_.emplace(*a_, *b_);
    Allowance& allowance =
        allowance_.emplace(std::max(a_->epsilon(), b_->epsilon()), options_.tolerance);
    const ResultComparison results(a_->recording(), b_->recording());
    std::optional<Judgement> judgement(std::in_place, pairing, allowance);
    const bool is_exact =
        std::all_of(judgement->all.begin(), judgement->all.end(),
                    [](const Measured& it) { return it.share == 0 && it.a->dtype == it.b->dtype; });
    if (!judgement->all.empty() && !(is_exact && results.are_equal())) {
      measure_noise();
      judgement.emplace(pairing, allowance);
    }
    const Tokens tokens(pairing, *judgement, allowance);
    const Unshared unshared = judge_unshared(pairing, tokens, allowance);
    tokens.add_to(report_);
    add_outputs(*judgement);
    report_.skipped.add(unshared.skipped);
    report_.facts.doubts.add(unshared.doubts);
    report_.facts.is_close = !is_exact;
    if (!judgement->outside.empty()) return report_outputs(*judgement);
    if (unshared.difference) return report_inputs(unshared);
    const bool has_parted =
        std::any_of(unshared.skipped.begin(), unshared.skipped.end(), [](const Finding& it) {
          return it.as<finding::TokensAfterTie>() || it.as<finding::LaterPasses>();
        });
    if (!has_parted && unshared.doubts.empty() && !judgement->all.empty() &&
        !judge_results(results))
      return;
    report_agreement(*judgement);
  }

  void measure_noise() {
    sides_.progress().estimate("measuring rounding noise", 1);
    jittered_side_ = a_->has_layers() || !b_->has_layers() ? Side::kA : Side::kB;
    const PassLog& base = jittered_side_ == Side::kA ? *a_ : *b_;
    const Log rerun = sides_.run(jittered_side_, {.purpose = "to measure its rounding noise",
                                                  .jitter_bits = allowance_->jitter_bits()});
    jittered_results_ = results_of(rerun->recording());
    const compare::Reading reading = pairing_->readings().at(static_cast<size_t>(jittered_side_));
    if (base.has_layers()) {
      allowance_->measure(Pairing(base, *rerun, {reading, reading}), jittered_side_);
    } else if (!options_.tolerance.has_bound()) {
      report_.notes.add(finding::NoiseUnmeasured());
    }
  }

  // A row for each output, at its worst unit.
  void add_outputs(const Judgement& judgement) {
    std::map<std::string, std::vector<const Measured*>> by_name;
    std::set<UnitPair> pairs;
    for (const Measured& each : judgement.all) {
      by_name[each.a->name].push_back(&each);
      pairs.insert(each.pair);
      if (each.gap.shares_nan && report_.facts.doubts.empty())
        report_.facts.doubts.add(finding::OutputsHoldNan{each.a->name});
    }
    // A classifier of texts has one output for all the tokens of a row.
    const auto is_of_row = [&](const UnitPair& pair) { return pairing_->a.all[pair.a].is_last; };
    const bool goes_on = pairing_->a.has_chains || pairing_->b.has_chains;
    units_ = {
        count_of(pairs),
        pairing_->a.are_tokens && (goes_on || !std::all_of(pairs.begin(), pairs.end(), is_of_row))};
    ResultTable table{.key = "outputs",
                      .title = "Outputs, each at the row or token that differs most",
                      .columns = {{"name", "output"},
                                  {"name_b", "in B"},
                                  {"units", "compared"},
                                  {"step", "B's step"},
                                  {"row", "row"},
                                  {"position", "position"},
                                  {"max_abs", "max abs"},
                                  {"gap", "rel diff"},
                                  {"tolerance", "tolerance"}}};
    for (const auto& [name, all] : by_name) {
      const Measured& worst = **std::max_element(
          all.begin(), all.end(),
          [](const Measured* left, const Measured* right) { return left->share < right->share; });
      const compare::Unit& unit = pairing_->b.all[worst.pair.b];
      double max_abs = 0;
      for (const Measured* each : all) max_abs = std::max(max_abs, each->gap.max_abs);
      table.rows.push_back(
          {{name, worst.b->name == name ? "" : worst.b->name, static_cast<int64_t>(all.size()),
            pairing_->b.pass_of(worst.pair.b).step, unit.row,
            units_.are_tokens ? ResultTable::Cell(unit.position) : ResultTable::Cell(), max_abs,
            worst.share,
            options_.tolerance.has_bound() ? ResultTable::Cell()
                                           : allowance_->limit_of(*pairing_, worst)},
           worst.share > 0});
      report_.max_abs = std::max(report_.max_abs.value_or(0), max_abs);
      if (worst_ == nullptr || worst.share > worst_->share) worst_ = &worst;
    }
    report_.tables.insert(report_.tables.begin(), std::move(table));
    report_.tensors = by_name.size();
    report_.facts.compared = !by_name.empty();
    std::vector<std::string> unpaired;
    for (const UnitPair& pair : pairing_->pairs) {
      for (const Array& output : pairing_->a.pass_of(pair.a).outputs) {
        if (!by_name.contains(output.name)) add_once(unpaired, output.name);
      }
    }
    report_.skipped.add_names<finding::UnpairedOutputs>(unpaired);
  }

  void report_outputs(const Judgement& judgement) {
    const Measured* first = &judgement.all[judgement.outside.front()];
    const Measured* worst = first;
    std::set<UnitPair> pairs;
    for (const size_t i : judgement.outside) {
      const Measured& each = judgement.all[i];
      pairs.insert(each.pair);
      if (each.share > worst->share) worst = &each;
      if (each.share > first->share &&
          pairing_->b.all[each.pair.b].pass == pairing_->b.all[first->pair.b].pass)
        first = &each;
    }
    conclude_different(report_);
    report_.headline =
        finding::OutputsDiffer{units_, count_of(pairs), worst->share, limit_at(*worst)};
    const TensorRow row = row_of(*pairing_, *first);
    report_.first_divergence = {.step = row.first_step, .tensor = row};
    if (options_.verdict_only) return;
    search_.emplace(sides_, *pairing_, *allowance_).run(*first);
    if (const std::optional<Side> side = search_->side_that_hides_outputs()) {
      report_ = {};
      make_inconclusive(report_, finding::FunctionHidesOutputs{side == Side::kA});
    }
  }

  double limit_at(const Measured& measured) const {
    return options_.tolerance.has_bound() ? 0 : allowance_->limit_of(*pairing_, measured);
  }

  void report_inputs(const Unshared& unshared) {
    conclude_different(report_);
    report_.headline = unshared.difference;
    const Pass& pass = pairing_->b.pass_of(*unshared.first_in_b);
    const Array* input = compare::main_input(pass);
    report_.first_divergence = {
        .step = pass.step,
        .tensor = {input == nullptr ? "input" : input->name, Kind::kBatch, pass.rank}};
    const bool is_next = unshared.difference.as<finding::NextTokenDiffers>() != nullptr;
    report_.causes.push_back(
        blame_call(pass, *b_,
                   is_next ? "B chooses its next token differently, or has a different prompt"
                           : "B prepares its model's input differently",
                   is_next ? "compare the decoding settings and the sampling seeds"
                           : "compare the tokenizer, the preprocessing and the data seeds"));
  }

  // False if they differ.
  bool judge_results(const ResultComparison& results) {
    report_.skipped.add_names<finding::UnpairedResults>(results.unpaired());
    if (results.are_equal()) return true;
    std::vector<std::string> names =
        results.suspects(*allowance_, jittered_side_, jittered_results_);
    if (!names.empty()) names = following_outputs(results, names);
    report_.facts.is_close = true;
    if (names.empty()) return true;
    conclude_different(report_);
    report_.headline = finding::ResultsDiffer{names.front()};
    report_.first_divergence = {.tensor = {names.front(), Kind::kFile}};
    if (!options_.verdict_only) search_.emplace(sides_, *pairing_, *allowance_).run_for_results();
    return false;
  }

  // Words cost further launches, so they are tried only if no number counts.
  std::vector<std::string> following_outputs(const ResultComparison& results,
                                             const std::vector<std::string>& suspects) {
    const int64_t bits = std::min(kShakingBits, allowance_->jitter_bits() - 2);
    const Results shaken = results_when_moved(bits);
    const double growth = std::exp2(allowance_->jitter_bits() - bits);
    std::vector<std::string> words;
    std::vector<std::string> numbers;
    std::vector<std::string> excused;
    for (const std::string& name : suspects) {
      if (results.is_word(name)) {
        words.push_back(name);
      } else if (results.counts(name, *allowance_, jittered_side_, jittered_results_, shaken,
                                growth)) {
        numbers.push_back(name);
      } else {
        excused.push_back(name);
      }
    }
    report_.excused.add_names<finding::UnrelatedResults>(excused);
    if (!numbers.empty() || words.empty()) return numbers;
    const Results scrambled = results_when_scrambled();
    std::erase_if(words, [&](const std::string& name) {
      return !results.changes(name, jittered_side_, shaken) &&
             !results.changes(name, jittered_side_, scrambled);
    });
    return results.steady_words(std::move(words), [&](Side side) {
      return results_of(
          sides_.run(side, {.purpose = "to check that its printed output is reproducible"})
              ->recording());
    });
  }

  Results results_when_moved(int64_t bits) {
    const Log rerun =
        sides_.run(jittered_side_,
                   {.purpose = "to see which results depend on its outputs", .jitter_bits = bits});
    return results_of(rerun->recording());
  }

  // A script may well fail on such outputs, which is no fault of its own.
  Results results_when_scrambled() {
    try {
      return results_when_moved(kScramblingBits);
    } catch (const SideFailed&) {
      return {};
    }
  }

  void report_agreement(const Judgement& judgement) {
    if (judgement.all.empty()) report_.facts.doubts.add(finding::NoOutputsInCommon());
    // Gaps that need none of the measured noise are close however large that is.
    if (worst_ != nullptr && allowance_->is_swamped() && worst_->share > allowance_->limit_for(0))
      report_.facts.doubts.add(finding::OutputNoiseSwamps{allowance_->usual_noise()});
    for (const Log& log : {a_, b_}) {
      for (const auto& unread : log->recording().notes<note::Skipped>())
        report_.facts.doubts.add(finding::Unread{unread.text});
    }
    report_.facts.is_close |= !report_.skipped.empty();
    conclude(report_);
    report_.headline = report_.verdict == Verdict::kInconclusive
                           ? Finding(finding::NoVerdict())
                           : finding::OutputsAgree{units_, worst_->share, limit_at(*worst_)};
  }

  void add_remarks() {
    report_.runs = 2;
    report_.steps = b_->recording().steps();
    report_.steps_are_passes = true;
    for (const Log& log : {a_, b_}) {
      report_.warnings.add(causes::warnings_of(log->recording()));
      report_.logs.push_back(log->recording().output());
    }
    causes::add_changes_table(
        report_, {causes::conditions_of(a_->recording()), causes::conditions_of(b_->recording())},
        "A", "B", 0);
    if (options_.align || options_.copy_init || options_.perturb_init || !options_.map.is_empty())
      report_.warnings.add(finding::StartOptionsUnused());
  }

  Sides sides_;
  const Options& options_;
  Log a_;
  Log b_;
  std::optional<Pairing> pairing_;
  std::optional<Allowance> allowance_;
  Side jittered_side_ = Side::kA;
  Results jittered_results_;
  finding::Units units_;
  const Measured* worst_ = nullptr;
  std::optional<FaultSearch> search_;
  Report report_;
};

}  // namespace

Report compare_passes(experiment::Trials& trials, std::array<std::vector<std::string>, 2> commands,
                      const Options& options) {
  return Comparison(trials, std::move(commands), options).run();
}

}  // namespace traindiff::commands::parity::inference
