// Faults within the graph of ops: in the forward pass, the loss, or the backward pass.
#include <fmt/core.h>

#include <algorithm>

#include "commands/compare/faults/factors.hpp"
#include "commands/compare/faults/places.hpp"
#include "commands/compare/faults/regions.hpp"
#include "commands/compare/inputs.hpp"
#include "commands/compare/signatures.hpp"

namespace traindiff::commands::parity {
namespace {

std::vector<std::string> names_of(const Ops& ops, const Ops& others) {
  std::vector<std::string> names;
  for (const Op* op : ops) {
    const bool is_in_others = std::any_of(others.begin(), others.end(),
                                          [&](const Op* other) { return other->name == op->name; });
    if (!is_in_others && !is_plumbing(*op)) add_once(names, op->name);
  }
  return names;
}

double coarsest_epsilon(const Ops& ops) {
  double epsilon = 0;
  for (const Op* op : ops)
    epsilon = std::max(epsilon, compare::epsilon_of(dtype_named(op->dtype).value_or(DType::kBool)));
  return epsilon;
}

bool steers_gradients(const Op& op) {
  return op.name == "backward" || op.name == "detach" || op.name == "data" ||
         op.name == "stop_gradient" || op.name == "register_hook" ||
         op.name.starts_with("custom_vjp");
}

std::string module_phrase(const std::string& name) { return name.empty() ? "the model" : name; }

// One region on each side, and what is to be said of it.
class Suspicion {
 public:
  Suspicion(const Scene& scene, const Regions& regions, Ops in_b, Ops in_a)
      : scene_(scene), regions_(regions), in_b_(std::move(in_b)), in_a_(std::move(in_a)) {
    const Places places(scene.b, scene.a);
    op_ = places.likeliest(in_b_, in_a_);
    counterpart_ = Places(scene.a, scene.b).likeliest(in_a_, in_b_);
    find_changed_module();
  }

  const Op* op() const { return op_; }
  void prefer(const Op* op) { op_ = op; }

  // Whether another region holds the same code, or a module that is set up alike.
  bool recurs_in(const Ops& region) const {
    return std::any_of(region.begin(), region.end(), [&](const Op* other) {
      const note::Module* module = other->module ? scene_.b.module(*other->module) : nullptr;
      return (op_ != nullptr && other->is_at_place_of(*op_)) ||
             (changed_ != nullptr && module != nullptr && module->kind == changed_->kind &&
              !settings_of(*module).empty());
    });
  }

  void describe(Fault& fault, std::vector<std::string> evidence) const {
    const Places in_b(scene_.b, scene_.a);
    const Places in_a(scene_.a, scene_.b);
    Differences& settings = fault.part().settings;
    if (changed_ != nullptr) settings = settings_of(*changed_);
    const bool is_mode = settings.size() == 1 && settings.front().name == "training";
    if (is_mode) {
      evidence = {
          fmt::format("{} is in training mode on one side only", module_phrase(changed_->name))};
      place(fault, scene_, in_b.of_landmark(Trace::What::kMode),
            in_a.of_landmark(Trace::What::kMode));
    } else if (changed_ != nullptr && !changed_->stack.empty()) {
      place(fault, scene_, in_b.of_module(*changed_, settings),
            in_a.of_module(*scene_.a.module(regions_.name_in_a(changed_->name)), settings));
    }
    if (fault.cause.line == 0 && op_ != nullptr) {
      place(fault, scene_, in_b.of_op(*op_),
            counterpart_ != nullptr ? in_a.of_op(*counterpart_) : "");
      fault.is_one_line = is_one_line(Site{fault.cause.file, fault.cause.line}.text());
    }
    for (const Op* op : in_b_) {
      if (!op->stack.empty() && op->library.empty() && !is_plumbing(*op))
        fault.lines.insert(op->stack.front());
    }
    if (settings.empty()) settings = differing_arguments();
    if (op_ != nullptr)
      fault.cause.op = op_->name + (op_->library.empty() ? "" : " in " + op_->library);
    add_ops(fault, evidence);
    fault.cause.evidence = joined(evidence, ". ");
    if (!settings.empty() && !settings.front().name.starts_with("argument"))
      fault.cause.fix =
          is_mode ? "call train() again after an evaluation"
                  : "give the setting '" + settings.front().name + "' the same value on both sides";
  }

 private:
  bool is_one_framework() const {
    return scene_.study.a.is_pytorch() == scene_.study.b.is_pytorch() && scene_.a.has_ops();
  }

  Differences settings_of(const note::Module& module) const {
    const note::Module* other = scene_.a.module(regions_.name_in_a(module.name));
    if (other == nullptr) return {};
    if (!is_one_framework()) return differing_across_frameworks(other->settings, module.settings);
    Differences found = differing_settings(other->settings, module.settings);
    // Under tensor parallelism, widths and numbers of heads are a rank's share.
    const bool is_split = scene_.study.b.ranks() != scene_.study.a.ranks();
    std::erase_if(found, [&](const FaultyPart::Setting& each) {
      const bool is_size = (each.a + each.b).find_first_not_of("0123456789") == std::string::npos;
      return (is_split && is_size) || each.name.find("checkpoint") != std::string::npos;
    });
    return found;
  }

  void find_changed_module() {
    for (const Op* op : in_b_) {
      const note::Module* module = op->module ? scene_.b.module(*op->module) : nullptr;
      if (module == nullptr || settings_of(*module).empty()) continue;
      if (changed_ != nullptr && (module != changed_ || !is_plumbing(*op_))) return;
      changed_ = module;
      op_ = op;
    }
  }

  Differences differing_arguments() const {
    for (const Op* op : unlike(in_b_, in_a_)) {
      for (const Op* other : unlike(in_a_, in_b_)) {
        if (other->name != op->name || !is_one_framework()) continue;
        Differences found = differing_settings(other->arguments, op->arguments);
        for (FaultyPart::Setting& each : found) each.name += " of " + op->name;
        if (!found.empty()) return found;
      }
    }
    return {};
  }

  // A call of a library's module says little, and other labels could be all that is wrong.
  bool is_one_line(const std::string& line) const {
    if (Places(scene_.b, scene_.a).is_shared(line) || check_batches(scene_.study).first_mismatch)
      return false;
    const bool is_of_loss =
        std::none_of(in_b_.begin(), in_b_.end(), [](const Op* op) { return op->module; });
    if (unlike(in_b_, in_a_).empty() || (is_of_loss && !is_one_framework())) return false;
    return std::all_of(in_b_.begin(), in_b_.end(), [&](const Op* op) {
      const note::Module* module = op->module ? scene_.b.module(*op->module) : nullptr;
      return !op->stack.empty() && op->stack.front() == line && op->library.empty() &&
             (module == nullptr || !module->is_library);
    });
  }

  void add_ops(Fault& fault, std::vector<std::string>& evidence) const {
    if (coarsest_epsilon(in_b_) != coarsest_epsilon(in_a_) &&
        coarsest_epsilon(in_a_) * coarsest_epsilon(in_b_) > 0) {
      fault.is_about_precision = true;
      evidence.push_back(
          fmt::format("{} computes in lower precision here",
                      coarsest_epsilon(in_b_) > coarsest_epsilon(in_a_) ? "B" : "A"));
    }
    if (!is_one_framework()) return;
    for (const auto& [side, names] :
         {std::pair("A", names_of(in_a_, in_b_)), std::pair("B", names_of(in_b_, in_a_))}) {
      if (!names.empty())
        evidence.push_back(fmt::format("Here only {} runs {}", side, listed(names, 4)));
    }
  }

  const Scene& scene_;
  const Regions& regions_;
  Ops in_b_;
  Ops in_a_;
  const Op* op_ = nullptr;
  const Op* counterpart_ = nullptr;
  const note::Module* changed_ = nullptr;
};

std::string guess_in(const Cause& signature) {
  return fmt::format("It looks as if {}: {}", signature.summary, signature.evidence);
}

// Sound ports differ at the edges of layers, where the next layers agree again.
bool leads_nowhere(const Scene& scene, const Regions& regions, size_t anchor) {
  const Ops next = regions.next_after(Side::kB, anchor);
  return scene.measure(anchor).relative() > kGross && !next.empty() &&
         std::all_of(next.begin(), next.end(), [&](const Op* op) {
           const TrackNumbers later = regions.anchors_at(*op);
           return !later.empty() && std::all_of(later.begin(), later.end(), [&](size_t i) {
             return i > anchor && scene.measure(i).norm > 0 &&
                    (scene.ruling(i).grade == Grade::kWithin || leads_nowhere(scene, regions, i));
           });
         });
}

// Layers that repeat have one fault many times.
void add_recurrences(const Scene& scene, const Regions& regions, const Suspicion& suspicion,
                     bool with_values, Fault& fault) {
  for (const size_t i : regions.anchors()) {
    const Ops end = regions.node_of(Side::kB, i);
    if (end.empty() || !suspicion.recurs_in(regions.region(Side::kB, end))) continue;
    if (with_values && scene.ruling(i).grade != Grade::kOutside) continue;
    if (with_values) fault.points.emplace(scene.track(i).role, scene.track(i).point());
    regions.add_backward_results(end, fault.points);
  }
}

}  // namespace

std::optional<Fault> fault_in_forward_pass(const Scene& scene) {
  const Regions regions(scene);
  TrackNumbers anchors = scene.outside({Role::kLayerInput, Role::kLayerOutput});
  const auto found = std::find_if(anchors.begin(), anchors.end(), [&](size_t i) {
    return i >= scene.symptom.track && !leads_nowhere(scene, regions, i);
  });
  if (found == anchors.end()) return std::nullopt;
  const Track& track = scene.track(*found);
  const Ops end = regions.node_of(Side::kB, *found);
  const Suspicion suspicion(scene, regions, regions.suspects(Side::kB, end),
                            regions.suspects(Side::kA, regions.node_of(Side::kA, *found)));
  const Cause signature = forward_cause(scene.study, {scene.step, *found});
  Fault fault = new_fault(
      scene, Stage::kForward,
      track.role == Role::kLayerOutput
          ? fmt::format("the forward pass of {} gives different results from the same inputs",
                        track.layers[0])
          : fmt::format("the code before {} gives it different inputs", track.layers[0]),
      signature.fix);
  fault.part().names = {track.layers[0]};
  std::vector<std::string> evidence = {guess_in(signature)};
  const Spread spread = spread_of(scene.study.b, scene.step);
  const Spread of_a = spread_of(scene.study.a, scene.step);
  const TrackNumbers buffers = scene.present({Role::kBuffer});
  if (spread.members * spread.micro_batches != of_a.members * of_a.micro_batches &&
      std::any_of(buffers.begin(), buffers.end(),
                  [&](size_t i) { return is_buffer_of(scene.track(i).name, track.layers[0]); })) {
    evidence.emplace_back(
        "This layer computes batch statistics, and the two sides split the batch differently");
    fault.cause.fix =
        "compute them over the whole batch: SyncBatchNorm in PyTorch, or axis_name in Flax";
  }
  suspicion.describe(fault, evidence);
  if (fault.cause.line == 0 && !end.empty())
    place(fault, scene, Places(scene.b, scene.a).in_stack(end.front()->stack), "");
  fault.points.emplace(track.role, track.point());
  regions.add_backward_results(end, fault.points);
  add_recurrences(scene, regions, suspicion, true, fault);
  return fault;
}

Fault fault_in_loss(const Scene& scene) {
  const Regions regions(scene);
  const Ops ends = regions.losses(Side::kB);
  const Suspicion suspicion(scene, regions, regions.suspects(Side::kB, ends),
                            regions.suspects(Side::kA, regions.losses(Side::kA)));
  const Op* op = suspicion.op();
  const bool is_in_model = op != nullptr && op->module &&
                           op->name.find("loss") == std::string::npos &&
                           op->name != "cross_entropy";
  const bool is_value_off = !scene.outside({Role::kLoss}).empty();
  const Cause signature = likely_cause(scene.study);
  Fault fault = new_fault(
      scene, is_value_off ? Stage::kLoss : Stage::kBackward,
      regions.anchors().empty() ? "the forward pass or the loss gives different results"
      : is_in_model
          ? fmt::format(
                "the end of {} or the loss gives different results from the same layer outputs",
                module_phrase(regions.name_in_a(*op->module)))
      : is_value_off ? "the loss is computed differently from the same outputs"
                     : "the loss gives different gradients from the same outputs",
      signature.fix);
  fault.part().names = {"loss"};
  fault.includes_loss = true;
  std::vector<std::string> evidence;
  if (const auto factor = scene.study.judgement.gradient_factors.find(scene.step);
      factor != scene.study.judgement.gradient_factors.end()) {
    evidence.push_back("By a constant factor, " +
                       about_factor(scene, "gradients are", factor->second));
  } else if (const std::string counts = about_token_counts(scene); !counts.empty()) {
    evidence.push_back(counts);
    fault.cause.fix = "sum the losses of all tokens, and divide by their number in the whole batch";
  }
  if (const auto mismatch = check_batches(scene.study).first_mismatch;
      mismatch && mismatch->step <= scene.step)
    evidence.push_back(fmt::format("The examples are the same, but {} in B differs from {} in A",
                                   mismatch->name_in_b, mismatch->name_in_a));
  suspicion.describe(fault, evidence);
  if (fault.cause.line == 0)
    place(fault, scene, Places(scene.b, scene.a).of_landmark(Trace::What::kBackward), "");
  regions.add_backward_results(ends, fault.points);
  return fault;
}

Fault fault_in_backward_pass(const Scene& scene, size_t anchor) {
  const Regions regions(scene);
  const Track& track = scene.track(anchor);
  const auto paths = [&](Side side) {
    const Trace& trace = side == Side::kA ? scene.a : scene.b;
    const Ops region = regions.region(side, regions.next_after(side, anchor));
    return trace.after(regions.node_of(side, anchor), [&](const Op& op) {
      return std::find(region.begin(), region.end(), &op) == region.end();
    });
  };
  const auto before = [&](Side side) {
    return regions.region(side, regions.node_of(side, anchor));
  };
  // A value that needs no gradient was cut off before it got here.
  const Ops novel = unlike(before(Side::kB), before(Side::kA));
  const bool is_cut_before =
      regions.gradient(anchor).is_one_sided &&
      std::any_of(novel.begin(), novel.end(), [](const Op* op) { return steers_gradients(*op); });
  const Ops in_b = is_cut_before ? before(Side::kB) : paths(Side::kB);
  const Ops in_a = is_cut_before ? before(Side::kA) : paths(Side::kA);
  Suspicion suspicion(scene, regions, in_b, in_a);
  bool has_sign = false;
  for (const Op* op : unlike(in_b, in_a)) {
    if (steers_gradients(*op)) suspicion.prefer(op);
    has_sign |= steers_gradients(*op);
  }
  Fault fault = new_fault(
      scene, Stage::kBackward,
      fmt::format("the backward pass of {}{} gives different results from the same gradients",
                  is_cut_before                     ? "the code before "
                  : track.role == Role::kLayerInput ? ""
                                                    : "the code after ",
                  track.layers[0]),
      "look there for a detached gradient, or a custom backward function");
  fault.part().names = {track.layers[0]};
  const Measure& gradient = regions.gradient(anchor);
  suspicion.describe(fault, {gradient.is_one_sided ? fmt::format("In {}, no gradient gets through",
                                                                 gradient.norm > 0 ? "B" : "A")
                                                   : "The forward pass and the loss agree"});
  fault.has_sign = has_sign;
  fault.is_one_line = false;  // Autograd runs other code than that of the line.
  regions.add_backward_results(regions.next_after(Side::kB, anchor), fault.points);
  add_recurrences(scene, regions, suspicion, false, fault);
  return fault;
}

Fault fault_in_recomputation(const Scene& scene) {
  const Regions regions(scene);
  Fault fault =
      new_fault(scene, Stage::kRecomputation,
                "activation checkpointing recomputes different values for the backward pass",
                "make the checkpointed code draw the same random numbers both times "
                "(preserve_rng_state=True, and no generator of its own), and change no state");
  fault.cause.evidence =
      "The forward pass and the loss agree, but the gradients come from the recomputed values";
  Ops ends;
  for (const note::Op::Role role : {note::Op::Role::kForward, note::Op::Role::kValue}) {
    for (const Op* op : scene.b.with_role(role)) {
      if (op->checkpoint.empty()) continue;
      if (fault.cause.line == 0) place(fault, scene, op->checkpoint.front(), "");
      if (op->module && fault.part().names.empty())
        fault.part().names = {regions.name_in_a(*op->module)};
      ends.push_back(op);
      for (const Track& track : scene.study.tracks.all) {
        if (track.role == Role::kGradient &&
            op->module == scene.b.owner_of(track.link.b.front().name))
          fault.points.emplace(Role::kRawGradient, track.name);
      }
    }
  }
  regions.add_backward_results(ends, fault.points);
  return fault;
}

}  // namespace traindiff::commands::parity
