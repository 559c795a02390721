#include "commands/compare/tables.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "tensor/difference.hpp"

namespace traindiff::commands::parity {
namespace {

using Cell = ResultTable::Cell;

constexpr size_t kBriefSteps = 12;
constexpr size_t kBriefLayers = 6;

Cell cell_of(const std::optional<double>& value) { return value ? Cell(*value) : Cell(); }

// The last frame that counts for the verdict.
int64_t last_judged(const Study& study) {
  const Judgement& judgement = study.judgement;
  if (judgement.first_outside) return judgement.first_outside->frame;
  return judgement.swamped_from.value_or(static_cast<int64_t>(judgement.frames.size()) - 1);
}

std::optional<double> loss_at(const Study& study, Side side, int64_t step) {
  for (const Track& track : study.tracks.all) {
    if (track.role != Role::kLoss) continue;
    if (const auto values = read_track(side == Side::kA ? study.a : study.b, side, track, step))
      return values->front();
  }
  return std::nullopt;
}

// A value that the script has logged under such a name, or else what its agent saw evaluated.
std::optional<double> evaluation_at(const FullRun& run, int64_t step) {
  for (const int64_t frame : {step, step + 1}) {
    for (const Declaration& tensor : run.tensors(frame, Kind::kActivation)) {
      const std::string& name = tensor.name;
      if (name.ends_with("@" + std::to_string(step)) && element_count(tensor.shape) == 1 &&
          (name.find("val") != std::string::npos || name.starts_with("test")) &&
          name.find("loss") != std::string::npos) {
        return run.read(frame, Kind::kActivation, name)->front();
      }
    }
  }
  double sum = 0;
  int count = 0;
  for (const auto& evaluation : run.recording().notes<note::Evaluation>()) {
    if (evaluation.step != step) continue;
    sum += std::strtod(evaluation.loss.c_str(), nullptr);
    ++count;
  }
  return count == 0 ? std::nullopt : std::optional(sum / count);
}

std::pair<Cell, Cell> gradient_norms(const Study& study, int64_t step) {
  double of_a = 0;
  double of_b = 0;
  bool has_any = false;
  for (size_t i = 0; i < study.tracks.all.size(); ++i) {
    const Measure& measure = study.measure({step, i});
    if (study.tracks.all[i].role != Role::kGradient || !measure.is_present) continue;
    has_any = true;
    of_a += std::pow(measure.norm, 2);
    of_b += std::pow(measure.factor * measure.norm, 2) + std::pow(measure.residual, 2);
  }
  return has_any ? std::pair<Cell, Cell>(std::sqrt(of_a), std::sqrt(of_b))
                 : std::pair<Cell, Cell>();
}

// Outside before within, then by the multiple of the noise. NaN is the worst.
std::pair<bool, double> badness(const Study& study, Position position) {
  const Ruling& ruling = study.judgement.at(position);
  const double size = study.is_fixed ? study.measure(position).relative() : ruling.ratio();
  return {ruling.grade == Grade::kOutside, std::isnan(size) ? HUGE_VAL : size};
}

bool counts(const Study& study, Position position) {
  const Grade grade = study.judgement.at(position).grade;
  return grade == Grade::kWithin || grade == Grade::kOutside;
}

std::optional<Position> worst_in(const Study& study, int64_t frame) {
  std::optional<Position> worst;
  for (size_t i = 0; i < study.tracks.all.size(); ++i) {
    const Position own{frame, i};
    if (counts(study, own) && (!worst || badness(study, own) > badness(study, *worst))) worst = own;
  }
  return worst;
}

std::string role_word(Role role) {
  constexpr std::array kWords = {"input",     "output", "loss",      "gradient", "update",
                                 "parameter", "buffer", "optimizer", "logged"};
  return kWords.at(static_cast<size_t>(role));
}

std::string grade_word(Grade grade) {
  return grade == Grade::kOutside ? "outside" : grade == Grade::kExcused ? "convention" : "";
}

// Each track where it is worst, up to the first difference; in the order in which a step computes.
std::vector<Position> worst_positions(const Study& study) {
  std::vector<Position> found;
  for (size_t i = 0; i < study.tracks.all.size(); ++i) {
    std::optional<Position> worst;
    for (int64_t frame = 0; frame <= last_judged(study); ++frame) {
      const Position own{frame, i};
      if (study.judgement.at(own).grade == Grade::kUnjudged) continue;
      if (!worst || badness(study, own) > badness(study, *worst)) worst = own;
    }
    if (worst) found.push_back(*worst);
  }
  std::stable_sort(found.begin(), found.end(), [&](Position x, Position y) {
    return std::max(study.track(x).role, Role::kLayerOutput) <
           std::max(study.track(y).role, Role::kLayerOutput);
  });
  return found;
}

}  // namespace

ResultTable step_table(const Study& study) {
  ResultTable table{.key = "steps",
                    .title = "Steps",
                    .columns = {{"step", "step"},
                                {"eval_loss_a", "eval loss A", 7},
                                {"eval_loss_b", "eval loss B", 7},
                                {"gradient_norm_a", "grad norm A", 7},
                                {"gradient_norm_b", "grad norm B", 7},
                                {"loss_a", "loss A", 7},
                                {"loss_b", "loss B", 7},
                                {"noise_multiple", "diff / noise"},
                                {"note", ""}}};
  const Judgement& judgement = study.judgement;
  const int64_t steps =
      std::min(study.measures.steps, static_cast<int64_t>(judgement.frames.size()) - 1);
  for (int64_t step = 1; step <= steps; ++step) {
    const auto [norm_a, norm_b] = gradient_norms(study, step);
    const std::optional<Position> worst = worst_in(study, step);
    const bool shows_ratio = worst && !study.is_fixed && step <= last_judged(study);
    std::string note;
    if (std::count(judgement.flip_steps.begin(), judgement.flip_steps.end(), step) > 0)
      note = "flip";
    if (judgement.swamped_from == step) note = "swamped";
    if (judgement.first_outside && judgement.first_outside->frame == step) note = "outside";
    table.rows.push_back(
        {{step, cell_of(evaluation_at(study.a, step)), cell_of(evaluation_at(study.b, step)),
          norm_a, norm_b, cell_of(loss_at(study, Side::kA, step)),
          cell_of(loss_at(study, Side::kB, step)),
          shows_ratio ? Cell(judgement.at(*worst).ratio()) : Cell(), note},
         steps <= static_cast<int64_t>(kBriefSteps) || step <= 5 || step + 2 > steps ||
             std::abs(step - last_judged(study)) <= 1});
  }
  return table;
}

ResultTable layer_table(const Study& study) {
  ResultTable table{.key = "layers",
                    .title = "Layers",
                    .columns = {{"name", "tensor"},
                                {"kind", "kind"},
                                {"step", "step"},
                                {"distance", "rel diff"},
                                {"noise", "noise"},
                                {"noise_multiple", "diff / noise"},
                                {"standing", ""}}};
  const std::vector<Position> positions = worst_positions(study);
  // One screen has the first difference among its neighbours, or else the worst rows.
  std::vector<size_t> shown(positions.size());
  for (size_t i = 0; i < shown.size(); ++i) shown[i] = i;
  const std::optional<Position>& first = study.judgement.first_outside;
  const auto centre = std::find_if(positions.begin(), positions.end(), [&](Position each) {
    return first && each.track == first->track;
  });
  std::stable_sort(shown.begin(), shown.end(), [&](size_t x, size_t y) {
    const auto away = [&](size_t i) {
      return std::abs(static_cast<ptrdiff_t>(i) - (centre - positions.begin()));
    };
    const auto weight = [&](size_t i) {
      return std::pair(counts(study, positions[i]), badness(study, positions[i]));
    };
    return first ? away(x) < away(y) : weight(x) > weight(y);
  });
  shown.resize(std::min(shown.size(), kBriefLayers));
  for (size_t i = 0; i < positions.size(); ++i) {
    const Ruling& ruling = study.judgement.at(positions[i]);
    const double size = study.measure(positions[i]).norm;
    const auto share = [&](double value) { return Cell(value == 0 ? 0 : value / size); };
    table.rows.push_back(
        {{study.track(positions[i]).name, role_word(study.track(positions[i]).role),
          std::min(positions[i].frame, study.measures.steps), share(ruling.distance),
          study.is_fixed ? Cell() : share(ruling.noise),
          study.is_fixed ? Cell() : Cell(ruling.ratio()), grade_word(ruling.grade)},
         std::find(shown.begin(), shown.end(), i) != shown.end()});
  }
  return table;
}

History history_of(const Study& study) {
  History history;
  history.measure = "relative L2 distance";
  const int64_t steps =
      std::min(study.measures.steps, static_cast<int64_t>(study.judgement.frames.size()) - 1);
  for (int64_t step = 0; step <= steps; ++step) {
    for (size_t i = 0; i < study.tracks.all.size(); ++i) {
      const Track& track = study.tracks.all[i];
      const Ruling& ruling = study.judgement.at({step, i});
      if (ruling.grade == Grade::kUnjudged) continue;
      const History::State state = ruling.grade == Grade::kOutside ? History::State::kDifferent
                                   : ruling.distance == 0          ? History::State::kEqual
                                                                   : History::State::kClose;
      const std::string name =
          track.name + (track.role == Role::kLayerInput ? std::string(kInputSuffix) : "");
      history.mark(history.row(kind_of(track.role), name), step,
                   {state, static_cast<float>(study.measure({step, i}).relative())});
    }
    for (const auto& [side, label] : {std::pair(Side::kA, "A"), std::pair(Side::kB, "B")}) {
      if (const auto loss = loss_at(study, side, step))
        history.add_point(History::Plot::kLoss, label, step, *loss);
    }
    if (const std::optional<Position> worst = worst_in(study, step);
        worst && study.measure(*worst).norm > 0) {
      const double size = study.measure(*worst).norm;
      history.add_point(History::Plot::kDeviation, "worst tensor", step,
                        study.judgement.at(*worst).distance / size);
      if (study.is_fixed) continue;
      history.add_point(History::Plot::kDeviation, "its tolerance", step,
                        kNoiseMargin * study.judgement.at(*worst).noise / size);
    }
  }
  return history;
}

std::vector<PartRow> part_rows(const Study& study,
                               const std::set<std::pair<Role, std::string>>& faulty) {
  const std::optional<Position>& first = study.judgement.first_outside;
  const int64_t step = std::clamp<int64_t>(first ? first->frame : 1, 1, study.measures.steps);
  std::vector<PartRow> rows;
  for (const auto& [role, title] : {std::pair(Role::kLayerOutput, ""),
                                    {Role::kLoss, "loss"},
                                    {Role::kGradient, "gradients"},
                                    {Role::kUpdate, "update"},
                                    {Role::kBuffer, "buffers"},
                                    {Role::kLogged, "logged values"}}) {
    std::optional<PartRow> whole;
    for (size_t i = 0; i < study.tracks.all.size() && step < std::ssize(study.measures.frames);
         ++i) {
      const Track& track = study.tracks.all[i];
      const Measure& measure = study.measure({step, i});
      if (!measure.is_present ||
          (is_of_layer(role) ? !is_of_layer(track.role) : track.role != role))
        continue;
      const bool is_faulty = faulty.contains({track.role, is_of_layer(role) ? track.point() : ""});
      PartRow row{title, title,
                  is_faulty ? PartRow::State::kFaulty
                  : study.judgement.at({step, i}).grade == Grade::kOutside
                      ? PartRow::State::kDiffers
                      : PartRow::State::kAgrees,
                  measure.norm > 0 ? measure.relative() : 0};
      if (!is_of_layer(role)) {
        whole = whole.value_or(row);
        if (whole->state == PartRow::State::kAgrees) whole->state = row.state;
        whole->distance = std::max(whole->distance, row.distance);
      } else if (track.role == Role::kLayerOutput || is_faulty) {
        const std::string before = track.role == Role::kLayerInput ? "the code before " : "";
        row.a = before + track.name;
        row.b = before + track.layers[1];
        rows.push_back(std::move(row));
      }
    }
    if (whole) rows.push_back(*whole);
  }
  return rows;
}

TensorRow row_at(const Study& study, Position position) {
  Track track = study.track(position);
  if (track.role == Role::kUpdate) track.role = Role::kWeights;
  const Kind kind = kind_of(track.role);
  const auto type_in = [&](const FullRun& run, Side side) {
    const int64_t frame =
        track.frame ? track.stored_in.at(static_cast<size_t>(side)) : position.frame;
    const auto tensor =
        run.find(frame, kind, (side == Side::kA ? track.link.a : track.link.b).front().name);
    const bool is_usual =
        tensor && compare::is_encodable(tensor->dtype) && encoding_of(tensor->dtype).parts == 1;
    const bool is_relaid =
        !tensor || !track.frame || element_count(tensor->shape) == element_count(track.shape);
    return TensorType{is_usual ? tensor->dtype : DType::kFloat64,
                      is_relaid ? track.shape : tensor->shape};
  };
  TensorRow row{.name = track.name,
                .kind = kind,
                .a = type_in(study.a, Side::kA),
                .b = type_in(study.b, Side::kB)};
  if (track.role == Role::kLogged && track.name.find("loss") != std::string::npos)
    row.kind = Kind::kLoss;
  const compare::Values of_a = read_track(study.a, Side::kA, track, position.frame).value();
  const compare::Values of_b = read_track(study.b, Side::kB, track, position.frame).value();
  if (of_a.size() == of_b.size()) {
    row.deviation =
        measure_deviation(compare::tensor_in_memory(track.name, row.a->dtype, track.shape, of_a),
                          compare::tensor_in_memory(track.name, row.b->dtype, track.shape, of_b));
  }
  return row;
}

std::vector<TensorRow> final_rows(const Study& study) {
  std::vector<TensorRow> rows;
  const auto last = static_cast<int64_t>(study.measures.frames.size()) - 1;
  for (size_t i = 0; i < study.tracks.all.size(); ++i) {
    const Role role = study.tracks.all[i].role;
    if (role != Role::kWeights && role != Role::kBuffer && role != Role::kOptimizer) continue;
    const Position position{
        study.measure({last, i}).is_present ? last : std::min(last, study.measures.steps), i};
    if (!study.measure(position).is_present || study.measure(position).plain_distance == 0)
      continue;
    TensorRow& row = rows.emplace_back(row_at(study, position));
    for (int64_t frame = last; frame >= 0; --frame) {
      // A parameter's update is the track after it.
      for (size_t own = i; own <= i + (role == Role::kWeights ? 1 : 0); ++own) {
        if (study.judgement.at({frame, own}).grade == Grade::kOutside)
          row.first_step = std::min(frame, study.measures.steps);
      }
    }
    row.within_tolerance = !row.first_step;
  }
  return rows;
}

double largest_ratio(const Study& study) {
  double largest = 0;
  for (int64_t frame = 0; frame <= last_judged(study); ++frame) {
    if (const std::optional<Position> worst = worst_in(study, frame))
      largest = std::max(largest, study.judgement.at(*worst).ratio());
  }
  return largest;
}

}  // namespace traindiff::commands::parity
