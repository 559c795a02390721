#include "commands/compare/conclusion.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "causes/definition.hpp"
#include "causes/locators/place.hpp"
#include "commands/compare/align/alignment.hpp"
#include "commands/compare/inputs.hpp"
#include "commands/compare/signatures.hpp"
#include "commands/compare/tables.hpp"
#include "compare/checkpoints/checkpoint_comparison.hpp"
#include "compare/layouts/conventions.hpp"
#include "compare/runs/recording_comparison.hpp"

namespace traindiff::commands::parity {
namespace {

constexpr double kCoarseUpdates = 0.25;

bool has_loop_of_updates(const FullRun& run) { return run.recording().has<note::JaxLoop>(); }

// State that no track follows, unless the other side ends with the same bits under that name.
void add_unfollowed(const FullRun& run, const FullRun& other, std::vector<std::string>& names) {
  for (const Kind kind : {Kind::kParameter, Kind::kBuffer}) {
    const compare::MapSide followed = starting_side(run, kind);
    for (const Declaration& tensor : run.tensors(run.steps() + 1, kind)) {
      const bool is_equal = run.digest(run.steps() + 1, kind, tensor.name) ==
                            other.digest(other.steps() + 1, kind, tensor.name);
      if (!is_equal && followed.find(tensor.name) == nullptr && !compare::is_counter(tensor.name))
        add_once(names, tensor.name);
    }
  }
}

bool are_batches_to_blame(const BatchCheck& batches, const Circumstances& circumstances,
                          int64_t step) {
  const std::optional<BatchMismatch>& mismatch = batches.first_mismatch;
  return mismatch && mismatch->step <= step && !mismatch->has_same_examples &&
         !(circumstances.has_same_examples && mismatch->step == 1);
}

bool are_draws_to_blame(const Study& study, const Circumstances& circumstances) {
  return is_due_to_random_ops(study) && first_random_op(study.a) && first_random_op(study.b) &&
         !(circumstances.is_aligned ? circumstances.has_aligned_draws : drew_same_numbers(study));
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
    judge_ranks(study_.a, "A");
    judge_ranks(study_.b, "B");
    judge_lengths();
    conclude(report_);
    add_allowances();
    return std::move(report_);
  }

 private:
  void add_figures() {
    report_.steps = study_.measures.steps;
    report_.facts.compared = true;
    for (const Track& track : study_.tracks.all) {
      if (track.role != Role::kWeights && track.role != Role::kBuffer &&
          track.role != Role::kOptimizer)
        continue;
      ++report_.tensors;
      report_.elements += element_count(track.shape);
    }
    report_.differing = final_rows(study_);
    update_max_abs(report_);
    report_.tables = {step_table(study_), layer_table(study_), compare::map_table(study_.map)};
    report_.tables_cover_differing = true;
    report_.history = [history = history_of(study_)] { return history; };
    report_.skipped = study_.tracks.skipped;
    compare::list_left_out(study_.map, report_);
    std::vector<std::string> lone;
    for (const ModelMap::Lone& each : circumstances_.lone_tensors) lone.push_back(each.tensor.name);
    report_.skipped.add_names<finding::UntrainedLoneTensors>(lone);
    std::vector<std::string> unfollowed;
    add_unfollowed(study_.a, study_.b, unfollowed);
    add_unfollowed(study_.b, study_.a, unfollowed);
    report_.skipped.add_names<finding::UnfollowedState>(unfollowed);
  }

  finding::Bound bound() const {
    return study_.is_fixed ? finding::Bound(circumstances_.tolerance) : std::nullopt;
  }

  void differ(Finding headline) {
    report_.facts.differs = true;
    report_.headline = std::move(headline);
  }

  // Whatever has differed so far may be due to this.
  void doubt(Finding headline, Finding reason) {
    report_.facts = {.compared = true, .doubts = {std::move(reason)}};
    report_.headline = std::move(headline);
  }

  void describe_difference(Position position) {
    const Track& track = study_.track(position);
    const int64_t step = std::min(position.frame, study_.measures.steps);
    report_.first_divergence = {step, position.frame > step, row_at(study_, position)};
    const Ruling& ruling = judgement_.at(position);
    const bool has_ratio = !study_.is_fixed && position.frame > 0 && std::isfinite(ruling.ratio());
    const finding::Quantity what{track.role, track.name};
    differ(position.frame == 0
               ? Finding(finding::StartDiffers{what})
               : finding::LeavesBound{what, bound(), step,
                                      has_ratio ? std::optional(ruling.ratio()) : std::nullopt});
    if (position.frame > 0 && blames_batches(step)) return;
    if (is_due_to_random_ops(study_) && blames_random_ops()) return;
    if (position.frame > 0 && circumstances_.may_lack_batches)
      return doubt(finding::BatchesDiffer{step}, finding::BatchesCannotBeAligned());
    if (position.frame == 0) report_.next = circumstances_.command_to_align;
    report_.causes.push_back(likely_cause(study_));
    if (position.frame == 1 && !batches_.could_compare) report_.notes.add(finding::BatchesUnseen());
    if (position.frame <= 1 && circumstances_.doubt) {
      doubt(finding::MapMayBeAtFault(), circumstances_.doubt);
      report_.causes.clear();
    }
  }

  bool blames_batches(int64_t step) {
    const std::optional<BatchMismatch>& mismatch = batches_.first_mismatch;
    if (!are_batches_to_blame(batches_, circumstances_, step)) return false;
    if (report_.facts.differs) report_.headline = finding::BatchesDiffer{mismatch->step};
    report_.causes.push_back(implementation_cause(
        "the batches differ",
        fmt::format(
            "at step {}, {} in A and {} in B hold different values, even ignoring their order",
            mismatch->step, mismatch->name_in_a, mismatch->name_in_b),
        "add --align to give B the same batches as A"));
    report_.next = circumstances_.command_to_align;
    if (!circumstances_.is_aligned) return true;
    Cause& cause = report_.causes.back();
    if (mismatch->step > 1 && repeats_its_order(study_.b)) {
      cause = implementation_cause("B shuffles every epoch the same way",
                                   cause.evidence + "; B's sampler repeats its first epoch",
                                   "call the sampler's set_epoch(epoch), or seed its generator "
                                   "once instead of in each epoch");
      if (const auto loader = study_.b.recording().first<note::Loader>())
        causes::place_at(cause, loader->at, study_.b.recording());
    } else {
      cause.fix =
          "check that both sides use the same number of examples per step, and that each rank gets "
          "its own";
      doubt(finding::BatchesDiffer{mismatch->step}, finding::BatchesCannotBeAligned());
    }
    return true;
  }

  bool blames_random_ops() {
    const auto in_a = first_random_op(study_.a);
    const auto in_b = first_random_op(study_.b);
    if (in_a && in_b) {
      if (!are_draws_to_blame(study_, circumstances_)) return false;
      report_.next = circumstances_.command_to_align;
      doubt(finding::BothUseDropout(),
            finding::RandomOpsOnBothSides{
                {in_a->op, in_a->after}, {in_b->op, in_b->after}, circumstances_.is_aligned});
      return true;
    }
    const note::RandomOp& random = in_a ? *in_a : *in_b;
    report_.causes.push_back(implementation_cause(
        fmt::format("only side {} uses dropout", in_a ? "A" : "B"),
        fmt::format(
            "it draws random numbers in {}, and the other side draws none in its forward pass",
            random.op + (random.after.empty() ? "" : " after " + random.after)),
        "look for a dropout layer missing on one side, or a model in eval() mode"));
    return true;
  }

  void describe_swamping(int64_t step) {
    if (judgement_.is_lost) {
      doubt(finding::BothReachNan{step}, finding::TrainingDiverges());
    } else {
      doubt(finding::NoiseSwamps{step}, finding::RerunsPartAsFar{step});
    }
    blames_batches(step);
  }

  void describe_agreement() {
    if (report_.tensors == 0) return doubt(finding::NothingToCompare(), finding::EmptyMap());
    const int64_t steps = study_.measures.steps;
    report_.facts.is_close =
        !report_.differing.empty() ||
        compare::compare_recordings(study_.a.recording(), study_.b.recording()).report.verdict !=
            Verdict::kIdentical;
    report_.headline =
        report_.facts.is_close
            ? Finding(finding::SidesClose{bound(), steps, report_.tensors, largest_ratio(study_)})
            : finding::SidesIdentical{steps, report_.tensors};
  }

  void judge_ranks(const FullRun& run, const char* side) {
    if (!run.first_drift()) return;
    if (!report_.facts.differs) differ(finding::RanksPart{side, *run.first_drift()});
    report_.causes.push_back(causes::worded(
        causes::new_cause(CauseId::kReplicaDrift, "", side),
        fmt::format("the ranks of {} diverge from each other at step {}", side, *run.first_drift()),
        "'traindiff check' on that command names the rank and the tensor"));
  }

  void judge_lengths() {
    const finding::StepCounts steps{study_.a.steps(), study_.b.steps()};
    const bool is_cut_short = std::ssize(study_.measures.frames) <= study_.measures.steps;
    if (steps.a == steps.b || is_cut_short) return;
    if (has_loop_of_updates(study_.a) || has_loop_of_updates(study_.b)) {
      report_.causes.clear();
      doubt(finding::OtherStepCounts{steps}, finding::LoopOfUpdates());
    } else if (exit_status(decide(report_.facts)) == 0) {
      differ(finding::SharedStepsAgree{steps, study_.measures.steps, bound()});
      report_.next = finding::TryFewerSteps{study_.measures.steps};
    } else {
      report_.notes.add(finding::EachCallIsAStep{steps});
    }
  }

  void add_allowances() {
    std::vector<std::string> variances;
    std::vector<std::string> layers;
    for (const std::vector<Ruling>& frame : judgement_.frames) {
      for (size_t i = 0; i < frame.size(); ++i) {
        const Track& track = study_.tracks.all[i];
        if (frame[i].grade != Grade::kExcused) continue;
        if (track.variance) add_once(variances, track.name);
        if (is_of_layer(track.role)) add_once(layers, track.name);
      }
    }
    Findings& notes = report_.notes;
    notes.add_names<finding::AllowedVariance>(variances);
    if (!judgement_.flip_steps.empty())
      notes.add(finding::AllowedFlip{judgement_.flip_steps.front()});
    if (judgement_.small_gradients_step)
      notes.add(finding::AllowedSmallGradients{*judgement_.small_gradients_step});
    if (judgement_.bias > 1) notes.add(finding::AllowedBias{judgement_.bias});
    if (judgement_.magnification > 1)
      notes.add(finding::AllowedMagnification{judgement_.magnification});
    if (exit_status(report_.verdict) != 0) return;
    if (judgement_.first_update_tolerance > kCoarseUpdates)
      report_.warnings.add(finding::CoarseUpdates{judgement_.first_update_tolerance});
    if (!judgement_.gradient_factors.empty()) {
      const auto& [step, factor] = *judgement_.gradient_factors.begin();
      notes.add(finding::AllowedGradientFactor{factor, step});
    }
    if (!judgement_.loss_factors.empty()) {
      const auto& [step, factor] = *judgement_.loss_factors.begin();
      notes.add(finding::AllowedLoss{factor, step});
    }
    if (!judgement_.optimizer_factors.empty()) {
      const auto& [track, factor] = *judgement_.optimizer_factors.begin();
      notes.add(finding::AllowedUnits{factor, {Role::kOptimizer, study_.tracks.all[track].name}});
    }
    notes.add_names<finding::AllowedLayerEdges>(layers);
  }

  const Study& study_;
  const Judgement& judgement_;
  const Circumstances& circumstances_;
  BatchCheck batches_;
  Report report_;
};

}  // namespace

bool is_due_to_inputs(const Study& study, const Circumstances& circumstances) {
  const std::optional<Position>& first = study.judgement.first_outside;
  return first && (are_batches_to_blame(check_batches(study), circumstances, first->frame) ||
                   are_draws_to_blame(study, circumstances));
}

Report report_on(const Study& study, const Circumstances& circumstances) {
  return Conclusion(study, circumstances).make();
}

std::optional<Report> report_ranks_apart(const FullRun& a, const FullRun& b) {
  for (const auto& [run, other, side] : {std::tuple(&a, &b, "A"), std::tuple(&b, &a, "B")}) {
    for (const Declaration& tensor : run->tensors(0, Kind::kParameter)) {
      if (tensor.bystander || !run->differs_between_ranks(0, tensor.kind, tensor.name)) continue;
      Report report;
      const std::optional<Declaration> namesake = other->find(0, tensor.kind, tensor.name);
      if (!namesake || namesake->shape != tensor.shape) {
        make_inconclusive(report, finding::UnknownShards{tensor.name, side});
        return report;
      }
      const TensorType type{tensor.dtype, tensor.shape};
      report.first_divergence = {0, false, {.name = tensor.name, .a = type, .b = type}};
      conclude_different(report);
      report.headline = finding::RanksPart{side, 0};
      report.causes.push_back(causes::worded(
          causes::new_cause(CauseId::kReplicaDrift, tensor.name + " differs between them", side),
          fmt::format("the ranks of {} start from different weights", side),
          "use the same seed on every rank before creating the model, or broadcast rank 0's "
          "weights"));
      return report;
    }
  }
  return std::nullopt;
}

std::optional<Report> report_lone_tensors(const FullRun& a, const FullRun& b,
                                          const compare::TensorMap& map,
                                          const std::vector<ModelMap::Lone>& lone) {
  Report report{.tensors = map.links.size()};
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
  conclude_different(report);
  report.headline = finding::ModelsDiffer();
  std::vector<std::string> facts;
  if (!names[0].empty()) facts.push_back("only A has " + listed(names[0]));
  if (!names[1].empty()) facts.push_back("only B has " + listed(names[1]));
  report.causes.push_back(implementation_cause(
      "the parameter lists differ",
      joined(facts, "; ") +
          ". Among layers of the same shape, the last is assumed to be the missing one",
      "compare the numbers of layers, their sizes and their biases; or pair or leave out these "
      "tensors with --map FILE"));
  report.tables = {compare::map_table(map)};
  return report;
}

}  // namespace traindiff::commands::parity
