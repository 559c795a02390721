#include "commands/compare/parity.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "causes/diagnosis.hpp"
#include "causes/evidence/conditions.hpp"
#include "commands/compare/conclusion.hpp"
#include "commands/compare/doubts.hpp"
#include "commands/compare/frozen.hpp"
#include "commands/compare/inputs.hpp"
#include "commands/compare/launcher.hpp"
#include "commands/compare/starts.hpp"
#include "recording/layout.hpp"

namespace traindiff::commands::parity {
namespace {

constexpr int kRerunsOfA = 3;
constexpr int kRerunsOfB = 2;
constexpr int kMostMapTrials = 8;
// Beyond so many times the noise, further samples of it cannot change the verdict.
constexpr double kBeyondChance = 1000;
constexpr double kNearTheMargin = 4 * kNoiseMargin;

using Run = std::unique_ptr<FullRun>;

class Comparison {
 public:
  Comparison(experiment::Trials& trials, SideLauncher launcher, const Options& options)
      : trials_(trials), launcher_(std::move(launcher)), options_(options) {}
  Comparison(const Comparison&) = delete;
  ~Comparison() {
    std::error_code ignored;
    fs::remove(launcher_.start_file(), ignored);
    fs::remove_all(launcher_.jax_cache(), ignored);
  }

  Report run() {
    Report report = compare();
    report.runs = 2;
    for (const FullRun* run : {&a(), &b()}) {
      const Recording& recording = run->recording();
      report.warnings.add(causes::warnings_of(recording));
      for (const auto& unread : recording.notes<note::Skipped>())
        report.skipped.add(finding::Quoted{unread.text});
      if (recording.has<note::EagerFirstStep>()) report.notes.add(finding::FirstStepWasEager());
      report.logs.push_back(layout::output(recording.folder()).string());
    }
    causes::add_changes_table(
        report, {causes::conditions_of(a().recording()), causes::conditions_of(b().recording())},
        "A", "B", 0);
    const fs::path map_path = trials_.folder() / "map.txt";
    write_file_atomically(map_path, compare::map_text(models_->map()));
    report.notes.add(finding::MapWritten{map_path});
    return report;
  }

 private:
  const FullRun& a() const { return started_a_ ? *started_a_ : *own_a_; }
  const FullRun& b() const { return started_b_ ? *started_b_ : *own_b_; }

  bool starts_b() const { return options_.copy_init || options_.perturb_init; }

  void run_as_they_are() {
    const std::optional<int64_t> one_step = 1;
    own_a_ = launcher_.run(Side::kA, "", false, options_.perturb_init ? one_step : std::nullopt);
    own_b_ = launcher_.run(Side::kB, "", false, starts_b() ? one_step : steps_for_b());
  }

  Report compare() {
    // A map may say that any tensor is a part of another.
    if (!options_.map.is_empty()) launcher_.store_frozen();
    if (std::optional<Report> report = compare_if_values_suffice()) return *report;
    for (Run* run : {&started_b_, &started_a_, &own_b_, &own_a_}) {
      if (*run) std::exchange(*run, nullptr)->remove_values();
    }
    launcher_.store_frozen();
    return compare_if_values_suffice().value();
  }

  std::optional<Report> compare_if_values_suffice() {
    run_as_they_are();
    if (!link_withheld(a(), b())) return std::nullopt;
    models_.emplace(*own_a_, *own_b_, options_.map, !options_.copy_init);
    Circumstances circumstances{options_.tolerance, models_->lone_tensors(models_->map())};
    if (auto report = report_lone_tensors(a(), b(), models_->map(), circumstances.lone_tensors))
      return *report;
    if (!options_.copy_init) {
      const Study start(a(), b(), models_->map(), options_.tolerance, 0);
      if (!start.map.ambiguities.empty()) circumstances.doubt = start.map.ambiguities.front();
      if (start.judgement.first_outside) return report_on(start, circumstances);
    }

    size_t perturbed = 0;
    if (options_.perturb_init) {
      perturbed = write_perturbed_start(launcher_.start_file(), *own_a_);
      started_a_ = launcher_.run(Side::kA, "perturbed", true);
    }
    if (starts_b()) start_b();
    if (!link_withheld(a(), b())) return std::nullopt;
    if (options_.copy_init) settle_map(circumstances.doubt);
    Study study(a(), b(), models_->map(), options_.tolerance);
    if (!study.is_fixed && (study.judgement.first_outside || largest_distance(study) > 0))
      measure_noise(study);

    Report report = report_on(study, circumstances);
    report.skipped.add(launcher_.unasked_limit(a()));
    if (options_.perturb_init) {
      report.notes.add(finding::Perturbed{perturbed});
    } else if (exit_status(report.verdict) == 0 && has_idle_gradients(study)) {
      report.notes.add(finding::IdleGradients());
    }
    return report;
  }

  static double largest_distance(const Study& study) {
    double largest = 0;
    for (const std::vector<Measure>& frame : study.measures.frames) {
      for (const Measure& measure : frame) largest = std::max(largest, measure.plain_distance);
    }
    return largest;
  }

  static bool has_idle_gradients(const Study& study) {
    for (size_t i = 0; i < study.tracks.all.size(); ++i) {
      const Measure& measure = study.measure({1, i});
      if (study.tracks.all[i].role == Role::kGradient && measure.is_present && measure.norm == 0)
        return true;
    }
    return false;
  }

  // Where a limit has stopped A, it stops B at the same step.
  std::optional<int64_t> steps_for_b() const {
    return a().recording().manifest().outcome.stopped ? std::optional(a().steps()) : std::nullopt;
  }

  void start_b() {
    if (started_b_) started_b_->remove_values();
    write_copied_start(launcher_.start_file(), a(), *own_b_, models_->map());
    started_b_ = launcher_.run(Side::kB, "from A's weights", true, steps_for_b());
  }

  // Tries the other maps that fit the evidence, for as long as the first step is far off.
  void settle_map(Finding& doubt) {
    std::vector<compare::LayerPair>& pairs = models_->pairs;
    Run trial;
    bool is_whole = false;
    std::optional<Study> best(std::in_place, a(), b(), models_->map(), Tolerance{}, 1);
    if (const auto mismatch = check_batches(*best).first_mismatch; mismatch && mismatch->step == 1)
      return;
    int trials_left = kMostMapTrials;
    for (bool has_improved = true; has_improved && !Fit(*best).is_good();) {
      has_improved = false;
      const Fit fit(*best);
      for (std::vector<compare::LayerPair>& other : other_pairings(*best, fit, pairs)) {
        if (trials_left-- == 0) {
          doubt = finding::MoreMapsFit{kMostMapTrials + 1};
          break;
        }
        const compare::TensorMap map = models_->map_with(other);
        write_copied_start(launcher_.start_file(), a(), *own_b_, map);
        // The first is the likeliest, so it goes the whole way.
        const bool is_first = trials_left == kMostMapTrials - 1;
        Run run = launcher_.run(Side::kB, "under another map", true, is_first ? steps_for_b() : 1);
        has_improved = Fit(Study(a(), *run, map, {}, 1)).is_better_than(fit);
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
    if (!doubt && guess != pairs.end() && !Fit(*best).is_good()) {
      doubt = finding::OrderOfUseUnseen{guess->a.weight->name};
    }
    if (is_whole) {
      std::exchange(started_b_, std::move(trial))->remove_values();
    } else if (trial) {
      start_b();
    }
  }

  // Autocast computes in a coarser type than that of the weights, whose last bit it would not see.
  static double coarsest_epsilon(const Study& study) {
    double epsilon = 0;
    for (const Track& track : study.tracks.all) {
      if (is_of_layer(track.role) || track.role == Role::kWeights)
        epsilon = std::max(epsilon, track.epsilon);
    }
    return epsilon;
  }

  Run rerun(const Study& study, Side side, double size, uint64_t seed) {
    const FullRun& base = side == Side::kA ? a() : b();
    write_jittered_start(launcher_.start_file(), base, coarsest_epsilon(study), size, seed);
    const bool was_stopped = base.recording().manifest().outcome.stopped;
    return launcher_.run(side, "to measure its noise", true,
                         was_stopped ? std::optional(base.steps()) : std::nullopt);
  }

  void add_reruns(Study& study, Side side, int count) {
    for (int i = 0; i < count; ++i) {
      const Run run = rerun(study, side, 1, ++seed_);
      add_noise(study.measures, study.tracks.all, side, side == Side::kA ? a() : b(), *run);
      run->remove_values();
    }
    study.rejudge();
  }

  void add_mirrored_reruns(Study& study) {
    const double size = kFlipSizes.at(study.measures.flip_levels);
    const Run up = rerun(study, Side::kA, size, ++seed_);
    const Run down = rerun(study, Side::kA, -size, seed_);
    add_flips(study.measures, study.tracks.all, a(), b(), *up, *down);
    up->remove_values();
    down->remove_values();
    study.rejudge();
  }

  // Each further sample is taken only while something is outside that it could account for.
  void measure_noise(Study& study) {
    add_reruns(study, Side::kA, kRerunsOfA);
    bool has_b = false;
    bool has_more_of_a = false;
    while (const std::optional<Position> first = study.judgement.first_outside) {
      const double ratio = study.judgement.at(*first).ratio();
      const bool is_coarse = coarsest_epsilon(study) * kFlipSizes.back() > 0.01;
      const bool may_mirror = study.measures.flip_levels < kFlipSizes.size() && !is_coarse;
      const bool may_flip = study.judgement.may_be_flip && may_mirror &&
                            !study.judgement.gradient_factors.contains(first->frame);
      if (first->frame == 0 || std::isnan(ratio)) return;
      const bool may_be_rounding =
          study.judgement.may_be_magnified && may_mirror && has_b && ratio < kNearTheMargin;
      if (may_be_rounding || (may_flip && (has_b || ratio > kNearTheMargin))) {
        add_mirrored_reruns(study);
      } else if (!has_b && (ratio < kBeyondChance || !is_of_layer(study.track(*first).role))) {
        has_b = true;
        add_reruns(study, Side::kB, kRerunsOfB);
      } else if (!has_more_of_a && ratio < kNearTheMargin) {
        has_more_of_a = true;
        add_reruns(study, Side::kA, kRerunsOfA);
      } else {
        return;
      }
    }
  }

  experiment::Trials& trials_;
  SideLauncher launcher_;
  const Options& options_;
  Run own_a_;  // from the script's own initialisation
  Run own_b_;
  Run started_a_;
  Run started_b_;
  std::optional<ModelMap> models_;
  uint64_t seed_ = 0;
};

}  // namespace

Report compare_within_noise(experiment::Trials& trials, const std::vector<std::string>& command_a,
                            const std::vector<std::string>& command_b, const Options& options) {
  Report report;
  try {
    report = Comparison(trials, SideLauncher(trials, {command_a, command_b}), options).run();
  } catch (SideFailed& failure) {
    report = std::move(failure.report);
  }
  report.profile = trials.request().setup.profile;
  report.launches = trials.launches();
  return report;
}

}  // namespace traindiff::commands::parity
