#pragma once

#include "commands/compare/faults/fault.hpp"
#include "commands/compare/faults/settings.hpp"

namespace traindiff::commands::parity {

// Chooses among the lines of one side. One whose very text the other side has run too is not where
// they differ, unless nothing else is.
class Places {
 public:
  Places(const Trace& own, const Trace& other) : own_(own), other_(other) {}

  bool is_shared(const std::string& line) const { return other_.has_text(own_.text_of(line)); }

  // The innermost line that is this side's own, or else the innermost; "" for none.
  std::string in_stack(const Lines& stack) const;
  std::string of_landmark(Trace::What what) const;
  // The line that made a module, or that gave it one of these settings.
  std::string of_module(const note::Module& module, const Differences& settings = {}) const;

  // The likeliest of some ops to be at fault; null for none. `counterparts` are the other side's.
  const Op* likeliest(const Ops& suspects, const Ops& counterparts) const;
  std::string of_op(const Op& op) const;

 private:
  const Trace& own_;
  const Trace& other_;
};

// Gives the fault B's line, as a guess, and A's beside it.
void place(Fault& fault, const Scene& scene, const std::string& in_b, const std::string& in_a);

// A part that is made from a configuration has its fault on the one line nearby that spells out the
// setting.
void move_to_setting(Fault& fault, const Scene& scene);

// Those of `ops` that are like none of `others`, by their names and arguments.
Ops unlike(const Ops& ops, const Ops& others);

// Whether it only moves values about, or does what nearly every model does.
bool is_plumbing(const Op& op);

}  // namespace traindiff::commands::parity
