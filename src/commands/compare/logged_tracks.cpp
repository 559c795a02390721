// Pairs the values that scripts have logged.

#include <algorithm>
#include <charconv>
#include <map>

#include "base/text.hpp"
#include "commands/compare/tracks.hpp"
#include "compare/layouts/layout_search.hpp"

namespace traindiff::commands::parity {
namespace {

bool is_logged(const Declaration& tensor) { return tensor.name.find('@') != std::string::npos; }

struct Seen {
  Declaration tensor;
  int64_t frame = 1;
  int64_t step = 0;  // of a logged value: the updates before it
};

Track track_of(const FullRun& a, const Seen& x, const FullRun& b, const Seen& y) {
  Track track{.role = Role::kLogged,
              .link = {{{x.tensor.name}}, {{y.tensor.name}}},
              .shape = x.tensor.shape,
              .epsilon = coarser_epsilon(x.tensor, y.tensor),
              .frame = 1,
              .stored_in = {x.frame, y.frame}};
  const std::optional<compare::Values> of_a = a.read(x.frame, Kind::kActivation, x.tensor.name);
  const std::optional<compare::Values> of_b = b.read(y.frame, Kind::kActivation, y.tensor.name);
  if (of_a && of_b) {
    if (const auto found = compare::nearest_layout(*of_a, x.tensor.shape, *of_b, y.tensor.shape)) {
      track.link.layout = found->layout;
    }
  }
  return track;
}

std::map<std::string, std::vector<Seen>> logged_in(const FullRun& run) {
  std::map<std::string, std::vector<Seen>> series;
  for (int64_t frame = 1; frame <= run.steps() + 1; ++frame) {
    for (Declaration& tensor : run.tensors(frame, Kind::kActivation)) {
      if (!is_logged(tensor)) continue;
      const std::string name = tensor.name;
      const size_t at = name.rfind('@');
      Seen seen{std::move(tensor), frame};
      std::from_chars(name.data() + at + 1, name.data() + name.size(), seen.step);
      series[name.substr(0, at)].push_back(std::move(seen));
    }
  }
  return series;
}

// One side may log a value before the training that the other does not, or that was dropped since
// it came before the copied weights.
std::pair<size_t, size_t> first_of_both(const FullRun& a, const std::vector<Seen>& x,
                                        const FullRun& b, const std::vector<Seen>& y) {
  const auto gap = [&](std::pair<size_t, size_t> first) {
    const Track track = track_of(a, x[first.first], b, y[first.second]);
    const std::optional<compare::Values> of_a = read_track(a, Side::kA, track, *track.frame);
    const std::optional<compare::Values> of_b = read_track(b, Side::kB, track, *track.frame);
    return of_a && of_b && of_a->size() == of_b->size() ? compare::relative_distance(*of_a, *of_b)
                                                        : 1e300;
  };
  const auto at_step_zero = [](const std::vector<Seen>& series) -> size_t {
    return std::count_if(series.begin(), series.end() - 1,
                         [](const Seen& seen) { return seen.step == 0; });
  };
  const std::pair<size_t, size_t> later = {at_step_zero(x), at_step_zero(y)};
  const bool one_began_earlier = (later.first == 0) != (later.second == 0);
  return one_began_earlier && gap(later) < gap({0, 0}) ? later : std::pair<size_t, size_t>{0, 0};
}

}  // namespace

void add_logged_tracks(const FullRun& a, const FullRun& b, Tracks& tracks) {
  std::map<std::string, std::vector<Seen>> of_b = logged_in(b);
  std::vector<std::string> lone;
  for (const auto& [name, x] : logged_in(a)) {
    const auto y = of_b.extract(name);
    if (y.empty()) {
      lone.push_back(name);
      continue;
    }
    auto [i, j] = first_of_both(a, x, b, y.mapped());
    for (; i < x.size() && j < y.mapped().size(); ++i, ++j) {
      Track& track = tracks.all.emplace_back(track_of(a, x[i], b, y.mapped()[j]));
      track.name = name;
      track.frame = std::clamp<int64_t>(std::max(x[i].step, y.mapped()[j].step), 1, a.steps());
    }
    if (const size_t rest = x.size() - i + y.mapped().size() - j; rest > 0) {
      tracks.skipped.add(finding::ExtraLoggedValues{rest, name, i < x.size()});
    }
  }
  for (const auto& [name, series] : of_b) lone.push_back(name);
  tracks.skipped.add_names<finding::LoneLoggedValues>(lone);
}

}  // namespace traindiff::commands::parity
