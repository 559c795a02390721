#pragma once

#include <optional>
#include <span>
#include <vector>

#include "causes/definition.hpp"

namespace traindiff::causes {

// Finds which of the lines that use a pinned source matters. With every source pinned, runs are
// repeatable, so one run with other values at some lines tells whether any of them counts.
class SourceLines {
 public:
  using Lines = std::span<const note::Source>;

  // Makes the run that `following` has note the lines.
  SourceLines(const NeededPin& needed, RequestList following);

  // In the order of their first use. None if that run failed.
  const std::vector<note::Source>& all() const { return lines_; }

  // Changes what is varied from now on.
  void follow(RequestList following) { special_.requests = std::move(following); }

  // 0 if other values at these lines change nothing. Nothing if the command then fails.
  std::optional<uint64_t> departure_with(Lines lines);
  bool matters(Lines lines) { return departure_with(lines) > 0U; }

  // Null if none does.
  const note::Source* first_that_matters(Lines suspects, bool seen_to_matter = false);

  void confirm(Cause& cause, const note::Source& line) const;

 private:
  experiment::ProcessLaboratory& laboratory_;
  experiment::ProcessLaboratory::Special special_;
  Recording reference_;
  std::vector<note::Source> lines_;
};

// Asks for the lines that use what `Request` has replaced.
template <typename Request>
RequestList following(const std::string& aspect = "") {
  return RequestList().add(request::Follow{std::string(Request::kName), aspect});
}

// Gives `cause` the first line that matters, and returns its note.
std::optional<note::Source> place_at_source(Cause& cause, const NeededPin& needed,
                                            RequestList following);

// The `locate` of a pin that is one request to the agent.
template <typename Request>
void locate_use_of(Cause& cause, const NeededPin& needed) {
  place_at_source(cause, needed, following<Request>());
}

}  // namespace traindiff::causes
