// Follows a difference in the gradients back to where it enters.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "commands/compare/allowances/scaled_loss.hpp"
#include "commands/compare/faults/factors.hpp"
#include "commands/compare/faults/gradients.hpp"
#include "commands/compare/faults/places.hpp"

namespace traindiff::commands::parity {
namespace {

using What = Trace::What;

// Where this share of the gradients is off, it is not a matter of one layer.
constexpr double kNearlyAll = 0.8;

bool is_near(double x, double y) { return std::abs(x / y - 1) < 2 * kGross; }

Ops edits_in(const Trace& trace) { return trace.with_role(note::Op::Role::kGradients); }

void add_all(const Scene& scene, Role replaced, Fault& fault) {
  fault.replaces_all = true;
  for (const Track& track : scene.study.tracks.all) {
    if (track.role == Role::kGradient) fault.points.emplace(replaced, track.name);
  }
}

Lines clip_settings(const Trace& trace) {
  const std::vector<note::Landmark> clips = trace.landmarks(What::kClip);
  return clips.empty() ? Lines{{"clipping limit=none"}} : clips.back().settings;
}

std::string line_of_edit(const Trace& own, const Trace& other) {
  const Places places(own, other);
  const Op* edit = places.likeliest(edits_in(own), edits_in(other));
  return edit != nullptr && !edit->stack.empty() ? edit->stack.front()
                                                 : places.of_landmark(What::kUpdate);
}

Fault fault_in_clipping(const Scene& scene) {
  Fault fault = new_fault(
      scene, Stage::kClipping,
      "the gradients are clipped or scaled differently between the backward pass and the update",
      "clip by the norm over all ranks and parameters, once per update, after unscaling the "
      "gradients");
  fault.part().names = {"gradients"};
  fault.cause.evidence = "They agree right after the backward pass";
  if (const auto factor = scene.study.judgement.gradient_factors.find(scene.step);
      factor != scene.study.judgement.gradient_factors.end())
    fault.cause.evidence +=
        ". At the update, " + about_factor(scene, "gradients are", factor->second);
  // A script may clip with code of its own.
  const auto is_known = [](const Trace& trace) {
    return !trace.landmarks(What::kClip).empty() || edits_in(trace).empty();
  };
  if (is_known(scene.a) && is_known(scene.b))
    fault.part().settings = differing_settings(clip_settings(scene.a), clip_settings(scene.b));
  std::string line = line_of_edit(scene.b, scene.a);
  const std::string clip = Places(scene.b, scene.a).of_landmark(What::kClip);
  const Ops novel = own_edits(scene);
  const bool only_unscales = std::all_of(novel.begin(), novel.end(), [](const Op* op) {
    return op->name.find("unscale") != std::string::npos;
  });
  if (!clip.empty() && (only_unscales || !fault.part().settings.empty())) line = clip;
  place(fault, scene, line, line_of_edit(scene.a, scene.b));
  add_all(scene, Role::kGradient, fault);
  return fault;
}

// The gradients that reach these layers agree, as far as they were seen.
Fault fault_in_parameters(const Scene& scene, const TrackNumbers& off) {
  const Track& last = scene.track(
      std::find(off.begin(), off.end(), scene.symptom.track) != off.end() ? scene.symptom.track
                                                                          : off.back());
  Fault fault =
      new_fault(scene, Stage::kBackward,
                fmt::format("the backward pass gives {} a different gradient", last.name),
                "look there for a detached or scaled gradient, a parameter that is frozen or used "
                "elsewhere, or a gradient that is not summed over the ranks");
  fault.cause.evidence =
      "The forward pass and the loss agree, and so do the gradients of the layers after it";
  fault.part().names = {last.name};
  for (const size_t i : off) {
    fault.points.emplace(Role::kRawGradient, scene.track(i).name);
    add_once(fault.part().names, scene.track(i).name);
  }
  const auto line_in = [&](Side side, const Trace& own, const Trace& other) -> std::string {
    const std::string owner =
        own.owner_of((side == Side::kA ? last.link.a : last.link.b).front().name);
    Ops ops = own.with_role(note::Op::Role::kForward);
    std::erase_if(ops, [&](const Op* op) { return op->module.value_or("") != owner; });
    const Places places(own, other);
    const Op* op = places.likeliest(ops, other.with_role(note::Op::Role::kForward));
    return op == nullptr ? places.of_landmark(What::kBackward) : places.of_op(*op);
  };
  place(fault, scene, line_in(Side::kB, scene.b, scene.a), line_in(Side::kA, scene.a, scene.b));
  return fault;
}

// The last anchor whose gradient is off, and on the way to a parameter's that is.
std::optional<size_t> last_anchor_off(const Scene& scene, const Regions& regions,
                                      const Gradients& gradients, double unit,
                                      const TrackNumbers& off) {
  const TrackNumbers& anchors = gradients.anchors();
  const auto is_off = [&](size_t k) {
    return gradients.is_off(regions.gradient(anchors[k]), unit);
  };
  const auto has_parameter_off = [&](size_t k) {
    const Track& anchor = scene.track(anchors[k]);
    return anchor.role == Role::kLayerOutput && std::any_of(off.begin(), off.end(), [&](size_t i) {
             return scene.track(i).name.starts_with(anchor.layers[0] + ".");
           });
  };
  for (size_t k = anchors.size(); k-- > 0;) {
    if (!is_off(k)) continue;
    for (size_t earlier = k + 1; earlier-- > 0 && is_off(earlier);) {
      if (has_parameter_off(earlier)) return anchors[k];
    }
    // The gradient of a residual stream passes by the layers of a branch.
    if (scene.track(anchors[k]).role == Role::kLayerInput && k > 0 && is_off(k - 1))
      return anchors[k];
  }
  return std::nullopt;
}

Fault fault_in_reduction(const Scene& scene) {
  const Spread spread = spread_of(scene.study.b, scene.step);
  const bool has_members = spread.members > 1 || scene.study.b.ranks() > 1;
  Fault fault = new_fault(
      scene, Stage::kReduction,
      has_members ? "the gradients are reduced differently across ranks or devices"
                  : "the gradients are accumulated differently",
      has_members
          ? "look for a sum instead of a mean, a missing all-reduce, or a gather that passes no "
            "gradient back"
          : "zero the gradients once per update, and divide by the number of micro-batches once");
  fault.part().names = {"gradients"};
  fault.cause.evidence = "The forward pass agrees";
  if (const auto factor = scene.study.judgement.gradient_factors.find(scene.step);
      factor != scene.study.judgement.gradient_factors.end())
    fault.cause.evidence +=
        ", and by a constant factor " + about_factor(scene, "gradients are", factor->second);
  const auto line_in = [&](const Trace& own, const Trace& other) {
    const Places places(own, other);
    const Ops edits = unlike(edits_in(own), edits_in(other));
    const auto clears = std::find_if(edits.begin(), edits.end(), [](const Op* op) {
      return op->name == "grad" && !op->stack.empty();
    });
    if (clears != edits.end()) return (*clears)->stack.front();
    // Gradients that are left from the step before show only after the first.
    const std::string clear =
        scene.step > 1 && !has_members ? places.of_landmark(What::kClear) : "";
    // DDP by itself takes the mean; a hook or no_sync may not.
    const bool is_plain = own.run().is_pytorch() && own.landmarks(What::kCollective).size() < 2;
    const std::string collective = is_plain ? "" : places.of_landmark(What::kCollective);
    return !clear.empty()        ? clear
           : !collective.empty() ? collective
                                 : places.of_landmark(What::kBackward);
  };
  place(fault, scene, line_in(scene.b, scene.a), line_in(scene.a, scene.b));
  add_all(scene, Role::kRawGradient, fault);
  return fault;
}

}  // namespace

Fault missing_reduction(const Scene& scene, const TrackNumbers& gradients) {
  Fault fault = new_fault(
      scene, Stage::kReduction, "",
      "all-reduce them in every step that updates. DDP only reduces parameters that required "
      "gradients when it was created, and nothing under no_sync() or when its forward is bypassed");
  for (const size_t i : gradients) {
    fault.points.emplace(Role::kGradient, scene.track(i).name);
    fault.part().names.push_back(scene.track(i).name);
  }
  fault.cause.summary = fmt::format("the gradients of {} are not reduced across ranks",
                                    listed(fault.part().names, 2));
  fault.cause.evidence = "Each rank updates with its own gradients, so the ranks diverge";
  // What clips them has seen other values, and so has scaled all of them otherwise.
  if (!scene.b.landmarks(What::kClip).empty()) add_all(scene, Role::kGradient, fault);
  const Places places(scene.b, scene.a);
  const std::vector<note::Landmark> reductions = scene.b.landmarks(What::kCollective);
  std::string line = reductions.empty() || reductions.back().stack.empty()
                         ? places.of_landmark(What::kBackward)
                         : reductions.back().stack.front();
  for (const Op* edit : edits_in(scene.b)) {
    if (edit->name.find("reduce") != std::string::npos && !edit->stack.empty())
      line = edit->stack.front();
  }
  place(fault, scene, line, Places(scene.a, scene.b).of_landmark(What::kBackward));
  return fault;
}

std::optional<Fault> fault_in_gradients(const Scene& scene) {
  if (scene.outside({Role::kGradient, Role::kUpdate, Role::kWeights}).empty()) return std::nullopt;
  const Regions regions(scene);
  const Gradients gradients(scene, regions);
  const TrackNumbers losses = scene.present({Role::kLoss});
  const bool is_loss_off = !scene.outside({Role::kLoss}).empty();
  const double loss_factor = losses.empty() ? 1 : scene.measure(losses.front()).factor;
  const std::optional<double> unit = gradients.raw_unit();
  const TrackNumbers off = gradients.raw_off(unit.value_or(1));
  if (unit && off.empty()) {
    const bool is_edited_otherwise = !own_edits(scene).empty();
    if (const double scale = loss_scale(scene); scale != 1 && !is_near(*unit, scale))
      return fault_in_loss(scene);
    const bool can_edit = scene.study.a.is_pytorch() && scene.study.b.is_pytorch();
    if (can_edit && (is_near(*unit, 1) || (is_edited_otherwise && is_whole_ratio(*unit))))
      return fault_in_clipping(scene);
    if (is_loss_off || (is_near(*unit, loss_factor) && !is_near(*unit, 1)))
      return fault_in_loss(scene);
    return fault_in_reduction(scene);
  }
  if (is_loss_off) return fault_in_loss(scene);
  const std::vector<note::Recomputed> recomputed =
      scene.study.b.recording().notes<note::Recomputed>();
  if (std::any_of(recomputed.begin(), recomputed.end(),
                  [&](const note::Recomputed& each) { return each.step == scene.step; })) {
    if (Fault fault = fault_in_recomputation(scene); fault.cause.line > 0) return fault;
  }
  const std::optional<double> layer_unit = gradients.layer_unit();
  if (!gradients.anchors().empty() && !layer_unit) return fault_in_loss(scene);
  if (const auto anchor =
          layer_unit ? last_anchor_off(scene, regions, gradients, *layer_unit, off) : std::nullopt)
    return fault_in_backward_pass(scene, *anchor);
  if (off.empty()) return std::nullopt;
  if (layer_unit &&
      static_cast<double>(off.size()) >= kNearlyAll * static_cast<double>(gradients.raw().size()))
    return fault_in_reduction(scene);
  return fault_in_parameters(scene, off);
}

std::optional<Fault> lost_tie(const Scene& scene) {
  const std::vector<compare::Link>& links = scene.study.map.links;
  const auto tie = std::find_if(links.begin(), links.end(), [](const compare::Link& link) {
    return link.matched_by == compare::MatchedBy::kTie;
  });
  if (tie == links.end() || scene.grafted.contains({Role::kRawGradient, tie->a.front().text()}))
    return std::nullopt;
  const std::string& name = tie->a.front().name;
  const auto other = std::find_if(links.begin(), links.end(), [&](const compare::Link& link) {
    return link.a.front().name == name && &link != &*tie;
  });
  const std::vector<std::string> names = {other->b.front().name, tie->b.front().name};
  Fault fault = new_fault(
      scene, Stage::kTying,
      fmt::format("weights that are tied in A are separate in B: {} and {}", names[0], names[1]),
      "tie them again after whatever copies, resizes, loads or shards the model");
  fault.cause.evidence =
      fmt::format("A uses {} in both places, so it gets the sum of their gradients", name);
  fault.part().names = {name};
  fault.points = {{Role::kRawGradient, name}};
  // Whatever reads all gradients now counts that one twice.
  if (!edits_in(scene.b).empty()) add_all(scene, Role::kGradient, fault);
  const Places places(scene.b, scene.a);
  std::string line;
  for (const std::string& each : names) {
    const note::Module* module = scene.b.module(scene.b.owner_of(each));
    if (module != nullptr && (line.empty() || places.is_shared(line)))
      line = places.of_module(*module);
  }
  // Where the model's own code is shared, B does something to it right after making it.
  const note::Module* model = scene.b.module("");
  for (size_t i = model == nullptr ? 0 : model->stack.size(); i-- > 0;) {
    const std::string& caller = model->stack[i];
    if (Site::of(caller).file != Site::of(model->stack.back()).file ||
        scene.b.text_of(caller).find("__init__") != std::string::npos)
      break;
    const bool is_further_out = std::find(model->stack.begin() + static_cast<ptrdiff_t>(i),
                                          model->stack.end(), line) != model->stack.end();
    if (is_further_out || places.is_shared(line)) line = caller;
  }
  place(fault, scene, line, "");
  return fault;
}

}  // namespace traindiff::commands::parity
