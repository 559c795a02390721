#include "commands/compare/faults/transplants.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "commands/compare/allowances/scaled_loss.hpp"
#include "commands/compare/faults/factors.hpp"
#include "commands/compare/faults/gradients.hpp"
#include "commands/compare/faults/places.hpp"
#include "commands/compare/starts.hpp"

namespace traindiff::commands::parity {
namespace {

constexpr int kMostProbes = 10;
constexpr int kMostRefinements = 3;
constexpr size_t kMostFaults = 4;
constexpr int64_t kStepsToGoOn = 5;
constexpr double kFaint = 8 * kNoiseMargin;

Points points_of(const std::vector<Fault>& faults) {
  Points points;
  for (const Fault& fault : faults) {
    points.insert(fault.points.begin(), fault.points.end());
    points.insert(fault.widened.begin(), fault.widened.end());
  }
  return points;
}

bool is_in_passes(const Fault& fault) {
  return fault.part().stage <= Stage::kReduction || fault.part().stage == Stage::kTying;
}

bool sets_units(const Fault& fault) {
  return fault.includes_loss || fault.part().stage == Stage::kReduction;
}

bool share_a_line(const Fault& x, const Fault& y) {
  return std::any_of(x.lines.begin(), x.lines.end(),
                     [&](const std::string& line) { return y.lines.contains(line); });
}

void blame_lone_tensors(Fault& fault, const std::vector<std::string>& lone) {
  fault.cause.summary =
      fmt::format("only one side has {}, and {}", listed(lone, 2), fault.cause.summary);
  fault.cause.evidence.clear();
  fault.cause.fix = "compare the numbers of layers, their sizes and their biases";
  fault.part().names.insert(fault.part().names.begin(), lone.begin(), lone.end());
  fault.is_one_line = false;
}

// A rank's mean over its own examples is that many times its share of the whole.
Units usual_units(const Scene& scene) {
  const auto scale = scene.study.judgement.loss_factors.find(scene.step);
  const bool may_scale_back = !scene.study.b.is_pytorch() || !own_edits(scene).empty();
  const double raw = loss_scale(scene) != 1 ? loss_scale(scene)
                     : may_scale_back && scale != scene.study.judgement.loss_factors.end()
                         ? scale->second
                         : 1;
  const double members = static_cast<double>(spread_of(scene.study.b, scene.step).members) /
                         static_cast<double>(spread_of(scene.study.a, scene.step).members);
  // JAX may take the mean over the devices within the loss.
  const Regions regions(scene);
  const bool is_global =
      !scene.study.b.is_pytorch() && !regions.anchors().empty() &&
      std::abs(regions.gradient(regions.anchors().back()).factor / raw - 1) < 0.25;
  return {is_global ? raw : raw * members, raw};
}

}  // namespace

Scope Transplants::scope_of(const Faults& faults, int64_t last_step) const {
  Scope scope{last_step};
  for (const Fault& fault : faults) {
    if (fault.includes_loss) scope.left_out.push_back(Role::kLoss);
    scope.looks_for_flips &= !is_in_passes(fault);  // Its part is widened to take one in.
    scope.logs_later |= fault.part().stage == Stage::kLogged;
    // JAX's state can be replaced only when the next step begins, after any evaluation.
    const bool replaces_state =
        std::any_of(fault.points.begin(), fault.points.end(), [](const Point& point) {
          return point.first == Role::kWeights || point.first == Role::kBuffer;
        });
    // An evaluation runs the faulty code too, and gets no transplant.
    if (is_in_passes(fault) || (replaces_state && !study_.b.is_pytorch()))
      scope.left_out.push_back(Role::kLogged);
  }
  return scope;
}

// The last step in which all that must be replaced is known of A.
int64_t Transplants::horizon() const {
  const int64_t last_fault = faults_.back().part().step;
  int64_t last = std::min(study_.measures.steps, last_fault + kStepsToGoOn);
  if (std::any_of(faults_.begin(), faults_.end(), is_in_passes))
    last = std::min({last, last_traced_step(study_.a), last_traced_step(study_.b)});
  // Without a module, an update by hand is noticed only once the next forward pass has run.
  const Recording& b = study_.b.recording();
  if (study_.b.is_pytorch() && !b.has<note::Group>() && !b.has<note::Module>()) last = last_fault;
  return std::max(last, last_fault);
}

int64_t Transplants::close_through() const {
  if (!probe_) return 0;
  const Judgement& judgement = probe_->study.judgement;
  if (judgement.first_outside) return judgement.first_outside->frame - 1;
  return judgement.swamped_from.value_or(std::ssize(judgement.frames)) - 1;
}

Variation Transplants::with(const Faults& faults, int64_t last_step, const std::string& file) {
  if (faults.empty()) return {.purpose = "unchanged"};
  std::vector<std::string> parts;
  for (const Fault& fault : faults) {
    const std::vector<std::string>& names = fault.part().names;
    parts.push_back(
        fmt::format("{} ({})", names.empty() ? "" : names.front(), spelling(fault.part().stage)));
  }
  Variation variation{"with A's values at " + joined(parts, ", "),
                      laboratory_.launcher().scratch() / file};
  write_grafts(variation.grafts, study_, points_of(faults), units_, last_step);
  if (std::any_of(faults.begin(), faults.end(),
                  [](const Fault& each) { return each.part().stage == Stage::kTying; })) {
    variation.start = laboratory_.launcher().scratch() / "tied.values";
    write_copied_start(variation.start, study_.a, study_.b, study_.map);
  }
  return variation;
}

void Transplants::probe() {
  probe_.reset();
  probe_ = laboratory_.run(with(faults_, horizon(), "mended.values"), scope_of(faults_, horizon()));
}

// The gradients that are put in must be in B's units, which only a run with a sound forward pass
// shows.
bool Transplants::refine_units(const Scene& scene) {
  const Role role = scene.track(scene.symptom.track).role;
  if (role < Role::kGradient || refinements_ == kMostRefinements ||
      scene.step > faults_.front().part().step || !is_in_passes(faults_.front()))
    return false;
  const Regions regions(scene);
  const Gradients gradients(scene, regions);
  Units better = units_;
  const auto factor = scene.study.judgement.gradient_factors.find(scene.step);
  if (std::none_of(faults_.begin(), faults_.end(), sets_units)) {
    better = {gradients.layer_unit().value_or(units_.layers),
              gradients.raw_unit().value_or(units_.raw)};
  } else if (const std::optional<double> raw = gradients.raw_unit();
             raw && !Units{1, *raw}.is_near({1, units_.raw})) {
    better.layers *= units_.raw / *raw;
  } else if (factor != scene.study.judgement.gradient_factors.end() &&
             scene.b.with_role(note::Op::Role::kGradients).size() +
                     (scene.study.b.is_pytorch() ? 0 : 1) >
                 0 &&
             is_whole_ratio(factor->second)) {
    better = {units_.layers / factor->second, units_.raw / factor->second};
  }
  if (better.is_near(units_)) return false;
  ++refinements_;
  units_ = better;
  return true;
}

// What is left may be a result of the last part that its graph did not show, as the gradient of a
// tied weight. Then the part takes it in, and its line is no more than a guess.
bool Transplants::widen(const Scene& scene) {
  Fault& fault = faults_.back();
  const size_t known = fault.widened.size();
  const Role role = scene.track(scene.symptom.track).role;
  if (role == Role::kGradient || role == Role::kUpdate || role == Role::kBuffer) {
    for (const size_t i : scene.outside({role})) {
      const Role replaced = role == Role::kGradient ? Role::kRawGradient
                            : role == Role::kUpdate ? Role::kWeights
                                                    : role;
      if (!fault.points.contains({replaced, scene.track(i).name}))
        fault.widened.emplace(replaced, scene.track(i).name);
    }
  }
  fault.is_one_line = false;
  return fault.widened.size() > known;
}

bool Transplants::add(const Scene& scene) {
  // An engine takes gradients as they are made, so the faulty ones have gone into its clipping.
  const bool has_leaked = !faults_.empty() && is_in_passes(faults_.back()) &&
                          scene.track(scene.symptom.track).role == Role::kGradient &&
                          scene.study.b.is_pytorch() && scene.b.has_ops() &&
                          !has_raw_gradients(scene.study.b, scene.step);
  if (has_leaked) return widen(scene);
  const bool is_traced =
      scene.b.has_ops() || scene.track(scene.symptom.track).role > Role::kGradient;
  std::optional<Fault> fault = is_traced || faults_.empty() ? find_fault(scene) : std::nullopt;
  if (!fault) return false;
  move_to_setting(*fault, scene);
  if (faults_.empty()) {
    units_ = usual_units(scene);
    if (!lone_.empty()) blame_lone_tensors(*fault, lone_);
    faults_.push_back(*std::move(fault));
    return true;
  }
  const bool is_new =
      std::any_of(fault->points.begin(), fault->points.end(),
                  [&](const Point& point) { return !scene.grafted.contains(point); });
  const auto same = std::find_if(faults_.begin(), faults_.end(), [&](const Fault& known) {
    // A missing layer shows wherever its results would have gone.
    return (share_a_line(known, *fault) || !lone_.empty()) &&
           is_in_passes(known) == is_in_passes(*fault);
  });
  if (is_new && same != faults_.end()) {
    same->points.insert(fault->points.begin(), fault->points.end());
    same->includes_loss |= fault->includes_loss;
    same->is_one_line &= fault->is_one_line;
    for (const std::string& name : fault->part().names) add_once(same->part().names, name);
    return true;
  }
  // A second fault needs a sign of its own.
  const Stage stage = fault->part().stage;
  const bool touches_graft =
      stage == Stage::kBackward && is_in_passes(faults_.back()) && !fault->has_sign;
  const Points& widened = faults_.back().widened;
  const bool has_reached_weights =
      std::any_of(widened.begin(), widened.end(),
                  [](const Point& each) { return each.first == Role::kWeights; });
  const bool is_bare_update =
      stage == Stage::kOptimizer && fault->part().settings.empty() &&
      (has_reached_weights || (scene.a.has_ops() && scene.step == faults_.back().part().step));
  if (!is_new || touches_graft || is_bare_update) return widen(scene);
  // What the known ones leave below the noise adds up over the steps.
  const bool is_faint = scene.step > faults_.back().part().step && fault->part().settings.empty() &&
                        scene.study.judgement.at(scene.symptom).ratio() < kFaint;
  if (is_faint || faults_.size() == kMostFaults) return false;
  faults_.push_back(*std::move(fault));
  return true;
}

void Transplants::search() {
  if (const Points none; !add(Scene(study_, none))) return;
  for (int probes = 0; probes < kMostProbes; ++probes) {
    probe();
    if (!probe_ || !probe_->study.judgement.first_outside ||
        probe_->study.judgement.first_outside->frame == 0)
      return;
    const Points grafted = points_of(faults_);
    const Scene scene(probe_->study, grafted);
    if (probes + 1 == kMostProbes || (!refine_units(scene) && !add(scene))) return;
  }
}

// A harmless difference at the edge of a layer, once replaced, needs a second transplant to undo
// it.
void Transplants::drop_needless() {
  for (const size_t count : {1, 2}) {
    for (size_t first = 0; first + count <= faults_.size() && count < faults_.size(); ++first) {
      Faults others = faults_;
      others.erase(others.begin() + static_cast<ptrdiff_t>(first),
                   others.begin() + static_cast<ptrdiff_t>(first + count));
      const int64_t last = close_through();
      // Without the latest, it has been seen not to be close.
      if (first + count == faults_.size() || is_hidden(first)) continue;
      std::unique_ptr<Trial> trial =
          laboratory_.run(with(others, last, "mended.values"), scope_of(others, last));
      if (!trial || !trial->study.is_close() || has_further_factor(trial->study)) continue;
      faults_ = std::move(others);
      probe_ = std::move(trial);
      return drop_needless();
    }
  }
}

// Of the layers that run the same code, those whose own results were off, given A's inputs.
void Transplants::name_layers(Fault& fault) const {
  const int64_t step = fault.part().step;
  const Study& study = probe_->study;
  for (size_t i = 0; i < study.tracks.all.size(); ++i) {
    Track track = study.tracks.all[i];
    if (!is_of_layer(track.role) || track.frame != step ||
        !fault.points.contains({track.role, track.point()}))
      continue;
    track.suffixes.back() = kOwnSuffix;
    const Measure own = measure_track(study.a, study.b, track, step);
    if (!own.is_one_sided &&
        !(own.distance <= kNoiseMargin * study.judgement.at({step, i}).noise)) {
      add_once(fault.part().names, track.layers[0]);
      fault.marks.emplace(track.role, track.point());
    }
  }
  if (fault.part().stage == Stage::kForward && fault.part().names.size() > 1 && lone_.empty())
    fault.cause.summary +=
        fmt::format(", as at {}", counted(fault.part().names.size() - 1, "other layer"));
}

bool Transplants::is_hidden(size_t index) const {
  return is_in_passes(faults_[index]) &&
         std::any_of(faults_.begin() + static_cast<ptrdiff_t>(index) + 1, faults_.end(),
                     [&](const Fault& later) {
                       return later.replaces_all && later.part().step <= faults_[index].part().step;
                     });
}

bool Transplants::has_further_factor(const Study& study) const {
  const auto& factors = study.judgement.gradient_factors;
  return std::any_of(factors.begin(), factors.end(), [&](const auto& factor) {
    return !probe_->study.judgement.gradient_factors.contains(factor.first);
  });
}

// Before the gradients are replaced: at its own layer, or in the gradients as the pass leaves them.
bool Transplants::still_shows(const Fault& fault, const Study& study) const {
  const int64_t step = fault.part().step;
  if (is_of_layer(study.tracks.all[fault.symptom].role))
    return !(study.judgement.at({step, fault.symptom}).ratio() <= kNoiseMargin);
  for (size_t i = 0; i < study.tracks.all.size(); ++i) {
    if (study.tracks.all[i].role != Role::kGradient) continue;
    const Measure raw = measure_track(study.a, study.b,
                                      raw_gradient_of(study.tracks.all[i], study.a, study.b), step);
    const Measure& given = study.measure({step, i});
    const double noise =
        study.judgement.at({step, i}).noise * (given.norm > 0 ? raw.norm / given.norm : 1);
    if (!raw.is_one_sided && !(distance_beyond(raw, units_.raw) <= 2 * kNoiseMargin * noise))
      return true;
  }
  return false;
}

void Transplants::prove(size_t index) {
  const int64_t step = faults_[index].part().step;
  Faults all = faults_;
  std::erase_if(all, [&](const Fault& each) { return each.part().step > step; });
  // What a fault was widened by is replaced either way, so that it is the part itself that counts.
  Faults others = faults_;
  others[index].points.clear();
  if (others[index].part().stage == Stage::kTying) others[index].part().stage = Stage::kBackward;
  std::erase_if(others, [&](const Fault& each) {
    return each.part().step > step || each.points.size() + each.widened.size() == 0;
  });
  Scope scope = scope_of(all, step);
  scope.also_differs = [&](const Study& study) {
    return has_further_factor(study) || (is_hidden(index) && still_shows(faults_[index], study));
  };
  const experiment::Proof proof = laboratory_.prove(
      with(others, step, "faulty.values"), with(all, step, "mended.values"), *probe_, scope);
  if (!proof.holds) return;
  Cause& cause = faults_[index].cause;
  cause.proved = true;
  cause.line_confirmed = faults_[index].is_one_line;
  std::string change =
      all.size() == 1 ? "With A's values substituted here" : "With A's values substituted here too";
  if (const size_t more = faults_[index].widened.size(); more > 0)
    change += fmt::format(", and for {} that depend on it", counted(more, "tensor"));
  const std::string outcome = about_proof(change, proof);
  cause.evidence = cause.evidence.empty() ? outcome : outcome + ". " + cause.evidence;
}

void Transplants::run() {
  search();
  // What was found after the last step that could be mended is a guess that nothing bears out.
  const int64_t last = close_through();
  while (faults_.size() > 1 && faults_.back().part().step > last) faults_.pop_back();
  if (faults_.empty() || faults_.back().part().step > last) return;
  drop_needless();
  for (Fault& fault : faults_) name_layers(fault);
  for (size_t i = 0; i < faults_.size(); ++i) prove(i);
}

}  // namespace traindiff::commands::parity
