#include "compare/passes/units.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "compare/passes/gap.hpp"

namespace traindiff::compare {
namespace {

using Layout = Reading::Layout;

constexpr size_t kMostPaddings = 3;
constexpr int kMostNearRows = 64;

bool mentions(const std::string& name, std::initializer_list<const char*> words) {
  return std::any_of(words.begin(), words.end(),
                     [&](const char* word) { return name.find(word) != std::string::npos; });
}

bool is_of_decoder(const Array& input) { return input.name.starts_with("decoder_"); }

uint64_t chained(uint64_t context, int64_t id) {
  return digest_of_chunk_hashes(std::array{context, static_cast<uint64_t>(id)}).low;
}

class UnitReader {
 public:
  UnitReader(const PassLog& log, const Reading& reading, RowCatalog& catalog)
      : log_(log), catalog_(catalog), units_{.log = &log, .reading = reading} {}

  Units read() && {
    for (const Pass& pass : log_.passes()) {
      const Array* input = main_input(pass);
      const Frame frame = input == nullptr ? Frame() : frame_of(pass, *input);
      units_.frames.push_back(frame);
      ends_.emplace_back(frame.rows);
      if (frame.columns > 0) {
        add_tokens(pass, *input, frame);
      } else if (input != nullptr || !pass.outputs.empty()) {
        add_rows(input, frame);
      }
      by_step_[{pass.rank, pass.step}] = latest_[pass.model] = current();
    }
    return std::move(units_);
  }

 private:
  size_t current() const { return units_.frames.size() - 1; }

  Frame frame_of(const Pass& pass, const Array& input) const {
    const Shape& shape = input.shape;
    const Layout layout = units_.reading.layout;
    if (layout == Layout::kUnbatched)
      return {1, !input.is_float() && shape.size() == 1 ? shape[0] : 0};
    const bool is_sequence =
        input.is_float() ? shape.size() == 3 && layout != Layout::kRows : shape.size() == 2;
    if (!is_sequence) return {shape[0]};
    if (layout == Layout::kTimeMajor && pass.may_be_time_major) return {shape[1], shape[0], true};
    return {shape[0], shape[1]};
  }

  void add_rows(const Array* input, const Frame& frame) {
    for (int64_t row = 0; row < frame.rows; ++row) {
      Unit unit{.pass = current(), .row = row};
      if (input != nullptr) {
        const Slice slice = slices_of_row(input->shape, frame, row).front();
        const Values values = log_.read(*input, slice);
        unit.id = catalog_.number_of(log_, *input, slice, values);
        unit.is_in_constant_row = values.size() > 1 && is_constant(values);
      }
      unit.context = unit.sequence = chained(1, unit.id);
      units_.all.push_back(unit);
    }
  }

  // The pass whose rows this one goes on from.
  std::optional<size_t> earlier_pass(const Pass& pass, const Frame& frame,
                                     int64_t mask_columns) const {
    const auto told = by_step_.find({pass.rank, pass.continues});
    const auto latest = latest_.find(pass.model);
    if (pass.earlier_rows && latest != latest_.end()) return latest->second;
    const bool seems_to =
        mask_columns > frame.columns || (frame.columns == 1 && units_.reading.chains_single_tokens);
    if (told == by_step_.end() && (!seems_to || latest == latest_.end())) return std::nullopt;
    const size_t earlier = told != by_step_.end() ? told->second : latest->second;
    const int64_t rows = units_.frames[earlier].rows;
    return rows == frame.rows || rows == 1 ? std::optional(earlier) : std::nullopt;
  }

  std::optional<size_t> end_behind(const Pass& pass, size_t earlier, int64_t row) const {
    const std::vector<std::optional<size_t>>& ends = ends_[earlier];
    if (pass.earlier_rows && row < pass.earlier_rows->shape.at(0))
      row = static_cast<int64_t>(log_.read(*pass.earlier_rows).at(row));
    return ends.empty() ? std::nullopt : ends[std::min<size_t>(row, ends.size() - 1)];
  }

  // By column; nothing for padding.
  std::vector<std::optional<int64_t>> ids_of(const Array& input, const Frame& frame, int64_t row) {
    const Slice of_row =
        frame.rows == 1 ? whole(input.shape) : along(input.shape, frame.is_time_major ? 1 : 0, row);
    const Values values = log_.read(input, of_row);
    std::vector<std::optional<int64_t>> ids(frame.columns);
    const auto width = static_cast<int64_t>(values.size()) / frame.columns;
    for (int64_t column = 0; column < frame.columns; ++column) {
      const Values own(values.begin() + column * width, values.begin() + (column + 1) * width);
      if (!input.is_float()) {
        ids[column] = static_cast<int64_t>(own.front());
      } else if (norm(own) != 0) {
        Slice slice = of_row;
        slice.positions[frame.is_time_major ? 0 : 1] = column;
        ids[column] = catalog_.number_of(log_, input, slice, own);
      }
    }
    const auto strip = [&](auto first, auto end) {
      for (; first != end && *first == units_.reading.padding; ++first) first->reset();
    };
    if (units_.reading.pads_front) {
      strip(ids.begin(), ids.end());
    } else {
      strip(ids.rbegin(), ids.rend());
    }
    return ids;
  }

  void add_tokens(const Pass& pass, const Array& input, const Frame& frame) {
    const Array* mask = mask_input(pass);
    if (mask != nullptr && (mask->shape[0] != frame.rows || mask->shape[1] < frame.columns))
      mask = nullptr;
    const std::optional<size_t> earlier =
        earlier_pass(pass, frame, mask == nullptr ? 0 : mask->shape[1]);
    units_.has_chains |= earlier.has_value();
    units_.are_tokens |= !input.is_float();
    for (int64_t row = 0; row < frame.rows; ++row) {
      std::vector<std::optional<int64_t>> ids = ids_of(input, frame, row);
      std::optional<size_t> previous = earlier ? end_behind(pass, *earlier, row) : std::nullopt;
      if (mask != nullptr) {
        Values shown = log_.read(*mask, along(mask->shape, 0, row));
        const bool hides_by_truth = mentions(mask->name, {"padding"});
        for (double& each : shown) each = (each != 0) != hides_by_truth ? 1 : 0;
        const auto own = shown.end() - frame.columns;
        for (int64_t column = 0; column < frame.columns; ++column) {
          if (own[column] == 0) ids[column].reset();
        }
        // A cache may have been cut back, as in speculative decoding.
        const double kept = std::accumulate(shown.begin(), own, 0.0);
        while (kept > 0 && previous && static_cast<double>(units_.all[*previous].position) >= kept)
          previous = units_.all[*previous].previous;
      }
      add_sequence(row, ids, previous);
    }
  }

  void add_sequence(int64_t row, const std::vector<std::optional<int64_t>>& ids,
                    std::optional<size_t> previous) {
    std::vector<Unit>& all = units_.all;
    const size_t first = all.size();
    const bool is_whole = !previous;
    for (size_t column = 0; column < ids.size(); ++column) {
      if (!ids[column]) continue;
      all.push_back({.pass = current(),
                     .row = row,
                     .column = static_cast<int64_t>(column),
                     .id = *ids[column],
                     .position = previous ? all[*previous].position + 1 : 0,
                     .context = chained(previous ? all[*previous].context : 0, *ids[column]),
                     .previous = previous});
      previous = all.size() - 1;
    }
    const bool is_constant =
        is_whole && ids.size() > 1 && std::equal(ids.begin() + 1, ids.end(), ids.begin());
    for (size_t i = first; i < all.size(); ++i) {
      all[i].sequence = all.back().context;
      all[i].is_last = i + 1 == all.size();
      all[i].is_in_constant_row = is_constant;
    }
    ends_.back()[row] = previous;
  }

  const PassLog& log_;
  RowCatalog& catalog_;
  Units units_;
  std::vector<std::vector<std::optional<size_t>>> ends_;  // by pass and row: the last unit
  std::map<std::pair<int, int64_t>, size_t> by_step_;
  std::map<std::string, size_t> latest_;  // by model
};

// Padding makes rows equally long, so its runs at their ends vary within a batch, or are long. A
// token that marks a start or an end is part of the text.
void add_paddings(const PassLog& log, bool at_front, std::vector<Reading>& readings) {
  constexpr int64_t kLongRun = 3;
  std::map<int64_t, int64_t> lengths;  // of all such runs, by token
  for (const Pass& pass : log.passes()) {
    const Array* input = main_input(pass);
    if (input == nullptr || input->is_float() || input->shape.size() != 2) continue;
    std::multiset<std::pair<int64_t, int64_t>> runs;
    for (int64_t row = 0; row < input->shape[0]; ++row) {
      Values ids = log.read(*input, along(input->shape, 0, row));
      if (!at_front) std::reverse(ids.begin(), ids.end());
      runs.emplace(ids.front(), std::find_if(ids.begin(), ids.end(), [&](double id) {
                                  return id != ids.front();
                                }) - ids.begin());
    }
    for (const auto& [id, length] : runs) {
      if (length >= kLongRun || runs.count({id, length}) < runs.size())
        lengths[id] += length * length;
    }
  }
  std::multimap<int64_t, int64_t, std::greater<>> longest_first;
  for (const auto& [id, length] : lengths) longest_first.emplace(length, id);
  size_t count = 0;
  for (const auto& [length, id] : longest_first) {
    if (count++ < kMostPaddings || id == 0)
      readings.push_back({.pads_front = at_front, .padding = id});
  }
}

}  // namespace

int64_t RowCatalog::number_of(const PassLog& log, const Array& array, const Slice& slice,
                              const Values& values) {
  const Digest digest = digest_of_text(
      {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double)});
  const auto [entry, is_new] = exact_.try_emplace(digest, static_cast<int64_t>(exact_.size()));
  const double size = std::transform_reduce(values.begin(), values.end(), 0.0, std::plus(),
                                            [](double x) { return std::abs(x); });
  if (!is_new || !std::isfinite(size)) return entry->second;
  const double tolerance = array.is_float() ? epsilon_ : 0;
  auto near = by_size_.lower_bound(size * (1 - tolerance));
  for (int tries = 0;
       tries < kMostNearRows && near != by_size_.end() && near->first <= size * (1 + tolerance);
       ++near) {
    const Known& known = near->second;
    if (known.log == &log || known.slice.size() != slice.size()) continue;
    ++tries;
    for (const Values& other : layouts_of(known.log->read(*known.array, known.slice),
                                          known.slice.free_shape(), slice.free_shape(), false)) {
      if (other.size() == values.size() && gap_between(values, other).share() <= tolerance)
        return entry->second = known.number;
    }
  }
  by_size_.emplace(size, Known{&log, &array, slice, entry->second});
  return entry->second;
}

std::vector<Slice> Units::slices(size_t unit, const Array& array) const {
  const Unit& own = all[unit];
  const Frame& frame = frames[own.pass];
  if (frame.columns <= 1) return slices_of_row(array.shape, frame, own.row);
  std::vector<Slice> found = slices_of_token(array.shape, frame, own.row, own.column);
  if (!own.is_last) return found;
  for (Slice& slice : slices_of_row(array.shape, frame, own.row)) found.push_back(std::move(slice));
  return found;
}

const Array* main_input(const Pass& pass) {
  const auto rank = [](const Array& input) {
    if (input.shape.empty() || element_count(input.shape) == 0) return 0;
    if (mentions(input.name, {"mask", "position", "_pos", "type_ids", "length", "label", "target"}))
      return 1;
    return is_of_decoder(input) ? 3 : 2;
  };
  const auto best = std::max_element(
      pass.inputs.begin(), pass.inputs.end(),
      [&](const Array& left, const Array& right) { return rank(left) < rank(right); });
  return best == pass.inputs.end() || rank(*best) == 0 ? nullptr : &*best;
}

const Array* mask_input(const Pass& pass) {
  const Array* input = main_input(pass);
  const auto found = std::find_if(pass.inputs.begin(), pass.inputs.end(), [&](const Array& each) {
    return &each != input && mentions(each.name, {"mask"}) && each.shape.size() == 2 &&
           is_of_decoder(each) == is_of_decoder(*input);
  });
  return found == pass.inputs.end() ? nullptr : &*found;
}

Units read_units(const PassLog& log, const Reading& reading, RowCatalog& catalog) {
  return UnitReader(log, reading, catalog).read();
}

std::vector<Reading> other_readings(const PassLog& log) {
  const auto any_pass = [&](const auto& suits) {
    return std::any_of(log.passes().begin(), log.passes().end(), [&](const Pass& pass) {
      const Array* input = main_input(pass);
      return input != nullptr && suits(pass, *input);
    });
  };
  std::vector<Reading> readings;
  for (const bool at_front : {false, true}) add_paddings(log, at_front, readings);
  if (any_pass([](const Pass& pass, const Array&) { return pass.may_be_time_major; }))
    readings.push_back({Layout::kTimeMajor});
  if (any_pass([](const Pass&, const Array& it) { return it.is_float() && it.shape.size() == 3; }))
    readings.push_back({Layout::kFrames});
  if (any_pass([](const Pass&, const Array& it) {
        return !it.is_float() && it.shape.size() == 2 && it.shape[1] == 1;
      }))
    readings.push_back({.chains_single_tokens = false});
  readings.push_back({Layout::kUnbatched});
  return readings;
}

}  // namespace traindiff::compare
