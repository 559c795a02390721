#pragma once

#include <optional>
#include <set>

#include "commands/compare/faults/trace.hpp"
#include "commands/compare/study.hpp"

namespace traindiff::commands::parity {

using Stage = FaultyPart::Stage;

// Something of B's that can be replaced with A's: the role of a track, and its point or name.
using Point = std::pair<Role, std::string>;
using Points = std::set<Point>;

// A part of B that is suspected of giving other results from the same inputs.
struct Fault {
  Cause cause;                  // not yet proved
  Points points;                // its results, forward and backward
  Points marks;                 // the values of layers among them that were seen to be wrong
  std::set<std::string> lines;  // of B's code that it spans
  bool is_one_line = false;     // so a proof of the part is one of that line
  bool includes_loss = false;   // whose own value then stays B's, and does not count
  bool is_about_precision = false;
  bool has_sign = false;      // of its own in the code, for one in the backward pass
  Points widened;             // further results, which its graph did not show
  bool replaces_all = false;  // gradients, which hides any fault before it
  size_t symptom = 0;         // the track at which it first showed

  FaultyPart& part() { return *cause.part; }
  const FaultyPart& part() const { return *cause.part; }
};

// The step at which a study first leaves its noise.
struct Scene {
  Scene(const Study& of, const Points& replaced)
      : study(of),
        symptom(*of.judgement.first_outside),
        step(symptom.frame),
        a(of.a, step),
        b(of.b, step),
        grafted(replaced) {}

  const Track& track(size_t i) const { return study.tracks.all[i]; }
  const Measure& measure(size_t i) const { return study.measure({step, i}); }
  const Ruling& ruling(size_t i) const { return study.judgement.at({step, i}); }
  TrackNumbers present(std::initializer_list<Role> roles) const;
  TrackNumbers outside(std::initializer_list<Role> roles) const;
  // For the track of a gradient. Under a fixed tolerance it is the weights that are judged.
  bool is_update_off(size_t gradient) const {
    return ruling(gradient - 1).grade == Grade::kOutside ||
           ruling(gradient - 2).grade == Grade::kOutside;
  }

  const Study& study;
  Position symptom;
  int64_t step;
  Trace a;
  Trace b;
  const Points& grafted;  // in this run of B
};

// The smallest part that could account for the first difference.
std::optional<Fault> find_fault(const Scene& scene);

// These are its parts.
Fault new_fault(const Scene& scene, Stage stage, std::string summary, std::string fix);
std::optional<Fault> fault_in_forward_pass(const Scene& scene);
Fault fault_in_loss(const Scene& scene);
Fault fault_in_recomputation(const Scene& scene);
// Between the value of that track and the next layers.
Fault fault_in_backward_pass(const Scene& scene, size_t anchor);
std::optional<Fault> fault_in_gradients(const Scene& scene);
Fault missing_reduction(const Scene& scene, const TrackNumbers& gradients);
Fault fault_in_update(const Scene& scene);
Fault fault_in_buffers(const Scene& scene);
Fault fault_in_logged_value(const Scene& scene);
std::optional<Fault> lost_tie(const Scene& scene);

}  // namespace traindiff::commands::parity
