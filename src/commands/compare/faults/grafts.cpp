#include "commands/compare/faults/grafts.hpp"

#include <fmt/core.h>

#include <cmath>
#include <map>

#include "commands/compare/faults/gradients.hpp"
#include "commands/compare/given_values.hpp"

namespace traindiff::commands::parity {
namespace {

compare::Values scaled(compare::Values values, double factor) {
  for (double& value : values) value *= factor;
  return values;
}

class GraftWriter {
 public:
  GraftWriter(const Study& study, int64_t step, GivenValues& given)
      : study_(study), step_(step), given_(given) {}

  void add_layer(const Track& track, double unit) {
    const std::optional<compare::Values> values = read_track(study_.a, Side::kA, track, step_);
    const Assembly& in_b = track.joined->back();
    if (!values || values->size() != element_count(in_b.shape)) return;
    compare::Values whole(values->size());
    compare::View(in_b.shape, {}, track.link.layout).scatter(scaled(*values, unit), whole);
    for (size_t i = 0; track.is_shared && i < whole.size(); ++i) {
      if (!(*track.is_shared)[i]) whole[i] = NAN;
    }
    given_.add(step_, in_b, whole, "", track.suffixes.back());
  }

  void add_logged(const Track& track) {
    const std::optional<compare::Values> values = read_track(study_.a, Side::kA, track, step_);
    const std::string& name = track.link.b.front().name;
    const std::optional<Declaration> in_b =
        study_.b.find(track.stored_in.back(), Kind::kActivation, name);
    if (!values || !in_b || values->size() != element_count(in_b->shape)) return;
    compare::Values whole(values->size());
    compare::View(in_b->shape, {}, track.link.layout).scatter(*values, whole);
    for (const int rank : study_.b.rank_numbers())
      given_.add(rank, 0, "logged " + name, in_b->dtype, in_b->shape, whole);
  }

  // Several tracks may be pieces of one tensor of B's, so these are written by `flush`.
  void add_state(const Track& track, const std::string& prefix, double unit) {
    const std::optional<compare::Values> values = read_track(study_.a, Side::kA, track, step_);
    for (size_t i = 0; values && i < track.link.b.size(); ++i) {
      const compare::Piece& piece = track.link.b[i];
      std::optional<Assembly> assembly = study_.b.assembly(step_, kind_of(track.role), piece.name);
      // B may have given that parameter no gradient.
      if (!assembly) assembly = study_.b.assembly(step_, Kind::kParameter, piece.name);
      if (!assembly) continue;
      Pending& pending =
          pending_.try_emplace({prefix, piece.name}, Pending{*assembly}).first->second;
      pending.whole.resize(element_count(assembly->shape), NAN);
      const compare::View view(assembly->shape, piece.ranges, track.link.layout);
      // Of pieces that add up, the first takes it all.
      view.scatter(scaled(*values, i == 0 ? unit : 0), pending.whole);
      if (piece.ranges.empty()) flush();
    }
  }

  void flush() {
    for (const auto& [key, pending] : std::exchange(pending_, {})) {
      const auto& [prefix, name] = key;
      given_.add(step_, pending.assembly, pending.whole, prefix);
      const auto master = study_.b.assembly(step_, Kind::kOptimizer, name + kMasterSuffix);
      if (master && prefix == state_prefix(Kind::kParameter))
        given_.add(step_, *master, pending.whole, state_prefix(Kind::kOptimizer));
    }
  }

  static std::string state_prefix(Kind kind) {
    return fmt::format("state {} ", static_cast<int>(kind));
  }

 private:
  struct Pending {
    Assembly assembly;
    compare::Values whole;
  };

  const Study& study_;
  int64_t step_;
  GivenValues& given_;
  std::map<std::pair<std::string, std::string>, Pending> pending_;
};

}  // namespace

bool Units::is_near(const Units& other) const {
  return std::abs(layers / other.layers - 1) < kGross && std::abs(raw / other.raw - 1) < kGross;
}

void write_grafts(const fs::path& file, const Study& study, const Points& points,
                  const Units& units, int64_t last) {
  GivenValues given(file);
  for (int64_t step = 1; step <= last; ++step) {
    GraftWriter writer(study, step, given);
    const bool has_raw = has_raw_gradients(study.a, step) && has_raw_gradients(study.b, step);
    for (const Track& track : study.tracks.all) {
      const auto has = [&](Role role) { return points.contains({role, track.point()}); };
      if (is_of_layer(track.role)) {
        if (has(track.role)) writer.add_layer(track, 1);
        if (has(Role::kLayerGradient)) writer.add_layer(layer_gradient_of(track), units.layers);
      } else if (track.role == Role::kGradient) {
        const bool is_raw = has(Role::kRawGradient) && (has_raw || !study.b.is_pytorch());
        if (is_raw)
          writer.add_state(has_raw ? raw_gradient_of(track, study.a, study.b) : track, "raw ",
                           units.raw);
        if (has(Role::kGradient) || (has(Role::kRawGradient) && !is_raw))
          writer.add_state(track, "gradient ", 1);
      } else if (track.role == Role::kLogged) {
        if (has(track.role)) writer.add_logged(track);
      } else if (has(track.role)) {
        writer.add_state(track, GraftWriter::state_prefix(kind_of(track.role)), 1);
      }
    }
    writer.flush();
  }
}

}  // namespace traindiff::commands::parity
