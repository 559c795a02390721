#pragma once

#include <array>
#include <functional>
#include <map>
#include <set>

#include "causes/locators/place.hpp"
#include "commands/compare/full_run.hpp"

namespace traindiff::commands::parity {

// The count, the sum, the absolute sum and the sum of squares of some values.
using Moments = std::array<double, 4>;

struct Op : note::Op {
  std::vector<size_t> makers;  // of its inputs
  std::vector<size_t> users;
  std::vector<Moments> sums;  // of the first rank, and of all together

  // Its name with its plain arguments.
  std::string signature() const;
  // Whether it is the same op in the code, in whichever layer.
  bool is_at_place_of(const Op& other) const;
};
using Ops = std::vector<const Op*>;

// What one side has told of its code in one step: the graph of its ops, its modules and its lines.
class Trace {
 public:
  using What = note::Landmark::What;

  Trace(const FullRun& run, int64_t step);
  Trace(const Trace&) = delete;

  const FullRun& run() const { return run_; }
  bool has_ops() const { return !ops_.empty(); }
  Ops with_role(note::Op::Role role) const;
  // Null where there is none.
  const Op* value(const std::string& name) const;
  const note::Module* module(const std::string& name) const;
  // The innermost module that holds a tensor, or "".
  std::string owner_of(const std::string& tensor) const;
  std::vector<note::Landmark> landmarks(What what) const;

  // What `ends` are computed from, or what is computed from them, in the order of the step. The
  // walk leaves out an op at which it `stops`.
  Ops before(const Ops& ends, const std::function<bool(const Op&)>& stops) const;
  Ops after(const Ops& starts, const std::function<bool(const Op&)>& stops) const;

  // Whether any op here gave the values that `other`, of the other side, did.
  bool has_result_of(const Op& other) const;

  // `line` is an entry of a stack, as "train.py:12".
  std::string text_of(const std::string& line) const;
  bool has_text(const std::string& text) const { return texts_.contains(text); }

 private:
  Ops walk(const Ops& from, std::vector<size_t> Op::*next,
           const std::function<bool(const Op&)>& stops) const;
  void read_ops(int64_t step);

  const FullRun& run_;
  std::vector<Op> ops_;
  std::multimap<double, std::pair<const Op*, Moments>> by_count_;
  std::map<std::string, note::Module> modules_;
  mutable std::map<std::string, std::string> lines_;
  std::set<std::string> texts_;  // of every line that has run
};

// The last step whose ops were noted, or 0.
int64_t last_traced_step(const FullRun& run);

}  // namespace traindiff::commands::parity
