#include "causes/locators/source_lines.hpp"

#include <algorithm>

#include "causes/locators/place.hpp"

namespace traindiff::causes {

SourceLines::SourceLines(const NeededPin& needed, RequestList following)
    : laboratory_(needed.laboratory),
      special_{
          .pins = needed.sufficient, .requests = std::move(following), .label = "finding the line"},
      reference_(laboratory_.run(special_)) {
  if (!reference_.defect().empty()) return;
  const bool is_native = special_.requests.has(request::NativeLines());
  for (const auto& line :
       is_native ? launch::native_askers(reference_) : reference_.notes<note::Source>()) {
    const auto is_same = [&](const note::Source& known) { return known.at == line.at; };
    if (std::none_of(lines_.begin(), lines_.end(), is_same)) lines_.push_back(line);
  }
}

std::optional<uint64_t> SourceLines::departure_with(Lines lines) {
  request::Vary vary;
  for (const note::Source& line : lines) vary.sites.push_back(line.at.number);
  experiment::ProcessLaboratory::Special varied = special_;
  varied.requests.add(vary);
  varied.reference = &reference_;
  return laboratory_.departure(reference_, laboratory_.run(varied));
}

const note::Source* SourceLines::first_that_matters(Lines suspects, bool seen_to_matter) {
  if (suspects.empty()) return nullptr;
  while (suspects.size() > 1) {
    const Lines half = suspects.first(suspects.size() / 2);
    seen_to_matter = matters(half);
    suspects = seen_to_matter ? half : suspects.subspan(half.size());
  }
  return seen_to_matter || matters(suspects) ? &suspects.front() : nullptr;
}

void SourceLines::confirm(Cause& cause, const note::Source& line) const {
  confirm_at(cause, line.at, reference_);
  cause.library = line.library.value_or("");
}

std::optional<note::Source> place_at_source(Cause& cause, const NeededPin& needed,
                                            RequestList following) {
  SourceLines lines(needed, std::move(following));
  const note::Source* line = lines.first_that_matters(lines.all());
  if (line == nullptr) return std::nullopt;
  lines.confirm(cause, *line);
  return *line;
}

}  // namespace traindiff::causes
