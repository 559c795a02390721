#include "causes/lost_state.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "causes/definition.hpp"
#include "causes/locators/place.hpp"
#include "causes/replica_drift.hpp"
#include "compare/runs/resume_point.hpp"
#include "launch/settings/frameworks.hpp"

namespace traindiff::causes {
namespace {

std::string_view last_word(std::string_view name) {
  return name.substr(name.find_last_of(".:") + 1);
}

// An optimizer's setting, or an argument of a JAX step.
bool is_learning_rate(const Declaration& tensor) {
  const std::string_view word = last_word(tensor.name);
  return !is_training_state(tensor.kind) &&
         (word == "lr" || word.starts_with("lr ") || word == "learning_rate");
}

// Unlike other state, a counter does not follow the gradients.
bool is_counter(const Declaration& tensor) {
  const std::string_view word = last_word(tensor.name);
  return tensor.shape.empty() && (word == "step" || word == "count" || word == "iteration" ||
                                  word == "num_batches_tracked");
}

// Null for a generator of the script's own.
const launch::Framework* owner_of(const std::string& generator) {
  const launch::Framework* framework = launch::find_framework(generator);
  return framework != nullptr && framework->has_generator() ? framework : nullptr;
}

std::string generator_words(const std::string& name) {
  const launch::Framework* owner = owner_of(name);
  return owner != nullptr ? owner->title + "'s global generator" : "`" + name + "`";
}

std::string generator_fix(const std::string& name) {
  const launch::Framework* owner = owner_of(name);
  return owner != nullptr
             ? owner->restore_fix
             : fmt::format("save the state of {} in the checkpoint, and restore it", name);
}

// The line that wrote the file that the resumed process read.
Site saving_line(const Recording& resumed) {
  std::set<std::string> paths;
  for (const auto& read : resumed.notes<note::Read>()) paths.insert(read.path);
  for (const auto& write : resumed.notes<note::Write>()) {
    if (paths.contains(write.path) && write.at) return write.at;
  }
  return {};
}

Cause losing(const std::string& what, int64_t resumed_after, const std::string& evidence,
             const std::string& fix) {
  return worded(new_cause(CauseId::kLostState, evidence, what),
                fmt::format("resuming after step {} loses {}", resumed_after, what), fix);
}

constexpr const char* kWeights = "model weights";
constexpr const char* kBuffers = "buffers";
constexpr const char* kOptimizerState = "the optimizer's state";
constexpr const char* kLearningRate = "the learning rate";
constexpr const char* kGeneratorState = "the state of a random generator: ";

// What is lost, and the fix.
std::pair<std::string, std::string> words_for(const note::Carriable& piece) {
  using Kind = note::Carriable::Kind;
  const std::string owner = piece.name.substr(0, piece.name.rfind('.'));
  const auto by_state_dict = [](const std::string& name) {
    return fmt::format("save {0}.state_dict(), and restore it last with {0}.load_state_dict(...)",
                       name);
  };
  const std::string by_value = fmt::format("save {} in the checkpoint, and restore it", piece.name);
  switch (piece.kind) {
    case Kind::kGradients:
      return {"the accumulated gradients",
              "save only right after an update; or save each parameter's .grad, and restore it"};
    case Kind::kBatch:
      if (!piece.at) return {"the values of `" + piece.name + "`", by_value};
      return {fmt::format("`{}`, the prefetched batch", piece.name), by_value};
    case Kind::kScaler:
      return {"the state of the gradient scaler", by_state_dict(piece.name)};
    case Kind::kGenerator:
      return {kGeneratorState + generator_words(piece.name), generator_fix(piece.name)};
    case Kind::kWorker:
      return {fmt::format("each persistent DataLoader worker's copy of the {}", piece.name),
              "DataLoader(..., persistent_workers=False)  # persistent workers never see later "
              "changes to the dataset"};
    case Kind::kModel:
      return {kWeights, by_state_dict(piece.name)};
    case Kind::kOptimizer:
      return {kOptimizerState, by_state_dict(owner)};
    case Kind::kSchedule:
      return {kLearningRate, by_state_dict(owner)};
    case Kind::kState:
      return {"the state of `" + piece.name + "`", by_state_dict(piece.name)};
    default:
      return {"the value of `" + piece.name + "`", by_value};
  }
}

class LostState {
 public:
  LostState(const compare::RecordingComparison& comparison, const Recording& resumed,
            compare::ResumePoint point, int rank)
      : divergence_(comparison.divergence),
        resumed_(resumed),
        point_(std::move(point)),
        rank_(rank),
        step_(*comparison.report.first_divergence->step),
        batch_(find(divergence_.evidence, [](const Declaration& tensor) {
          return tensor.kind == Kind::kBatch && !is_learning_rate(tensor);
        })) {}

  std::vector<Cause> causes() && {
    check_model();
    check_optimizer();
    check_learning_rate();
    check_generators_and_data();
    if (found_.empty()) check_unseen_state();
    if (const auto& steps = divergence_.lengths) {
      add(steps->first_unshared(), "its step count",
          fmt::format("the runs take {} vs {}", counted(steps->a, "step"), steps->b),
          "save the step or epoch, and continue from the next one");
    }
    std::vector<Cause> causes;
    for (auto& [step, cause] : found_) causes.push_back(std::move(cause));
    return causes;
  }

 private:
  // The earliest of this rank after the resume.
  template <typename Test>
  const compare::Mismatch* find(const std::vector<compare::Mismatch>& mismatches,
                                const Test& test) const {
    const auto found =
        std::find_if(mismatches.begin(), mismatches.end(), [&](const compare::Mismatch& each) {
          return each.either().place.rank == rank_ && each.first_step > point_.step &&
                 test(each.either().tensor);
        });
    return found == mismatches.end() ? nullptr : &*found;
  }

  const compare::Mismatch* differing_at_first(Kind kind) const {
    const compare::Mismatch* found =
        find(divergence_.first, [&](auto& tensor) { return tensor.kind == kind; });
    return found != nullptr && found->first_step == step_ ? found : nullptr;
  }

  bool computes_alike() const {
    return differing_at_first(Kind::kLoss) == nullptr &&
           differing_at_first(Kind::kGradient) == nullptr &&
           differing_at_first(Kind::kActivation) == nullptr;
  }

  std::string setting_words(const compare::Mismatch& setting) const {
    return fmt::format(
        "at step {}, {} in the uninterrupted run", *setting.first_step,
        setting_phrase(point_.is_in_b ? compare::Mismatch{setting.b, setting.a} : setting));
  }

  void add(int64_t step, const std::string& what, const std::string& evidence,
           const std::string& fix, const std::optional<Site>& line = {}) {
    Cause cause = losing(what, point_.step, evidence, fix);
    place_at(cause, line ? *line : saving_line(resumed_), resumed_);
    found_.emplace(step, std::move(cause));
  }

  // Those that the new process began with other bits than the old one left, to lasting effect.
  std::vector<std::string> not_restored(Kind kind) const {
    std::set<std::string> differing;
    for (const compare::Mismatch& mismatch : divergence_.first)
      differing.insert(mismatch.either().tensor.key());
    std::vector<std::string> names;
    for (const auto& [key, restored] : point_.restored) {
      bool was_seen = false;
      bool is_restored = false;
      for (const compare::ResumePoint::State* before : {&point_.straight, &point_.stopped}) {
        const auto found = before->find(key);
        was_seen |= found != before->end();
        is_restored |= found != before->end() && found->second.digest == restored.digest;
      }
      if (restored.tensor.kind == kind && was_seen && !is_restored && differing.contains(key))
        names.push_back(restored.tensor.name);
    }
    return names;
  }

  void check_model() {
    const auto blame = [&](const std::string& what, const std::string& evidence) {
      add(point_.step, what, evidence,
          "save the state_dict() of every module, in its own dtype, and load it");
    };
    if (const auto names = not_restored(Kind::kParameter); !names.empty())
      blame(kWeights, "the resumed process starts with different values in " + listed(names));
    const compare::Mismatch* counter = find(divergence_.first, [](const Declaration& tensor) {
      return tensor.kind == Kind::kBuffer && is_counter(tensor);
    });
    const compare::Mismatch* buffer =
        computes_alike() ? differing_at_first(Kind::kBuffer) : nullptr;
    if (const auto names = not_restored(Kind::kBuffer); !names.empty()) {
      blame(kBuffers, "the resumed process starts with different values in " + listed(names));
    } else if (buffer != nullptr && differing_at_first(Kind::kParameter) == nullptr) {
      blame(kBuffers,
            fmt::format("step {} has an equal loss and equal parameters, but a different {}", step_,
                        buffer->either().tensor.name));
    } else if (counter != nullptr) {
      blame(kBuffers, counter->either().tensor.name + " does not continue from its earlier value");
    }
  }

  void check_optimizer() {
    const auto blame = [&](int64_t step, const std::string& evidence) {
      add(step, kOptimizerState, evidence,
          "save it in full, and restore it: optimizer.load_state_dict(saved), or Optax's "
          "opt_state");
    };
    const compare::Mismatch* size =
        find(divergence_.evidence, [](auto& tensor) { return tensor.name == kStateSize; });
    const compare::Mismatch* counter = find(divergence_.first, [](const Declaration& tensor) {
      return tensor.kind == Kind::kOptimizer && is_counter(tensor);
    });
    const compare::Mismatch* moment =
        computes_alike() ? differing_at_first(Kind::kOptimizer) : nullptr;
    if (const auto names = not_restored(Kind::kOptimizer); !names.empty()) {
      blame(point_.step, "the resumed process starts with different values in " + listed(names));
    } else if (size != nullptr && size->first_step <= std::max(step_, point_.step + 2)) {
      blame(*size->first_step, setting_words(*size));
    } else if (counter != nullptr && counter->first_step == step_) {
      blame(step_, counter->either().tensor.name + " does not continue from its earlier value");
    } else if (moment != nullptr && found_.empty() && batch_at_first() == nullptr &&
               other_setting() == nullptr) {
      blame(step_, fmt::format("step {} has an equal loss, but ends with a different {}", step_,
                               moment->either().tensor.name));
    }
  }

  const compare::Mismatch* other_setting() const {
    return find(divergence_.evidence, [](const Declaration& tensor) {
      return tensor.is_setting() && !is_learning_rate(tensor) && tensor.name != kStateSize;
    });
  }

  const compare::Mismatch* batch_at_first() const {
    return batch_ != nullptr && batch_->first_step <= step_ ? batch_ : nullptr;
  }

  void check_learning_rate() {
    const std::string fix =
        "save scheduler.state_dict() or the step that the schedule reads, and restore it after "
        "creating the scheduler";
    if (const compare::Mismatch* rate = find(divergence_.evidence, is_learning_rate)) {
      // A schedule that follows the loss departs because the loss did.
      add(*rate->first_step, kLearningRate,
          (rate->either().tensor.is_setting()
               ? setting_words(*rate)
               : fmt::format("step {} uses a different {}", *rate->first_step,
                             rate->either().tensor.name)) +
              (rate->first_step > step_ ? ", unless its schedule depends only on the loss" : ""),
          fix);
    } else if (const compare::Mismatch* setting = other_setting()) {
      add(*setting->first_step, "an optimizer setting", setting_words(*setting), fix);
    }
  }

  std::optional<Site> restoring_line(const std::string& generator) const {
    for (const auto& restore : resumed_.notes<note::Restores>()) {
      if (restore.generator == generator) return restore.at;
    }
    return std::nullopt;
  }

  std::string batch_words() const {
    std::string text = fmt::format("the batch of step {} differs", *batch_->first_step);
    const std::optional<compare::Sighting>& resumed = point_.is_in_b ? batch_->b : batch_->a;
    const auto same = resumed ? point_.batches.find(resumed->entry.digest) : point_.batches.end();
    if (same != point_.batches.end())
      text +=
          fmt::format(": it is the batch that the uninterrupted run had at step {}", same->second);
    return text;
  }

  // A generator that differs is innocent until the straight run draws from it.
  void check_generators_and_data() {
    bool batch_is_explained = false;
    std::vector<std::string> others;
    for (const compare::Mismatch& mismatch : divergence_.evidence) {
      const Declaration& tensor = mismatch.either().tensor;
      if (tensor.kind != Kind::kGenerator || tensor.is_setting() ||
          mismatch.either().place.rank != rank_) {
        continue;
      }
      const auto draw = point_.next_draws.find(tensor.name);
      const auto is_used_by = [&](int64_t step) {
        return draw != point_.next_draws.end() &&
               std::max(draw->second, *mismatch.first_step) <= step;
      };
      const std::optional<Site> restore = restoring_line(tensor.name);
      const bool may_drive_batch = batch_ != nullptr && is_used_by(*batch_->first_step);
      const bool may_drive_step = is_used_by(step_) && (!computes_alike() || found_.empty());
      // A new pass over the data draws from a generator that was well restored.
      if (!(may_drive_batch || may_drive_step) || (restore && batch_at_first() != nullptr)) {
        if (draw != point_.next_draws.end()) others.push_back(generator_words(tensor.name));
        continue;
      }
      std::string evidence =
          fmt::format("training draws from this generator, and by step {} its state differs",
                      *mismatch.first_step);
      if (restore) evidence += ", though this line restores it: something draws from it afterwards";
      if (may_drive_batch) evidence += "; " + batch_words();
      add(std::max(draw->second, *mismatch.first_step),
          kGeneratorState + generator_words(tensor.name), evidence, generator_fix(tensor.name),
          restore);
      batch_is_explained |= may_drive_batch;
    }
    if (batch_ == nullptr || batch_is_explained) return;
    // An input that the model itself made, as in a GAN or a simulator, follows the weights.
    if (!found_.empty() && batch_->either().tensor.name != "loader" && batch_->first_step > step_)
      return;
    add(*batch_->first_step, "its position in the data",
        batch_words() + (others.empty()
                             ? ""
                             : "; if " + listed(others) +
                                   " shuffles the data, it "
                                   "must be restored as it was at the start of the epoch"),
        "save the epoch and the number of batches used, and skip those when resuming");
  }

  void check_unseen_state() {
    if (divergence_.first.empty()) return;
    const compare::Sighting& first = divergence_.first.front().either();
    if (first.moment.phase == Phase::kFinal) {
      add(step_, "state that is used only after the last update",
          first.tensor.name + " differs only at exit",
          "save what the script keeps beside the model, such as averaged or best weights");
    } else if (computes_alike() && !first.tensor.bystander) {
      add(step_, "the learning rate, or other state that only the update uses",
          fmt::format(
              "step {} starts from equal weights and has an equal loss, but updates {} differently",
              step_, first.tensor.name),
          "save the step that the schedule reads, and any momentum that the script keeps itself");
    } else {
      add(step_, "state kept outside the model and the optimizer",
          fmt::format("step {} starts from equal weights and equal recorded inputs, but {} differs",
                      step_, first.tensor.name),
          "look for a counter, a loss scale, a hidden state, summed gradients or train() mode");
    }
  }

  const compare::RecordingDivergence& divergence_;
  const Recording& resumed_;
  compare::ResumePoint point_;
  int rank_;
  int64_t step_;  // the first that differs
  const compare::Mismatch* batch_;
  std::multimap<int64_t, Cause> found_;  // by the step at which each shows
};

}  // namespace

std::vector<Cause> lost_state_causes(const compare::RecordingComparison& comparison,
                                     const Recording& a, const Recording& b) {
  const std::optional<Divergence>& first = comparison.report.first_divergence;
  if (!first || !first->step || !comparison.divergence.differs()) return {};
  const int rank = first->tensor.rank;
  // Replicas can drift from the restored state on, which belongs to the step before the resume.
  const int64_t step = *first->step + (comparison.drift_leads ? 1 : 0);
  std::optional<compare::ResumePoint> point = compare::find_resume_point(a, b, rank, step);
  if (!point) return {};
  const Recording& resumed = point->is_in_b ? b : a;
  return LostState(comparison, resumed, std::move(*point), rank).causes();
}

Cause cause_of_losing(const note::Carriable& piece, int64_t resumed_after,
                      const std::vector<Cause>& guesses, const Recording& resumed) {
  const auto [what, fix] = words_for(piece);
  for (const Cause& guess : guesses) {
    if (guess.id == CauseId::kLostState &&
        (guess.subject == what || (guess.subject == kBuffers && what == kWeights)))
      return guess;
  }
  const std::string seen = piece.at ? piece.at.text() + " sets it for the next step" : "";
  return placed(losing(what, resumed_after, seen, fix), saving_line(resumed), resumed);
}

Definition define_lost_state() {
  return {.summary = "the resumed run has lost state",
          .fix = "save it in the checkpoint, and restore it"};
}

}  // namespace traindiff::causes
