// Faults after the gradients: in the optimizer, its schedule, a buffer or a logged value.
#include <fmt/core.h>

#include <algorithm>

#include "commands/compare/faults/factors.hpp"
#include "commands/compare/faults/places.hpp"
#include "commands/compare/faults/regions.hpp"
#include "commands/compare/signatures.hpp"

namespace traindiff::commands::parity {
namespace {

using What = Trace::What;

constexpr int64_t kLinesAroundUpdate = 60;

// An optimizer's settings for one parameter. Optax may chain several, each for all.
struct Rule {
  Lines settings;
  std::vector<note::Group> groups;

  const Lines& stack_for(const Differences& differing) const {
    for (const note::Group& group : groups) {
      const Lines others = {{differing.empty() ? "" : differing.front().name + "=" + "?"}};
      if (!differing.empty() && !differing_settings(others, group.settings).empty())
        return group.stack;
    }
    return groups.back().stack;
  }
};

Rule rule_for(const FullRun& run, const std::string& parameter, int64_t step) {
  Rule rule;
  for (const note::Group& group : run.recording().notes<note::Group>()) {
    const bool is_named =
        std::find(group.names.begin(), group.names.end(), parameter) != group.names.end();
    if (group.step > step || !(is_named || (group.names.empty() && !run.is_pytorch()))) continue;
    if (is_named) rule = {};
    rule.groups.push_back(group);
    rule.settings.insert(rule.settings.end(), group.settings.begin(), group.settings.end());
  }
  if (rule.groups.size() == 1)
    rule.settings.push_back("optimizer=" + rule.groups.front().optimizer);
  return rule;
}

// A tensor under the same rules is as wrong, even where that is lost in the noise of one step.
void add_results_of_rules(const Scene& scene, const Rule& of_a, const Rule& of_b, Points& points) {
  const auto is_under = [&](const Rule& rule, const FullRun& run, const compare::Piece& piece) {
    return rule_for(run, piece.name, scene.step).settings == rule.settings;
  };
  for (const Track& track : scene.study.tracks.all) {
    if (track.role == Role::kUpdate && is_under(of_a, scene.study.a, track.link.a.front()) &&
        is_under(of_b, scene.study.b, track.link.b.front()))
      points.emplace(Role::kWeights, track.name);
  }
  for (const Track& track : scene.study.tracks.all) {
    if (track.update && points.contains({Role::kWeights, scene.track(*track.update).name}))
      points.emplace(Role::kOptimizer, track.name);
  }
}

Lines settings_of(const Trace& trace, What what) {
  Lines settings;
  for (const note::Landmark& each : trace.landmarks(what))
    settings.insert(settings.end(), each.settings.begin(), each.settings.end());
  return settings;
}

// Without a scheduler, a script assigns the rate itself, not far from its update.
std::string line_that_sets_rate(const Trace& trace) {
  for (const note::Landmark& update : trace.landmarks(What::kUpdate)) {
    for (const std::string& line : update.stack) {
      Site site = Site::of(line);
      const int64_t last = site.line + kLinesAroundUpdate;
      for (site.line = std::max<int64_t>(site.line - kLinesAroundUpdate, 1); site.line < last;
           ++site.line) {
        const std::string text = replaced(trace.text_of(site.text()), {{"'", "\""}, {" ", ""}});
        if (text.find("[\"lr\"]=") != std::string::npos) return site.text();
      }
    }
  }
  return "";
}

// In how often they are advanced, and in their settings.
std::pair<Differences, Differences> differences_of_schedules(const Scene& scene) {
  const auto calls = [](const Trace& trace) {
    const Lines settings = settings_of(trace, What::kScheduleStep);
    return settings.empty() && trace.run().is_pytorch() ? Lines{{"calls for each update=0"}}
                                                        : settings;
  };
  const bool both_have_one =
      !scene.a.landmarks(What::kSchedule).empty() && !scene.b.landmarks(What::kSchedule).empty();
  return {both_have_one ? differing_settings(calls(scene.a), calls(scene.b)) : Differences(),
          differing_settings(settings_of(scene.a, What::kSchedule),
                             settings_of(scene.b, What::kSchedule))};
}

void blame_schedule(const Scene& scene, Fault& fault) {
  fault.part().stage = Stage::kSchedule;
  fault.cause.summary = "the schedule gives a different learning rate";
  fault.cause.fix = "give both schedules the same length, and advance each once, after each update";
  const std::pair<Differences, Differences> differences = differences_of_schedules(scene);
  const Differences& counts = differences.first;
  const Differences& settings = differences.second;
  for (const Differences& more : {counts, settings})
    fault.part().settings.insert(fault.part().settings.end(), more.begin(), more.end());
  const auto line_in = [&](const Trace& own, const Trace& other) {
    const Places places(own, other);
    const std::string made = places.of_landmark(What::kSchedule);
    std::string stepped = places.of_landmark(What::kScheduleStep);
    const std::vector<note::Landmark> steps = own.landmarks(What::kScheduleStep);
    const bool is_often = std::any_of(steps.begin(), steps.end(), [](const note::Landmark& each) {
      return !each.settings.front().ends_with("=1");
    });
    const bool is_step_at_fault =
        !counts.empty() || is_often || (settings.empty() && places.is_shared(made));
    if (is_step_at_fault && !stepped.empty()) return stepped;
    return made.empty() ? line_that_sets_rate(own) : made;
  };
  if (const std::string line = line_in(scene.b, scene.a); !line.empty())
    place(fault, scene, line, line_in(scene.a, scene.b));
}

// In JAX, all that follows the gradient is one part.
void blame_other_parts_in_jax(const Scene& scene, Fault& fault) {
  const Places in_b(scene.b, scene.a);
  const Places in_a(scene.a, scene.b);
  const auto clipping = [](const Trace& trace) {
    return trace.landmarks(What::kClip).empty() ? Lines{{"clipping limit=none"}}
                                                : settings_of(trace, What::kClip);
  };
  const Differences clips =
      scene.a.has_ops() ? differing_settings(clipping(scene.a), clipping(scene.b)) : Differences();
  if (!clips.empty()) {
    fault.part().stage = Stage::kClipping;
    fault.part().settings = clips;
    fault.cause.summary = "the gradients are clipped differently inside the optimizer";
    if (const std::string line = in_b.of_landmark(What::kClip); !line.empty())
      place(fault, scene, line, in_a.of_landmark(What::kClip));
  } else if (spread_of(scene.study.b, scene.step).members > 1 ||
             !scene.b.landmarks(What::kCollective).empty()) {
    fault.part().stage = Stage::kReduction;
    fault.cause.summary =
        "the reduction across devices, or the update after it, gives different results from the "
        "same gradients";
    fault.cause.fix =
        "take the mean of the gradients over the devices, once, before they are clipped or applied";
    const Measure& update = scene.measure(scene.symptom.track);
    fault.cause.evidence =
        constant_factor(update, 2)
            ? "By a constant factor, " + about_factor(scene, "update is", update.factor)
            : "The mean of the devices' gradients agrees";
    // The first after the gradient is taken.
    const std::string gradient = in_b.of_landmark(What::kBackward);
    std::string line = gradient;
    for (const note::Landmark& each : scene.b.landmarks(What::kCollective)) {
      if (line == gradient && !each.stack.empty() &&
          scene.b.text_of(each.stack.front()).find("grad") != std::string::npos)
        line = each.stack.front();
    }
    place(fault, scene, line, in_a.of_landmark(What::kBackward));
  }
}

}  // namespace

Fault fault_in_update(const Scene& scene) {
  const Cause signature = likely_cause(scene.study);
  Fault fault = new_fault(scene, Stage::kOptimizer, "", signature.fix);
  fault.cause.evidence =
      fmt::format("It looks as if {}: {}", signature.summary, signature.evidence);
  const Track* first = nullptr;
  for (const size_t i : scene.outside({Role::kUpdate, Role::kWeights, Role::kOptimizer})) {
    const Track& track = scene.track(scene.track(i).update.value_or(i));
    if (first == nullptr || i == scene.symptom.track) first = &track;
    fault.points.emplace(Role::kWeights, track.name);
    add_once(fault.part().names, track.name);
  }
  fault.cause.summary = fmt::format("the optimizer updates {} differently from the same gradients",
                                    listed(fault.part().names, 2));
  const Rule of_a = rule_for(scene.study.a, first->link.a.front().name, scene.step);
  const Rule of_b = rule_for(scene.study.b, first->link.b.front().name, scene.step);
  Differences& settings = fault.part().settings;
  settings = differing_settings(of_a.settings, of_b.settings);
  add_results_of_rules(scene, of_a, of_b, fault.points);
  const auto line_in = [&](const Trace& own, const Trace& other, const Rule& rule) {
    const Places places(own, other);
    return rule.groups.empty() ? places.of_landmark(What::kUpdate)
                               : places.in_stack(rule.stack_for(settings));
  };
  place(fault, scene, line_in(scene.b, scene.a, of_b), line_in(scene.a, scene.b, of_a));
  if (!settings.empty()) {
    fault.cause.evidence.clear();  // What is known beats a reading of the numbers.
    fault.cause.fix =
        fmt::format("give these tensors the same {} on both sides", settings.front().name);
  }
  if (of_b.groups.empty() && scene.study.b.is_pytorch() &&
      scene.study.b.recording().has<note::Group>()) {
    fault.cause.evidence = "No optimizer in B holds " + first->link.b.front().name;
    fault.cause.fix = "create the optimizer last, after the model has all its parameters";
    place(fault, scene,
          Places(scene.b, scene.a).in_stack(scene.study.b.recording().first<note::Group>()->stack),
          line_in(scene.a, scene.b, of_a));
  }

  const bool has_schedule =
      !scene.a.landmarks(What::kSchedule).empty() || !scene.b.landmarks(What::kSchedule).empty();
  // A cyclic schedule moves the momentum too.
  const bool is_rate = std::any_of(settings.begin(), settings.end(),
                                   [](const auto& each) { return each.name == "lr"; }) &&
                       (settings.size() == 1 || has_schedule);
  const bool is_unseen_rate = settings.empty() && has_schedule &&
                              !(scene.study.a.is_pytorch() && scene.study.b.is_pytorch()) &&
                              constant_factor(scene.measure(scene.symptom.track), 2);
  if (settings.empty() && !scene.study.b.is_pytorch()) blame_other_parts_in_jax(scene, fault);
  const auto [counts, of_schedules] = differences_of_schedules(scene);
  // A rate that differs from the first step on was given to the optimizer, unless a schedule
  // differs.
  const bool schedules_differ =
      has_schedule &&
      (!counts.empty() || !of_schedules.empty() ||
       scene.a.landmarks(What::kSchedule).empty() != scene.b.landmarks(What::kSchedule).empty() ||
       Places(scene.b, scene.a).is_shared(line_in(scene.b, scene.a, of_b)));
  if ((is_rate && (scene.step > 1 || schedules_differ)) ||
      (is_unseen_rate && (scene.step > 1 || fault.part().stage == Stage::kOptimizer)))
    blame_schedule(scene, fault);
  return fault;
}

Fault fault_in_buffers(const Scene& scene) {
  const Cause signature = likely_cause(scene.study);
  const Track& first = scene.track(scene.symptom.track);
  Fault fault = new_fault(scene, Stage::kBuffer,
                          fmt::format("{} is updated differently from the same values", first.name),
                          signature.fix);
  fault.cause.evidence =
      fmt::format("It looks as if {}: {}", signature.summary, signature.evidence);
  fault.part().names = {first.name};
  for (const size_t i : scene.outside({Role::kBuffer})) {
    fault.points.emplace(Role::kBuffer, scene.track(i).name);
    add_once(fault.part().names, scene.track(i).name);
  }
  const auto op_in = [](const Trace& trace, const std::string& buffer) -> const Op* {
    for (const Op* op : trace.with_role(note::Op::Role::kForward)) {
      if (op->module && is_buffer_of(buffer, *op->module) && trace.module(*op->module) != nullptr)
        return op;
    }
    return nullptr;
  };
  const Op* in_a = op_in(scene.a, first.link.a.front().name);
  const Op* in_b = op_in(scene.b, first.link.b.front().name);
  if (in_b == nullptr) return fault;
  const note::Module& module = *scene.b.module(*in_b->module);
  const note::Module* other = in_a == nullptr ? nullptr : scene.a.module(*in_a->module);
  Differences& settings = fault.part().settings;
  if (other != nullptr) {
    settings = scene.study.a.is_pytorch() == scene.study.b.is_pytorch()
                   ? differing_settings(other->settings, module.settings)
                   : differing_across_frameworks(other->settings, module.settings);
  }
  const bool is_run_twice = settings.empty() && !in_b->checkpoint.empty();
  if (is_run_twice) {
    fault.cause.evidence =
        "Activation checkpointing runs this layer twice per step, and it updates its statistics "
        "both times";
    fault.cause.fix =
        "keep the layer out of the checkpointed code, or freeze its statistics during "
        "recomputation";
  }
  place(fault, scene,
        is_run_twice ? in_b->checkpoint.front()
                     : Places(scene.b, scene.a).of_module(module, settings),
        other == nullptr ? "" : Places(scene.a, scene.b).of_module(*other, settings));
  return fault;
}

Fault fault_in_logged_value(const Scene& scene) {
  const std::string& name = scene.track(scene.symptom.track).name;
  Fault fault = new_fault(
      scene, Stage::kLogged,
      fmt::format("the logged value {} is computed differently from the same weights", name),
      likely_cause(scene.study).fix);
  fault.cause.evidence = "The training state agrees up to that point";
  fault.part().names = {name};
  fault.points = {{Role::kLogged, name}};
  const auto line_in = [&](const Trace& trace) -> std::string {
    for (const note::Landmark& each : trace.landmarks(What::kLog)) {
      if (!each.settings.empty() && each.settings.front() == name && !each.stack.empty())
        return each.stack.front();
    }
    return "";
  };
  place(fault, scene, line_in(scene.b), line_in(scene.a));
  return fault;
}

}  // namespace traindiff::commands::parity
