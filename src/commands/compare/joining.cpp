#include "commands/compare/joining.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <tuple>

namespace traindiff::commands::parity {
namespace {

constexpr int64_t kMostExamples = 8192;
constexpr double kSameExample = 1e-2;

// What becomes of the parts that different members hold.
enum class Across : uint8_t { kInARow, kDistinctInARow, kLastAxis, kSum };

using Member = std::pair<int, int64_t>;

Member member_of(const Part& part) { return {part.rank, part.member}; }

// All but the last axis become one, as for a head that is run on chunks of tokens.
Parts as_rows(Parts parts) {
  for (Part& part : parts) {
    const int64_t width = std::max<int64_t>(part.shape.back(), 1);
    part.shape = {static_cast<int64_t>(element_count(part.shape)) / width, width};
  }
  return parts;
}

// Only sequences, along the second axis, may have other lengths.
bool can_follow(const Parts& parts, size_t axis) {
  const Shape& first = parts.front().shape;
  return axis < first.size() && std::all_of(parts.begin(), parts.end(), [&](const Part& part) {
           for (size_t i = 0; i < first.size() && part.shape.size() == first.size(); ++i) {
             if (i != axis && i != 1 && part.shape[i] != first[i]) return false;
           }
           return part.shape.size() == first.size();
         });
}

std::optional<Join> join(const Parts& parts, size_t axis, Across across) {
  if (!can_follow(parts, axis)) return std::nullopt;
  Assembly whole{.grid = Shape(parts.front().shape.size()), .dtype = parts.front().dtype};
  const size_t last = whole.grid.size() - 1;
  if (across == Across::kLastAxis && last == axis) return std::nullopt;
  if (across == Across::kSum) whole.overlap = Assembly::Overlap::kSum;
  struct Place {
    Shape origin;
    Shape shape;
    Digest digest;
  };
  std::map<Member, int64_t> calls;
  std::multimap<int64_t, Place> places;  // by the number of the call among its member's
  for (const Part& part : parts) {
    const int64_t call = calls[member_of(part)]++;
    Shape origin(whole.grid.size());
    origin[axis] = whole.grid[axis];
    for (auto [each, end] = places.equal_range(call); each != end; ++each) {
      const Place& earlier = each->second;
      if (across == Across::kInARow) break;
      if (across == Across::kDistinctInARow && earlier.digest != part.digest) continue;
      origin = earlier.origin;
      if (across == Across::kLastAxis) origin[last] += earlier.shape[last];
    }
    places.emplace(call, Place{origin, part.shape, part.digest});
    whole.shares.push_back({part.rank, part.name, box_at(origin, part.shape), part.key});
    for (size_t i = 0; i <= last; ++i)
      whole.grid[i] = std::max(whole.grid[i], origin[i] + part.shape[i]);
  }
  whole.shape = whole.grid;
  return Join{std::move(whole), axis};
}

// Such as positions, which every micro-batch has alike.
std::optional<Join> as_one(const Parts& parts) {
  Assembly whole{
      .grid = parts.front().shape, .shape = parts.front().shape, .dtype = parts.front().dtype};
  for (const Part& part : parts) {
    if (part.digest != parts.front().digest || part.shape != whole.grid) return std::nullopt;
    whole.shares.push_back({part.rank, part.name, box_at({}, part.shape), part.key});
  }
  return Join{std::move(whole), 0};
}

// The examples of one side. In another layout, only the sums over each can be compared.
class Examples {
 public:
  Examples(const compare::Values& values, const Assembly& assembly, bool as_sums)
      : values_(values), covered_(assembly.coverage()), count_(assembly.shape.front()) {
    if (!as_sums) return;
    compare::Values sums;
    for (int64_t i = 0; i < count_; ++i) {
      const std::span<const double> row(values.data() + i * width(), width());
      sums.push_back(std::reduce(row.begin(), row.end()));
      sums.push_back(compare::norm(row));
    }
    values_ = std::move(sums);
    covered_.assign(values_.size(), true);
  }

  // The square of it, or anything above `limit`.
  double distance(int64_t own, const Examples& others, int64_t other, double limit) const {
    double squares = 0;
    for (int64_t k = 0; k < width() && squares <= limit; ++k) {
      const int64_t x = own * width() + k;
      const int64_t y = other * width() + k;
      if (covered_[x] && others.covered_[y]) squares += std::pow(values_[x] - others.values_[y], 2);
    }
    return squares;
  }

  double size(int64_t own) const {
    return compare::norm(std::span(values_.data() + own * width(), width()));
  }

 private:
  int64_t width() const { return std::ssize(values_) / count_; }

  compare::Values values_;
  std::vector<bool> covered_;
  int64_t count_;
};

}  // namespace

Parts stored_parts(const FullRun& run, int64_t step, Kind kind, Parts parts) {
  Parts stored;
  for (Part& part : parts) {
    const compare::Sighting* seen = run.sighting(part.rank, step, kind, part.name);
    if (seen == nullptr || seen->tensor.byte_size() == 0) continue;
    part.shape = seen->tensor.shape.empty() ? Shape{1} : seen->tensor.shape;
    if (encoding_of(seen->tensor.dtype).parts == 2) part.shape.push_back(2);
    part.dtype = seen->tensor.dtype;
    part.digest = seen->entry.digest;
    stored.push_back(std::move(part));
  }
  std::stable_sort(stored.begin(), stored.end(), [](const Part& x, const Part& y) {
    return std::tie(x.micro_batch, x.rank, x.member) < std::tie(y.micro_batch, y.rank, y.member);
  });
  return stored;
}

std::vector<Parts> by_call(const Parts& parts) {
  std::map<std::pair<int64_t, Member>, size_t> counts;
  std::vector<Parts> calls;
  for (const Part& part : parts) {
    const size_t call = counts[{part.micro_batch, member_of(part)}]++;
    calls.resize(std::max(calls.size(), call + 1));
    calls[call].push_back(part);
  }
  const bool is_even = !calls.empty() && calls.front().size() == calls.back().size();
  return is_even || calls.empty() ? calls : std::vector<Parts>(1, parts);
}

std::vector<Join> ways_to_join(const Parts& parts) {
  std::vector<Join> ways;
  const auto add = [&](std::optional<Join> way) {
    if (way) ways.push_back(*std::move(way));
  };
  if (parts.size() <= 1) {
    if (!parts.empty()) add(as_one(parts));
    return ways;
  }
  const bool has_members = std::any_of(parts.begin(), parts.end(), [&](const Part& part) {
    return member_of(part) != member_of(parts.front());
  });
  for (const Across across :
       {Across::kInARow, Across::kDistinctInARow, Across::kLastAxis, Across::kSum}) {
    if (across != Across::kInARow && !has_members) continue;
    add(join(parts, 0, across));
    if (parts.front().shape.size() > 2) add(join(parts, 1, across));
  }
  add(join(as_rows(parts), 0, Across::kInARow));
  add(as_one(parts));
  return ways;
}

bool pad_alike(Assembly& x, Assembly& y) {
  const bool has_sequences = x.grid.size() == (encoding_of(x.dtype).is_float() ? 3 : 2);
  if (!has_sequences || x.grid.size() != y.grid.size()) return false;
  Shape grid = x.grid;
  grid[1] = y.grid[1];
  if (grid != y.grid) return false;
  grid[1] = std::max(x.grid[1], y.grid[1]);
  x.grid = x.shape = y.grid = y.shape = grid;
  return true;
}

std::optional<std::vector<int64_t>> order_of_examples(const compare::Values& a,
                                                      const Assembly& of_a,
                                                      const compare::Values& b,
                                                      const Assembly& of_b) {
  const int64_t count = of_a.shape.front();
  if (count < 2 || count > kMostExamples || count != of_b.shape.front() || a.size() != b.size())
    return std::nullopt;
  const Examples in_a(a, of_a, of_a.shape != of_b.shape);
  const Examples in_b(b, of_b, of_a.shape != of_b.shape);
  if (in_a.distance(0, in_a, 1, 0) == 0 && in_a.distance(0, in_a, count - 1, 0) == 0)
    return std::nullopt;
  std::vector<int64_t> order;
  std::vector<bool> is_taken(count);
  for (int64_t i = 0; i < count; ++i) {
    double least = std::pow(kSameExample * in_b.size(i), 2);
    std::optional<int64_t> nearest;
    for (int64_t k = 0; k < count && (!nearest || least > 0); ++k) {
      const int64_t place = (i + k) % count;
      const double apart = is_taken[place] ? HUGE_VAL : in_b.distance(i, in_a, place, least);
      if (apart < least || (apart == least && !nearest))
        std::tie(least, nearest) = std::pair(apart, place);
    }
    if (!nearest) return std::nullopt;
    is_taken[*nearest] = true;
    order.push_back(*nearest);
  }
  return order;
}

}  // namespace traindiff::commands::parity
