#include "commands/compare/parity.hpp"

#include <malloc.h>

#include <algorithm>
#include <cmath>

#include "causes/diagnosis.hpp"
#include "causes/evidence/conditions.hpp"
#include "commands/compare/align/alignment.hpp"
#include "commands/compare/conclusion.hpp"
#include "commands/compare/doubts.hpp"
#include "commands/compare/faults/investigation.hpp"
#include "commands/compare/frozen.hpp"
#include "commands/compare/inference/inference.hpp"
#include "commands/compare/inputs.hpp"
#include "commands/compare/noise.hpp"
#include "commands/compare/precision.hpp"
#include "commands/compare/splits.hpp"
#include "commands/compare/starts.hpp"
#include "commands/compare/tables.hpp"
#include "launch/process/interrupt.hpp"
#include "recording/layout.hpp"

namespace traindiff::commands::parity {
namespace {

constexpr int kMostMapTrials = 8;
// Other batches or masks are told from rounding without any measure of the noise.
constexpr Tolerance kCoarse{.rtol = 1e-2, .atol = 1e-3};

double largest_gap(const Study& study) {
  double largest = 0;
  for (const std::vector<Measure>& frame : study.measures.frames) {
    for (const Measure& measure : frame) {
      if (measure.plain_distance != 0)
        largest = std::max(largest, std::min(1.0, measure.plain_distance / measure.norm));
    }
  }
  return largest;
}

bool has_idle_gradients(const Study& study) {
  for (size_t i = 0; i < study.tracks.all.size(); ++i) {
    const Measure& measure = study.measure({1, i});
    if (study.tracks.all[i].role == Role::kGradient && measure.is_present && measure.norm == 0)
      return true;
  }
  return false;
}

class Comparison {
 public:
  Comparison(experiment::Trials& trials, std::array<std::vector<std::string>, 2> commands,
             const Options& options)
      : launcher_(trials, std::move(commands)), options_(options) {}

  Report run() {
    Report report;
    try {
      report = compare();
    } catch (const experiment::BudgetSpent&) {
      report = known_so_far(false);
    } catch (const launch::Interrupted&) {
      report = known_so_far(true);
    }
    if (models_) add_remarks(report);
    return report;
  }

 private:
  const FullRun& a() const { return started_a_ ? *started_a_ : *own_a_; }
  const FullRun& b() const { return started_b_ ? *started_b_ : *own_b_; }

  bool copies_init() const { return options_.copy_init || options_.align; }
  bool starts_b() const { return copies_init() || options_.perturb_init; }

  void add_remarks(Report& report) const {
    report.runs = 2;
    for (const FullRun* run : {&a(), &b()}) {
      const Recording& recording = run->recording();
      report.warnings.add(causes::warnings_of(recording));
      for (const auto& unread : recording.notes<note::Skipped>())
        report.skipped.add(finding::Quoted{unread.text});
      report.logs.push_back(layout::output(recording.folder()).string());
    }
    causes::add_changes_table(
        report, {causes::conditions_of(a().recording()), causes::conditions_of(b().recording())},
        "A", "B", 0);
    if (alignment_) report.notes.add(alignment_->given());
    if (alignment_ && alignment_->given().batches) report.skipped.add(finding::BatchesReplaced());
    const fs::path map_path = launcher_.folder() / "map.txt";
    write_file_atomically(map_path, compare::map_text(models_->map()));
    const std::vector<compare::Link>& links = models_->map().links;
    const auto is_obvious = [](const compare::Link& link) {
      return link.a == link.b && link.layout.empty();
    };
    if (!std::all_of(links.begin(), links.end(), is_obvious))
      report.notes.add(finding::MapWritten{map_path});
  }

  Report known_so_far(bool is_interrupted) {
    if (!is_measured_ && !other_models_) {
      Report report;
      make_inconclusive(
          report, finding::EndedBeforeVerdict{
                      is_interrupted, study_ ? std::optional(largest_gap(*study_)) : std::nullopt});
      return report;
    }
    Report report = full_report();
    report.warnings.add(is_interrupted ? Finding(finding::WasInterrupted())
                                       : finding::BudgetRanOut());
    return report;
  }

  void run_as_they_are() {
    launcher_.progress().estimate("running both commands", starts_b() ? 5 : 4);
    const std::optional<int64_t> one_step = 1;
    for (const Side side : {Side::kA, Side::kB}) {
      launcher_.standing(side) = {};
      if (options_.align)
        launcher_.standing(side).requests.add(request::Align()).add(request::Entropy());
    }
    own_a_ = launcher_.run(Side::kA, {.steps = options_.perturb_init ? one_step : std::nullopt});
    own_b_ = launcher_.run(Side::kB, {.steps = starts_b() ? one_step : steps_for_b()});
    launcher_.standing(Side::kA).splits = find_splits(*own_a_, *own_b_);
    launcher_.standing(Side::kB).splits = find_splits(*own_b_, *own_a_);
    own_a_->set_splits(launcher_.standing(Side::kA).splits);
    own_b_->set_splits(launcher_.standing(Side::kB).splits);
  }

  // Without names in common, tensors are paired by their use, which only an eager run shows.
  void look_into_compiled(Side side, FullRun& run, const FullRun& other) {
    const std::vector<Declaration> own = run.tensors(0, Kind::kParameter);
    if (!run.recording().has<note::Compiled>() || !copies_init() ||
        std::all_of(own.begin(), own.end(), [&](const Declaration& each) {
          return other.find(0, Kind::kParameter, each.name).has_value();
        }))
      return;
    const Run eager =
        launcher_.run(side, {.purpose = "not compiled", .steps = 1, .requests = uncompiled()});
    run.take_uses_from(eager->recording());
    eager->remove_values();
  }

  Report compare() {
    // A map may say that any tensor is a part of another.
    if (!options_.map.is_empty()) launcher_.store_frozen();
    if (std::optional<Report> report = compare_if_values_suffice()) return *report;
    alignment_.reset();
    models_.reset();
    for (Run* run : {&started_b_, &started_a_, &own_b_, &own_a_}) {
      if (*run) std::exchange(*run, nullptr)->remove_values();
    }
    launcher_.store_frozen();
    return compare_if_values_suffice().value();
  }

  std::optional<Report> compare_if_values_suffice() {
    run_as_they_are();
    if (!link_withheld(a(), b())) return std::nullopt;
    look_into_compiled(Side::kA, *own_a_, *own_b_);
    look_into_compiled(Side::kB, *own_b_, *own_a_);
    models_.emplace(*own_a_, *own_b_, options_.map, !copies_init());
    circumstances_ = {options_.tolerance, models_->lone_tensors(models_->map())};
    if (!options_.align)
      circumstances_.command_to_align = finding::Quoted{options_.command_to_align};
    if (auto report = report_ranks_apart(a(), b())) return *report;
    other_models_ = report_lone_tensors(a(), b(), models_->map(), circumstances_.lone_tensors);
    if (other_models_ && !are_models_alike()) return other_models_;
    if (!copies_init()) {
      const Study start(a(), b(), models_->map(), options_.tolerance, 0);
      if (!start.map.ambiguities.empty()) circumstances_.doubt = start.map.ambiguities.front();
      if (start.judgement.first_outside)
        return other_models_.value_or(report_on(start, circumstances_));
    }

    if (options_.perturb_init) start_a();
    if (options_.align) alignment_.emplace(launcher_, a(), *own_b_);
    if (starts_b()) start_b();
    if (!link_withheld(a(), b())) return std::nullopt;
    if (options_.align) settle_alignment();
    if (!study_) study_.emplace(a(), b(), models_->map(), options_.tolerance);
    if (copies_init()) settle_map();
    return judge();
  }

  // With a few layers more or less, the place where they are missed can still be proved.
  bool are_models_alike() const {
    return b().takes_values() && 2 * other_models_->differing.size() <= models_->map().links.size();
  }

  std::vector<std::string> lone_names() const {
    std::vector<std::string> names;
    for (size_t i = 0; other_models_ && i < other_models_->differing.size(); ++i)
      names.push_back(other_models_->differing[i].name);
    return names;
  }

  Report judge() {
    if (!study_) study_.emplace(a(), b(), models_->map(), options_.tolerance);
    if (std::optional<Report> report = report_other_inputs())
      return other_models_.value_or(*report);
    launcher_.progress().estimate("measuring rounding noise", 2);
    launcher_.progress().know(largest_gap(*study_) > 0 ? "A and B are not bit for bit equal" : "");
    noise_.emplace(launcher_, b());
    if (study_->judgement.first_outside || (largest_gap(*study_) > 0 && !options_.verdict_only))
      noise_->measure(*study_);
    is_measured_ = true;
    if (options_.verdict_only) return full_report();
    if (is_due_to_code()) {
      investigation_.emplace(launcher_, *noise_, *study_, lone_names());
      investigation_->run();
    }
    if (other_models_) return full_report();
    if (!investigation_ || !investigation_->has_explained()) noise_->measure_b(*study_);
    const bool is_coarse = study_->coarsest_epsilon() > compare::epsilon_of(DType::kFloat32);
    if (study_->is_close() ? is_coarse && largest_gap(*study_) > 0
                           : investigation_ && investigation_->is_about_precision())
      precision_ = distances_to_float64(launcher_, *study_);
    return full_report();
  }

  // No rerun is spent on sides that were given other batches or masks.
  std::optional<Report> report_other_inputs() const {
    const bool both_draw = first_random_op(a()) && first_random_op(b());
    const std::optional<BatchMismatch> mismatch = check_batches(*study_).first_mismatch;
    const bool may_draw_otherwise =
        both_draw && !circumstances_.has_aligned_draws && !drew_same_numbers(*study_);
    if ((!mismatch && !may_draw_otherwise) || study_->is_fixed) return std::nullopt;
    const Study coarse(a(), b(), models_->map(), kCoarse);
    if (!is_due_to_inputs(coarse, circumstances_)) return std::nullopt;
    return report_on(coarse, circumstances_);
  }

  bool is_due_to_code() const {
    const std::optional<Position>& first = study_->judgement.first_outside;
    return first && first->frame > 0 && first->frame <= study_->measures.steps &&
           b().takes_values() && !(first->frame == 1 && circumstances_.doubt) &&
           !circumstances_.may_lack_batches && !is_due_to_inputs(*study_, circumstances_);
  }

  Report full_report() const {
    if (other_models_) {
      Report report = *other_models_;
      if (investigation_ && investigation_->has_explained()) investigation_->add_to(report);
      return report;
    }
    Report report = report_on(*study_, circumstances_);
    if (investigation_ && report.verdict == Verdict::kDifferent) investigation_->add_to(report);
    if (report.parts.empty()) report.parts = part_rows(*study_, {});
    report.skipped.add(launcher_.unasked_limit(a()));
    report.notes.add(precision_);
    if (options_.perturb_init) {
      report.notes.add(finding::Perturbed{perturbed_});
    } else if (exit_status(report.verdict) == 0 && has_idle_gradients(*study_)) {
      report.notes.add(finding::IdleGradients());
    }
    return report;
  }

  // Where a limit has stopped A, it stops B at the same step.
  std::optional<int64_t> steps_for_b() const {
    return a().recording().manifest().outcome.stopped ? std::optional(a().steps()) : std::nullopt;
  }

  void start_a() {
    const fs::path start = launcher_.standing(Side::kA).start = launcher_.scratch() / "a.values";
    perturbed_ = write_perturbed_start(start, *own_a_);
    started_a_ = launcher_.run(Side::kA, {.purpose = "perturbed"});
  }

  Run run_b_under(const compare::TensorMap& map, const std::string& purpose,
                  std::optional<int64_t> steps) {
    const fs::path start = launcher_.standing(Side::kB).start = launcher_.scratch() / "b.values";
    write_copied_start(start, a(), *own_b_, map);
    return launcher_.run(Side::kB, {.purpose = purpose, .steps = steps});
  }

  void start_b() {
    study_.reset();
    if (started_b_) started_b_->remove_values();
    started_b_ =
        run_b_under(models_->map(), options_.align ? "aligned" : "from A's weights", steps_for_b());
  }

  void settle_alignment() {
    while (alignment_->improve(study_.emplace(a(), b(), models_->map(), options_.tolerance)))
      start_b();
    circumstances_.is_aligned = true;
    circumstances_.has_aligned_draws = alignment_->has_aligned_draws(b());
    circumstances_.has_same_examples = alignment_->has_same_examples(b());
    circumstances_.may_lack_batches = alignment_->may_be_partial();
  }

  // Tries the other maps that fit the evidence, for as long as the first step is far off.
  void settle_map() {
    std::vector<compare::LayerPair>& pairs = models_->pairs;
    if (Fit(*study_, circumstances_.has_aligned_draws).is_good()) return;
    const bool has_same_draws = circumstances_.has_aligned_draws;
    Run trial;
    bool is_whole = false;
    std::optional<Study> best(std::in_place, a(), b(), models_->map(), Tolerance{}, 1);
    if (const auto mismatch = check_batches(*best).first_mismatch; mismatch && mismatch->step == 1)
      return;
    int trials_left = kMostMapTrials;
    for (bool has_improved = true; has_improved && !Fit(*best, has_same_draws).is_good();) {
      has_improved = false;
      const Fit fit(*best, has_same_draws);
      for (std::vector<compare::LayerPair>& other : other_pairings(*best, fit, pairs)) {
        if (trials_left-- == 0) {
          circumstances_.doubt = finding::MoreMapsFit{kMostMapTrials + 1};
          break;
        }
        const compare::TensorMap map = models_->map_with(other);
        // The first is the likeliest, so it goes the whole way.
        const bool is_first = trials_left == kMostMapTrials - 1;
        Run run = run_b_under(map, "with another pairing of tensors", is_first ? steps_for_b() : 1);
        has_improved = Fit(Study(a(), *run, map, {}, 1), has_same_draws).is_better_than(fit);
        if (!has_improved) {
          run->remove_values();
          continue;
        }
        best.emplace(a(), *run, map, Tolerance{}, 1);
        trial = std::move(run);
        is_whole = is_first;
        pairs = std::move(other);
        break;
      }
    }
    const auto guess = std::find_if(pairs.begin(), pairs.end(),
                                    [](const compare::LayerPair& pair) { return pair.is_guess; });
    if (!circumstances_.doubt && guess != pairs.end() && !Fit(*best, has_same_draws).is_good())
      circumstances_.doubt = finding::OrderOfUseUnseen{guess->a.weight->name};
    write_copied_start(launcher_.standing(Side::kB).start, a(), *own_b_, models_->map());
    if (is_whole) {
      study_.reset();
      std::exchange(started_b_, std::move(trial))->remove_values();
    } else if (trial) {
      start_b();
    }
  }

  SideLauncher launcher_;
  const Options& options_;
  Run own_a_;  // from the script's own initialisation
  Run own_b_;
  Run started_a_;
  Run started_b_;
  size_t perturbed_ = 0;
  std::optional<ModelMap> models_;
  std::optional<Alignment> alignment_;
  Circumstances circumstances_;
  std::optional<Report> other_models_;  // where their parameters are not the same
  std::optional<Study> study_;
  std::optional<NoiseMeter> noise_;
  bool is_measured_ = false;
  std::optional<Investigation> investigation_;
  Finding precision_;
};

}  // namespace

Report compare_within_noise(experiment::Trials& trials, const std::vector<std::string>& command_a,
                            const std::vector<std::string>& command_b, const Options& options) {
  // Tensors are read and dropped all the time, and fresh pages would cost as much as the
  // arithmetic.
  ::mallopt(M_MMAP_MAX, 0);
  ::mallopt(M_TRIM_THRESHOLD, INT32_MAX);
  Report report;
  try {
    report = Comparison(trials, {command_a, command_b}, options).run();
  } catch (SideFailed& failure) {
    report = std::move(failure.report);
  } catch (const NeverTrains&) {
    report = inference::compare_passes(trials, {command_a, command_b}, options);
  }
  report.profile = trials.request().setup.profile;
  report.launches = trials.launches();
  return report;
}

}  // namespace traindiff::commands::parity
