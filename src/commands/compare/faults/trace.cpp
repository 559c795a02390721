#include "commands/compare/faults/trace.hpp"

#include <algorithm>
#include <cmath>

#include "causes/locators/place.hpp"

namespace traindiff::commands::parity {
namespace {

Moments moments_of(const note::Op& op) {
  Moments moments{};
  for (size_t i = 0; i < moments.size() && i < op.moments.size(); ++i)
    moments.at(i) = std::strtod(op.moments[i].c_str(), nullptr);
  return moments;
}

// Rounding errors mostly cancel in a sum, so in a narrow type it is nearer than each value.
double tolerance_of(const Op& op) {
  const double epsilon = compare::epsilon_of(dtype_named(op.dtype).value_or(DType::kFloat32));
  return std::max(std::min(16 * epsilon, 2e-6), epsilon / 2);
}

}  // namespace

std::string Op::signature() const { return name + "(" + joined(arguments, ", ") + ")"; }

bool Op::is_at_place_of(const Op& other) const {
  return role == other.role && name == other.name && library == other.library &&
         stack.empty() == other.stack.empty() &&
         (stack.empty() || stack.front() == other.stack.front());
}

int64_t last_traced_step(const FullRun& run) {
  int64_t last = 0;
  for (const note::Op& op : run.recording().notes<note::Op>()) last = std::max(last, op.step);
  return last;
}

Trace::Trace(const FullRun& run, int64_t step) : run_(run) {
  read_ops(step);
  const auto add_texts = [&](const Lines& stack) {
    for (const std::string& line : stack) texts_.insert(text_of(line));
  };
  for (const Op& op : ops_) add_texts(op.stack);
  for (note::Module& module : run.recording().notes<note::Module>()) {
    add_texts(module.stack);
    if (module.step <= step) modules_[module.name] = std::move(module);
  }
  for (const note::Landmark& each : run.recording().notes<note::Landmark>()) add_texts(each.stack);
  for (const note::Group& each : run.recording().notes<note::Group>()) add_texts(each.stack);
  texts_.erase("");
}

void Trace::read_ops(int64_t step) {
  using Key = std::tuple<std::string, std::optional<std::string>, Lines, int>;
  std::map<int64_t, std::map<Key, int>> counts;
  std::map<Key, size_t> places;
  for (const note::Op& op : run_.recording().notes<note::Op>()) {
    if (op.step != step) continue;
    Key key(op.name, op.module, op.stack, 0);
    const int earlier = counts[op.rank][key]++;
    std::get<int>(key) = earlier;
    if (op.rank == run_.rank_numbers().front() && op.id == std::ssize(ops_)) {
      places[key] = ops_.size();
      ops_.push_back({op});
      if (!op.moments.empty()) ops_.back().sums.assign(2, moments_of(op));
    } else if (const auto place = places.find(key);
               place != places.end() && !ops_[place->second].sums.empty()) {
      Moments& total = ops_[place->second].sums.back();
      std::transform(total.begin(), total.end(), moments_of(op).begin(), total.begin(),
                     std::plus());
    }
  }
  for (Op& op : ops_) {
    for (const std::string& input : op.inputs) {
      if (const size_t maker = std::stoul(input); maker < ops_.size()) {
        op.makers.push_back(maker);
        ops_[maker].users.push_back(op.id);
      }
    }
    for (const Moments& sums : op.sums) by_count_.emplace(sums[0], std::pair(&op, sums));
  }
}

Ops Trace::with_role(note::Op::Role role) const {
  Ops found;
  for (const Op& op : ops_) {
    if (op.role == role) found.push_back(&op);
  }
  return found;
}

const Op* Trace::value(const std::string& name) const {
  const auto found = std::find_if(ops_.begin(), ops_.end(), [&](const Op& op) {
    return op.role == note::Op::Role::kValue && op.name == name;
  });
  return found == ops_.end() ? nullptr : &*found;
}

const note::Module* Trace::module(const std::string& name) const {
  const auto found = modules_.find(name);
  return found == modules_.end() ? nullptr : &found->second;
}

std::string Trace::owner_of(const std::string& tensor) const {
  std::string name = compare::parent_of(tensor);
  while (!name.empty() && !modules_.contains(name)) name = compare::parent_of(name);
  return name;
}

std::vector<note::Landmark> Trace::landmarks(What what) const {
  std::vector<note::Landmark> found = run_.recording().notes<note::Landmark>();
  std::erase_if(found, [&](const note::Landmark& each) { return each.what != what; });
  return found;
}

Ops Trace::walk(const Ops& from, std::vector<size_t> Op::*next,
                const std::function<bool(const Op&)>& stops) const {
  std::set<size_t> seen;
  std::set<const Op*> found;
  for (Ops waiting = from; !waiting.empty();) {
    const Op* op = waiting.back();
    waiting.pop_back();
    for (const size_t other : op->*next) {
      if (!seen.insert(other).second || stops(ops_[other])) continue;
      found.insert(&ops_[other]);
      waiting.push_back(&ops_[other]);
    }
  }
  return {found.begin(), found.end()};
}

Ops Trace::before(const Ops& ends, const std::function<bool(const Op&)>& stops) const {
  return walk(ends, &Op::makers, stops);
}

Ops Trace::after(const Ops& starts, const std::function<bool(const Op&)>& stops) const {
  return walk(starts, &Op::users, stops);
}

bool Trace::has_result_of(const Op& other) const {
  for (const Moments& y : other.sums) {
    for (auto [each, end] = by_count_.equal_range(y[0]); each != end; ++each) {
      const auto& [op, x] = each->second;
      const double tolerance = std::max(tolerance_of(*op), tolerance_of(other));
      if (std::abs(x[1] - y[1]) <= tolerance * x[2] && std::abs(x[2] - y[2]) <= tolerance * x[2] &&
          std::abs(x[3] - y[3]) <= 2 * tolerance * x[3])
        return true;
    }
  }
  return false;
}

std::string Trace::text_of(const std::string& line) const {
  const auto [known, is_new] = lines_.try_emplace(line);
  if (is_new) known->second = causes::placed({}, Site::of(line), run_.recording()).source;
  return known->second;
}

}  // namespace traindiff::commands::parity
