#include "causes/lost_state.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "causes/causes.hpp"
#include "causes/drift_cause.hpp"
#include "compare/runs/resume_point.hpp"

namespace traindiff {
namespace {

// The agent's count of the parameters that had optimizer state as the step began.
constexpr std::string_view kStateSize = "optimizer:state size";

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

bool is_global(const std::string& generator) {
  return generator == "torch" || generator == "numpy" || generator == "python" ||
         generator == "tensorflow";
}

std::string generator_words(const std::string& name) {
  return is_global(name) ? generator_phrase(name) : "`" + name + "`";
}

std::string generator_fix(const std::string& name) {
  if (name == "tensorflow")
    return "draw from a tf.random.Generator and put it in the checkpoint, or reseed at each step";
  const char* calls = name == "torch"    ? "torch.get_rng_state() and torch.set_rng_state(...)"
                      : name == "numpy"  ? "np.random.get_state() and np.random.set_state(...)"
                      : name == "python" ? "random.getstate() and random.setstate(...)"
                                         : nullptr;
  return calls != nullptr
             ? fmt::format("{}  # save it, and restore it last of all", calls)
             : fmt::format("save the state of {} in the checkpoint, and restore it", name);
}

class LostState {
 public:
  LostState(const RecordingComparison& comparison, const Recording& resumed, ResumePoint point,
            int rank)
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
    if (!divergence_.extent.empty()) {
      add(*divergence_.first_unshared_step, "its count of steps",
          "the runs take " + divergence_.extent, "save the step or epoch, and go on from the next");
    }
    std::vector<Cause> causes;
    for (auto& [step, cause] : found_) causes.push_back(std::move(cause));
    return causes;
  }

 private:
  // The earliest of this rank after the resume.
  template <typename Test>
  const Mismatch* find(const std::vector<Mismatch>& mismatches, const Test& test) const {
    const auto found =
        std::find_if(mismatches.begin(), mismatches.end(), [&](const Mismatch& each) {
          return each.either().place.rank == rank_ && each.first_step > point_.step &&
                 test(each.either().tensor);
        });
    return found == mismatches.end() ? nullptr : &*found;
  }

  const Mismatch* differing_at_first(Kind kind) const {
    const Mismatch* found =
        find(divergence_.first, [&](auto& tensor) { return tensor.kind == kind; });
    return found != nullptr && found->first_step == step_ ? found : nullptr;
  }

  bool computes_alike() const {
    return differing_at_first(Kind::kLoss) == nullptr &&
           differing_at_first(Kind::kGradient) == nullptr &&
           differing_at_first(Kind::kActivation) == nullptr;
  }

  std::string setting_words(const Mismatch& setting) const {
    return fmt::format("at step {}, {} in the straight run", *setting.first_step,
                       setting_phrase(point_.is_in_b ? Mismatch{setting.b, setting.a} : setting));
  }

  // The line that wrote the file that the resumed process read.
  const Note* saving_line() const {
    std::set<std::string> read;
    for (const Note* note : resumed_.notes("read")) read.insert((*note)["path"]);
    for (const Note* note : resumed_.notes("write")) {
      if (read.contains((*note)["path"]) && !note->site().empty()) return note;
    }
    return nullptr;
  }

  void add(int64_t step, const std::string& what, const std::string& evidence,
           const std::string& fix, const Note* line = nullptr) {
    Cause cause = make_cause("lost-state", evidence);
    cause.summary = fmt::format("the resume after step {} loses {}", point_.step, what);
    cause.fix = fix;
    if (line == nullptr) line = saving_line();
    if (line != nullptr) place_at(cause, *line, resumed_);
    found_.emplace(step, std::move(cause));
  }

  // Those that the new process began with other bits than the old one left, to lasting effect.
  std::vector<std::string> not_restored(Kind kind) const {
    std::set<std::string> differing;
    for (const Mismatch& mismatch : divergence_.first)
      differing.insert(mismatch.either().tensor.key());
    std::vector<std::string> names;
    for (const auto& [key, restored] : point_.restored) {
      bool was_seen = false;
      bool is_restored = false;
      for (const ResumePoint::State* before : {&point_.straight, &point_.stopped}) {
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
      blame("model weights", "the new process starts with other values in " + listed(names));
    const Mismatch* counter = find(divergence_.first, [](const Declaration& tensor) {
      return tensor.kind == Kind::kBuffer && is_counter(tensor);
    });
    const Mismatch* buffer = computes_alike() ? differing_at_first(Kind::kBuffer) : nullptr;
    if (const auto names = not_restored(Kind::kBuffer); !names.empty()) {
      blame("buffers", "the new process starts with other values in " + listed(names));
    } else if (buffer != nullptr && differing_at_first(Kind::kParameter) == nullptr) {
      blame("buffers", fmt::format("step {} has an equal loss and equal parameters, and another {}",
                                   step_, buffer->either().tensor.name));
    } else if (counter != nullptr) {
      blame("buffers", counter->either().tensor.name + " does not go on from where it was");
    }
  }

  void check_optimizer() {
    const auto blame = [&](int64_t step, const std::string& evidence) {
      add(step, "the optimizer's state", evidence,
          "save it in full, and restore it: optimizer.load_state_dict(saved), or Optax's "
          "opt_state");
    };
    const Mismatch* size =
        find(divergence_.evidence, [](auto& tensor) { return tensor.name == kStateSize; });
    const Mismatch* counter = find(divergence_.first, [](const Declaration& tensor) {
      return tensor.kind == Kind::kOptimizer && is_counter(tensor);
    });
    const Mismatch* moment = computes_alike() ? differing_at_first(Kind::kOptimizer) : nullptr;
    if (const auto names = not_restored(Kind::kOptimizer); !names.empty()) {
      blame(point_.step, "the new process starts with other values in " + listed(names));
    } else if (size != nullptr && size->first_step <= std::max(step_, point_.step + 2)) {
      blame(*size->first_step, setting_words(*size));
    } else if (counter != nullptr && counter->first_step == step_) {
      blame(step_, counter->either().tensor.name + " does not go on from where it was");
    } else if (moment != nullptr && found_.empty() && batch_at_first() == nullptr &&
               other_setting() == nullptr) {
      blame(step_, fmt::format("step {} has an equal loss and leaves another {}", step_,
                               moment->either().tensor.name));
    }
  }

  const Mismatch* other_setting() const {
    return find(divergence_.evidence, [](const Declaration& tensor) {
      return tensor.is_setting() && !is_learning_rate(tensor) && tensor.name != kStateSize;
    });
  }

  const Mismatch* batch_at_first() const {
    return batch_ != nullptr && batch_->first_step <= step_ ? batch_ : nullptr;
  }

  void check_learning_rate() {
    const std::string fix =
        "save scheduler.state_dict() or the step that the schedule reads, and "
        "restore it after making the scheduler";
    if (const Mismatch* rate = find(divergence_.evidence, is_learning_rate)) {
      // A schedule that follows the loss departs because the loss did.
      add(*rate->first_step, "the learning rate",
          (rate->either().tensor.is_setting()
               ? setting_words(*rate)
               : fmt::format("step {} is given another {}", *rate->first_step,
                             rate->either().tensor.name)) +
              (rate->first_step > step_ ? ", unless its schedule only follows the loss" : ""),
          fix);
    } else if (const Mismatch* setting = other_setting()) {
      add(*setting->first_step, "a setting of the optimizer", setting_words(*setting), fix);
    }
  }

  const Note* restoring_line(const std::string& generator) const {
    for (const Note* note : resumed_.notes("restores")) {
      if ((*note)["generator"] == generator) return note;
    }
    return nullptr;
  }

  std::string batch_words() const {
    std::string text = fmt::format("the batch of step {} differs", *batch_->first_step);
    const std::optional<Sighting>& resumed = point_.is_in_b ? batch_->b : batch_->a;
    const auto same = resumed ? point_.batches.find(resumed->entry.digest) : point_.batches.end();
    if (same != point_.batches.end())
      text += fmt::format(": it is the straight run's batch of step {}", same->second);
    return text;
  }

  // A generator that differs is innocent until the straight run draws from it.
  void check_generators_and_data() {
    bool batch_is_explained = false;
    std::vector<std::string> others;
    for (const Mismatch& mismatch : divergence_.evidence) {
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
      const Note* restore = restoring_line(tensor.name);
      const bool may_drive_batch = batch_ != nullptr && is_used_by(*batch_->first_step);
      const bool may_drive_step = is_used_by(step_) && (!computes_alike() || found_.empty());
      // A new pass over the data draws from a generator that was well restored.
      if (!(may_drive_batch || may_drive_step) ||
          (restore != nullptr && batch_at_first() != nullptr)) {
        if (draw != point_.next_draws.end()) others.push_back(generator_words(tensor.name));
        continue;
      }
      std::string evidence = fmt::format(
          "training draws from it, and by step {} it is in another state", *mismatch.first_step);
      if (restore != nullptr)
        evidence += ", though this line restores it: something draws from it afterwards";
      if (may_drive_batch) evidence += "; " + batch_words();
      add(std::max(draw->second, *mismatch.first_step),
          "the state of a random generator: " + generator_words(tensor.name), evidence,
          generator_fix(tensor.name), restore);
      batch_is_explained |= may_drive_batch;
    }
    if (batch_ == nullptr || batch_is_explained) return;
    // An input that the model itself made, as in a GAN or a simulator, follows the weights.
    if (!found_.empty() && batch_->either().tensor.name != "loader" && batch_->first_step > step_)
      return;
    add(*batch_->first_step, "its data position",
        batch_words() + (others.empty()
                             ? ""
                             : "; if " + listed(others) +
                                   " shuffles the data, it "
                                   "must be restored as it was at the start of the epoch"),
        "save the epoch and the number of batches taken, and skip those when resuming");
  }

  void check_unseen_state() {
    if (divergence_.first.empty()) return;
    const Sighting& first = divergence_.first.front().either();
    if (first.moment.phase == Phase::kFinal) {
      add(step_, "state that is used only after the last update",
          first.tensor.name + " differs only at exit",
          "save what the script keeps beside the model, such as averaged or best weights");
    } else if (computes_alike() && !first.tensor.bystander) {
      add(step_, "the learning rate, or other state that only the update uses",
          fmt::format(
              "step {} starts from equal weights, has an equal loss, and changes {} in another way",
              step_, first.tensor.name),
          "save the step that the schedule reads, and any momentum that the script keeps itself");
    } else {
      add(step_, "state that lives outside the model and the optimizer",
          fmt::format("step {} starts from equal weights, no recorded input differs, and {} does",
                      step_, first.tensor.name),
          "look for a counter, a loss scale, a hidden state, summed gradients or train() mode");
    }
  }

  const RecordingDivergence& divergence_;
  const Recording& resumed_;
  ResumePoint point_;
  int rank_;
  int64_t step_;  // the first that differs
  const Mismatch* batch_;
  std::multimap<int64_t, Cause> found_;  // by the step at which each shows
};

}  // namespace

std::vector<Cause> lost_state_causes(const RecordingComparison& comparison, const Recording& a,
                                     const Recording& b) {
  const std::optional<Divergence>& first = comparison.report.first_divergence;
  if (!first || !first->step || !comparison.divergence.differs()) return {};
  const int rank = first->tensor.rank;
  // Replicas can drift from the restored state on, which belongs to the step before the resume.
  const int64_t step = *first->step + (comparison.drift_leads ? 1 : 0);
  std::optional<ResumePoint> point = find_resume_point(a, b, rank, step);
  if (!point) return {};
  const Recording& resumed = point->is_in_b ? b : a;
  return LostState(comparison, resumed, std::move(*point), rank).causes();
}

}  // namespace traindiff
