#include "commands/compare/faults/investigation.hpp"

#include <algorithm>

#include "commands/compare/signatures.hpp"
#include "commands/compare/tables.hpp"

namespace traindiff::commands::parity {
namespace {

bool is_compiled(const FullRun& run) { return run.recording().has<note::Compiled>(); }

// The row that stands for a stage after the layers.
std::optional<Role> role_of(Stage stage) {
  switch (stage) {
    case Stage::kLoss:
      return Role::kLoss;
    case Stage::kReduction:
    case Stage::kClipping:
    case Stage::kTying:
      return Role::kGradient;
    case Stage::kSchedule:
    case Stage::kOptimizer:
      return Role::kUpdate;
    case Stage::kBuffer:
      return Role::kBuffer;
    case Stage::kLogged:
      return Role::kLogged;
    default:
      return std::nullopt;
  }
}

Points marks_of(const Fault& fault, const Study& study) {
  if (const std::optional<Role> role = role_of(fault.part().stage)) return {{*role, ""}};
  Points marks = fault.marks;
  for (const Track& track : study.tracks.all) {
    const std::string& name = fault.part().names.empty() ? track.name : fault.part().names.front();
    if (fault.marks.empty() && track.role == Role::kLayerOutput &&
        (name == track.name || compare::parent_of(name) == track.name))
      marks.emplace(track.role, track.point());
  }
  return marks.empty() ? Points{{Role::kGradient, ""}} : marks;
}

}  // namespace

void Investigation::look_closer() {
  const int64_t step = study_->judgement.first_outside->frame;
  if (step > std::min(last_traced_step(study_->a), last_traced_step(study_->b)))
    launcher_.trace(step, step);
  const Launch launch{.purpose = "recording its layers",
                      .steps = std::max(step, std::min<int64_t>(study_->measures.steps, 3))};
  for (const Side side : {Side::kA, Side::kB}) launcher_.standing(side).requests.add(uncompiled());
  closer_.a = launcher_.run(Side::kA, launch);
  closer_.b = launcher_.run(Side::kB, launch);
  Study& study =
      closer_.study.emplace(*closer_.a, *closer_.b, study_->map, study_->tolerance, launch.steps);
  closer_.noise.emplace(launcher_, *closer_.b).measure(study);
  study_ = &study;
  noise_ = &*closer_.noise;
}

void Investigation::run() {
  const SideLauncher::Conditions usual = launcher_.conditions();
  const Position first = *study_->judgement.first_outside;
  prover_.report_to(launcher_.progress());
  launcher_.progress().estimate("locating the fault", 2, experiment::kUsualProofRuns);
  launcher_.progress().know("A and B differ by more than rounding from step " +
                            std::to_string(first.frame));
  if (is_compiled(study_->b))
    blame_compiler(laboratory_.emplace(launcher_, *noise_, *study_, prover_), compiler_);
  if (compiler_) return;
  const bool is_only_a_compiled = is_compiled(study_->a) && !is_compiled(study_->b);
  const bool lacks_layers =
      study_->track(first).role <= Role::kGradient && first.frame > last_traced_step(study_->b);
  try {
    if (is_compiled(study_->a) || is_compiled(study_->b) || lacks_layers) look_closer();
  } catch (const SideFailed&) {
    return launcher_.restore(usual);
  }
  if (study_->judgement.first_outside) {
    transplants_.emplace(laboratory_.emplace(launcher_, *noise_, *study_, prover_), lone_).run();
  } else if (is_only_a_compiled && study_->is_close()) {
    compiler_ = implementation_cause("torch.compile changes the results of A",
                                     "without torch.compile, A is close to B",
                                     "swap the two commands to find the compiler stage and the op");
  }
  launcher_.restore(usual);
}

bool Investigation::has_explained() const {
  const std::vector<Fault> found = faults();
  return compiler_ || (!found.empty() && found.front().cause.proved);
}

bool Investigation::is_about_precision() const {
  const std::vector<Fault> found = faults();
  return found.size() == 1 && found.front().is_about_precision;
}

void Investigation::add_to(Report& report) const {
  std::vector<Cause> causes;
  Points marks;
  if (compiler_) causes.push_back(*compiler_);
  for (const Fault& fault : faults()) {
    causes.push_back(fault.cause);
    marks.merge(marks_of(fault, *study_));
  }
  if (laboratory_) report.experiments = laboratory_->experiments();
  if (causes.empty()) return;
  std::erase_if(report.causes, [&](const Cause& cause) {
    return cause.id == CauseId::kImplementation || (cause.subject == "B" && has_explained());
  });
  report.causes.insert(report.causes.begin(), causes.begin(), causes.end());
  report.parts = part_rows(*study_, marks);
}

}  // namespace traindiff::commands::parity
