#include "commands/compare/conclusion.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "commands/compare/inputs.hpp"
#include "commands/compare/signatures.hpp"
#include "commands/compare/tables.hpp"
#include "compare/checkpoints/checkpoint_comparison.hpp"
#include "compare/layouts/conventions.hpp"
#include "compare/runs/recording_comparison.hpp"
#include "render/phrases.hpp"

namespace traindiff::parity {
namespace {

constexpr double kCoarseUpdates = 0.25;

std::string place_text(const RandomOp& random) {
  return random.op + (random.after.empty() ? "" : " after " + random.after);
}

bool has_loop_of_updates(const FullRun& run) { return !run.recording().notes("jax-loop").empty(); }

// State that no track follows, unless the other side ends with the same bits under that name.
void add_unfollowed(const FullRun& run, const FullRun& other, std::vector<std::string>& names) {
  for (const Kind kind : {Kind::kParameter, Kind::kBuffer}) {
    const MapSide followed = starting_side(run, kind);
    for (const Declaration& tensor : run.tensors(run.steps() + 1, kind)) {
      const bool is_equal = run.digest(run.steps() + 1, kind, tensor.name) ==
                            other.digest(other.steps() + 1, kind, tensor.name);
      if (!is_equal && followed.find(tensor.name) == nullptr && !is_counter(tensor.name))
        add_once(names, tensor.name);
    }
  }
}

// Runs of one framework whose generators or keys are in one state have drawn the same masks.
bool drew_same_numbers(const Study& study) {
  std::vector<Declaration> generators = study.a.tensors(1, Kind::kGenerator);
  std::erase_if(generators, [](const Declaration& each) {
    return each.is_setting() || each.name == "python" || each.name == "numpy";
  });
  return !generators.empty() &&
         std::all_of(generators.begin(), generators.end(), [&](const Declaration& each) {
           return study.a.digest(1, each.kind, each.name) ==
                  study.b.digest(1, each.kind, each.name);
         });
}

class Conclusion {
 public:
  Conclusion(const Study& study, const Circumstances& circumstances)
      : study_(study),
        judgement_(study.judgement),
        circumstances_(circumstances),
        batches_(check_batches(study)) {}

  Report make() && {
    add_figures();
    if (judgement_.first_outside) {
      describe_difference(*judgement_.first_outside);
    } else if (judgement_.swamped_from) {
      describe_swamping(*judgement_.swamped_from);
    } else {
      describe_agreement();
    }
    judge_extent();
    add_allowances();
    return std::move(report_);
  }

 private:
  void add_figures() {
    report_.steps = study_.measures.steps;
    for (const Track& track : study_.tracks.all) {
      if (track.role != Role::kWeights && track.role != Role::kBuffer &&
          track.role != Role::kOptimizer)
        continue;
      ++report_.tensors;
      report_.elements += element_count(track.shape);
    }
    report_.differing = final_rows(study_);
    update_max_abs(report_);
    report_.tables = {step_table(study_), layer_table(study_), map_table(study_.map)};
    report_.tables_cover_differing = true;
    report_.history = [history = history_of(study_)] { return history; };
    report_.skipped = study_.tracks.skipped;
    list_left_out(study_.map, report_);
    std::vector<std::string> lone;
    for (const ModelMap::Lone& each : circumstances_.lone_tensors) lone.push_back(each.tensor.name);
    if (!lone.empty())
      report_.skipped.push_back("untrained tensors that one side has: " + listed(lone));
    std::vector<std::string> unfollowed;
    add_unfollowed(study_.a, study_.b, unfollowed);
    add_unfollowed(study_.b, study_.a, unfollowed);
    if (!unfollowed.empty()) {
      report_.skipped.push_back("state of integers, or made after the first step: " +
                                listed(unfollowed));
    }
  }

  std::string bound() const {
    return study_.is_fixed ? tolerance_text(circumstances_.tolerance) : "the measured noise";
  }

  void set(Verdict verdict, std::string headline, std::string reason = {}) {
    report_.verdict = verdict;
    report_.headline = std::move(headline);
    report_.error = std::move(reason);
  }

  void describe_difference(Position position) {
    const Track& track = study_.track(position);
    const int64_t step = std::min(position.frame, study_.measures.steps);
    report_.first_divergence = {step, position.frame > step, row_at(study_, position)};
    const Ruling& ruling = judgement_.at(position);
    const bool has_ratio = !study_.is_fixed && position.frame > 0 && std::isfinite(ruling.ratio());
    set(Verdict::kDifferent,
        position.frame == 0
            ? fmt::format("{} differs before the first step", track.phrase())
            : fmt::format(
                  "{} leaves {} at step {}{}", track.phrase(), bound(), step,
                  has_ratio ? fmt::format(", by {} times", brief_number(ruling.ratio())) : ""));
    if (position.frame > 0 && blames_batches(step)) return;
    if (is_due_to_random_ops(study_) && blames_random_ops()) return;
    report_.causes.push_back(likely_cause(study_));
    if (position.frame == 1 && !batches_.could_compare) {
      report_.notes.emplace_back(
          "the batches were not seen in a form that could be compared; check that they are the "
          "same");
    }
    if (position.frame <= 1 && !circumstances_.doubt.empty()) {
      set(Verdict::kInconclusive, "the first step differs, but the map may be at fault",
          circumstances_.doubt + "; say which is which with --map FILE");
      report_.causes.clear();
    }
  }

  bool blames_batches(int64_t step) {
    const std::optional<BatchMismatch>& mismatch = batches_.first_mismatch;
    if (!mismatch || mismatch->step > step) return false;
    if (report_.verdict == Verdict::kDifferent) {
      report_.headline = fmt::format(
          "the two sides got different batches at step {}, so their code cannot be judged",
          mismatch->step);
    }
    report_.causes.push_back(implementation_cause(
        "the batches differ",
        fmt::format("at step {}, {} in A and {} in B do not hold the same values in any order",
                    mismatch->step, mismatch->name_in_a, mismatch->name_in_b),
        "make the data and its order on both sides with one seeded NumPy generator, or load them "
        "from one file"));
    return true;
  }

  bool blames_random_ops() {
    const std::optional<RandomOp> in_a = first_random_op(study_.a);
    const std::optional<RandomOp> in_b = first_random_op(study_.b);
    if (in_a && in_b) {
      if (drew_same_numbers(study_)) return false;
      set(Verdict::kInconclusive, "both sides use dropout, whose masks cannot match",
          fmt::format("A draws random numbers in {}, and B in {}; set every dropout rate to 0 on "
                      "both sides",
                      place_text(*in_a), place_text(*in_b)));
      return true;
    }
    report_.causes.push_back(implementation_cause(
        fmt::format("only side {} uses dropout", in_a ? "A" : "B"),
        fmt::format(
            "it draws random numbers in {}, and the other side draws none in its forward pass",
            place_text(in_a ? *in_a : *in_b)),
        "look for a dropout that one side has lost; masks cannot match, so compare with every rate "
        "at 0"));
    return true;
  }

  void describe_swamping(int64_t step) {
    const std::string before =
        step > 1 ? fmt::format("; the sides agree up to step {}", step - 1) : "";
    if (judgement_.is_lost) {
      set(Verdict::kInconclusive,
          fmt::format("both sides reach NaN or infinity at step {}{}", step, before),
          "lower the learning rate");
    } else {
      set(Verdict::kInconclusive,
          fmt::format("noise swamps the comparison from step {} on{}", step, before),
          step > 1 ? fmt::format("reruns from weights one ULP apart part as far as the two sides "
                                 "could; compare with --steps {}, or at a lower learning rate",
                                 step - 1)
                   : "a side does not repeat itself; 'traindiff explain' on its command finds why");
    }
    blames_batches(step);
  }

  void describe_agreement() {
    const std::string size = fmt::format("{}, {}", counted(study_.measures.steps, "step"),
                                         counted(report_.tensors, "tensor"));
    if (report_.tensors == 0)
      return set(Verdict::kInconclusive, "nothing to compare", "no tensor is in the map");
    if (report_.differing.empty() &&
        compare_recordings(study_.a.recording(), study_.b.recording()).report.verdict ==
            Verdict::kIdentical) {
      return set(Verdict::kIdentical, "A and B agree bit for bit: " + size);
    }
    set(Verdict::kClose,
        fmt::format("A and B agree within {}: {}{}", bound(), size,
                    study_.is_fixed ? ""
                                    : fmt::format(", at most {} times the noise",
                                                  brief_number(largest_ratio(study_)))));
  }

  void judge_extent() {
    for (const auto& [run, label] : {std::pair(&study_.a, "A"), std::pair(&study_.b, "B")}) {
      if (!run->first_drift()) continue;
      const std::string text = fmt::format("the ranks of {} part from each other at step {}", label,
                                           *run->first_drift());
      if (report_.verdict != Verdict::kDifferent) set(Verdict::kDifferent, text);
      report_.causes.push_back(
          {.id = "replica-drift",
           .summary = text,
           .fix = "'traindiff check' on that command names the rank and the tensor"});
    }
    const bool is_cut_short = std::ssize(study_.measures.frames) <= study_.measures.steps;
    if (study_.a.steps() == study_.b.steps() || is_cut_short) return;
    const std::string counts =
        fmt::format("A takes {} and B {}", counted(study_.a.steps(), "step"), study_.b.steps());
    if (has_loop_of_updates(study_.a) || has_loop_of_updates(study_.b)) {
      report_.causes.clear();
      set(Verdict::kInconclusive, counts,
          "updates within a JAX loop count as one step; take them in a Python loop");
    } else if (exit_status(report_.verdict) == 0) {
      set(Verdict::kDifferent,
          fmt::format("{}; the first {} agree within {}", counts, study_.measures.steps, bound()));
      report_.next = fmt::format("the same with --steps {}", study_.measures.steps);
    } else {
      report_.notes.push_back(counts + "; each call of an optimizer is a step");
    }
  }

  void add_allowances() {
    std::vector<std::string> variances;
    std::vector<std::string> layers;
    for (const std::vector<Ruling>& frame : judgement_.frames) {
      for (size_t i = 0; i < frame.size(); ++i) {
        const Track& track = study_.tracks.all[i];
        if (frame[i].grade != Grade::kExcused) continue;
        if (track.variance_samples > 0) add_once(variances, track.name);
        if (is_of_layer(track.role)) add_once(layers, track.name);
      }
    }
    std::vector<std::string>& notes = report_.notes;
    if (!variances.empty()) {
      notes.push_back(
          "allowed for: one side's running variance is unbiased, as PyTorch's, and the other's "
          "biased, as Flax's, in " +
          listed(variances, 2));
    }
    if (!judgement_.flip_steps.empty()) {
      notes.push_back(
          fmt::format("allowed for: a ReLU or a maximum flips on rounding at step {}, as it does "
                      "in reruns of A",
                      judgement_.flip_steps.front()));
    }
    if (judgement_.magnification > 1) {
      notes.push_back(fmt::format(
          "allowed for: the optimizer's state magnifies rounding, as it does in reruns of A, so "
          "its noise and that of the updates count {:.1f} times",
          judgement_.magnification));
    }
    if (exit_status(report_.verdict) != 0) return;
    if (judgement_.first_update_tolerance > kCoarseUpdates) {
      report_.warnings.push_back(fmt::format(
          "rounding moves the first update so far that it could be {:.0f}% off unnoticed; compare "
          "in float32 to judge the optimizer",
          100 * judgement_.first_update_tolerance));
    }
    if (!judgement_.gradient_factors.empty()) {
      notes.push_back(fmt::format(
          "allowed for: B's gradients are {:.4g} times A's at step {}, as with clipping, a loss "
          "scale or accumulation, and the updates agree",
          judgement_.gradient_factors.begin()->second, judgement_.gradient_factors.begin()->first));
    }
    if (!judgement_.optimizer_factors.empty()) {
      const auto& [track, factor] = *judgement_.optimizer_factors.begin();
      notes.push_back(fmt::format("allowed for: B keeps {:.4g} times {}, and the updates agree",
                                  factor, study_.tracks.all[track].phrase()));
    }
    if (!layers.empty())
      notes.push_back(
          "allowed for: values that differ at the edge of a layer and reach no gradient, in " +
          listed(layers, 2));
  }

  const Study& study_;
  const Judgement& judgement_;
  const Circumstances& circumstances_;
  BatchCheck batches_;
  Report report_;
};

}  // namespace

Report conclude(const Study& study, const Circumstances& circumstances) {
  return Conclusion(study, circumstances).make();
}

std::optional<Report> report_lone_tensors(const FullRun& a, const FullRun& b, const TensorMap& map,
                                          const std::vector<ModelMap::Lone>& lone) {
  Report report{.verdict = Verdict::kDifferent, .tensors = map.links.size()};
  std::array<std::vector<std::string>, 2> names;
  for (const ModelMap::Lone& each : lone) {
    if (!each.is_difference) continue;
    const TensorType type{(each.is_in_a ? a : b).find(0, each.kind, each.tensor.name)->dtype,
                          each.tensor.shape};
    TensorRow& row =
        report.differing.emplace_back(TensorRow{.name = each.tensor.name, .kind = each.kind});
    (each.is_in_a ? row.a : row.b) = type;
    names.at(each.is_in_a ? 0 : 1).push_back(each.tensor.name);
  }
  if (report.differing.empty()) return std::nullopt;
  report.tensors += report.differing.size();
  report.first_divergence = {0, false, report.differing.front()};
  report.headline = "the two models do not have the same parameters and buffers";
  std::vector<std::string> facts;
  if (!names[0].empty()) facts.push_back("only A has " + listed(names[0]));
  if (!names[1].empty()) facts.push_back("only B has " + listed(names[1]));
  report.causes.push_back(implementation_cause(
      "the parameter lists differ",
      joined(facts, "; ") + ". Of several like layers, the last is taken for the missing one",
      "compare the numbers of layers, their sizes and their biases; or pair or leave out these "
      "tensors with --map FILE"));
  report.tables = {map_table(map)};
  return report;
}

}  // namespace traindiff::parity
