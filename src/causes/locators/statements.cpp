#include "causes/locators/statements.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "causes/locators/place.hpp"

namespace traindiff::causes {
namespace {

// One execution of a statement, with checksums of the values that it names.
struct Row {
  std::string time;
  std::string site;
  std::string occurrence;
  bool is_sink = false;
  std::vector<std::string> reads;
  std::vector<std::string> leaves;
  std::string start;

  std::string process() const { return occurrence.substr(0, occurrence.find('.')); }
};

std::vector<Row> rows_of(const Recording& recording) {
  std::vector<Row> rows;
  for (const auto& batch : recording.notes<note::Statements>()) {
    for (const std::string& text : batch.rows) {
      const std::vector<std::string> words = split(text, ' ');
      if (words.size() != 7) continue;
      rows.push_back({words[0], words[1], words[2], words[3] == "1", split(words[4], ','),
                      split(words[5], ','), words[6]});
    }
  }
  std::stable_sort(rows.begin(), rows.end(),
                   [](const Row& left, const Row& right) { return left.time < right.time; });
  return rows;
}

constexpr std::string_view kUnread = "0";

// A pair of unequal checksums identifies a differing value wherever it is passed.
std::vector<std::string> differences(const std::vector<std::string>& a,
                                     const std::vector<std::string>& b) {
  std::vector<std::string> pairs;
  for (size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    if (a[i] != b[i] && a[i] != kUnread && b[i] != kUnread) pairs.push_back(a[i] + "/" + b[i]);
  }
  return pairs;
}

// Follows each differing value from the statement where it arose, which is its origin.
class Flow {
 public:
  using Origins = std::set<size_t>;  // positions in the trace

  void follow(size_t position, const Row& a, const Row& b) {
    Origins inherited;
    for (const std::string& value : differences(a.reads, b.reads)) {
      // A value that no statement was seen to leave was changed through another name, just before.
      const Origins& origins = of_value_.try_emplace(value, latest_).first->second;
      inherited.insert(origins.begin(), origins.end());
    }
    const std::vector<std::string> left = differences(a.leaves, b.leaves);
    // An update takes its gradients from no variable that it names, and a call can change its
    // arguments through other names.
    const bool arose_within = latest_time_ > a.start;
    if ((a.is_sink || arose_within) && inherited.empty() && !left.empty()) inherited = latest_;
    for (const std::string& value : left) {
      if (of_value_.contains(value)) continue;
      latest_ = of_value_[value] = inherited.empty() ? Origins{position} : inherited;
      latest_time_ = a.time;
      if (!first_) first_ = *latest_.begin();
    }
    if (a.is_sink && !reaching_ && !inherited.empty()) reaching_ = *inherited.begin();
    // As in `with open(path, "w") as file:`, whose next statement writes.
    if (follows_sink_ && !nearly_reaching_ && !inherited.empty())
      nearly_reaching_ = *inherited.begin();
    follows_sink_ = a.is_sink;
  }

  // Whether the origin's value was seen to arrive at an update or a save.
  bool is_sure() const { return reaching_.has_value(); }

  std::optional<size_t> origin() const {
    if (reaching_) return reaching_;
    return nearly_reaching_ ? nearly_reaching_ : first_;
  }

 private:
  std::map<std::string, Origins> of_value_;
  Origins latest_;
  std::string latest_time_;
  std::optional<size_t> first_;
  std::optional<size_t> reaching_;
  std::optional<size_t> nearly_reaching_;
  bool follows_sink_ = false;
};

void trace(Cause& cause, experiment::PinSet pins, experiment::PinSet varied,
           experiment::ProcessLaboratory& laboratory) {
  constexpr int kAttempts = 3;
  const std::optional<int64_t> step = divergent_step(laboratory, pins & ~varied);
  experiment::ProcessLaboratory::Special special{.pins = pins, .label = "tracing statements"};
  special.requests.add(request::Statements{step.value_or(0)});
  if (step) special.step_limit = *step + kTracedStepsBeyond;
  const Recording reference = laboratory.run(special);
  special.varied = varied;
  special.reference = &reference;
  Recording other = laboratory.run(special);
  for (int attempt = 1;
       attempt < kAttempts && varied == 0 && laboratory.departure(reference, other) == 0U;
       ++attempt)
    other = laboratory.run(special);
  place_at_origin(cause, reference, other);
}

}  // namespace

void place_at_origin(Cause& cause, const Recording& a, const Recording& b) {
  const std::vector<Row> in_a = rows_of(a);
  const std::vector<Row> in_b = rows_of(b);
  std::map<std::pair<std::string, std::string>, const Row*> counterparts;
  for (const Row& row : in_b) counterparts.emplace(std::pair(row.site, row.occurrence), &row);
  Flow flow;
  for (size_t position = 0; position < in_a.size(); ++position) {
    const auto other = counterparts.find({in_a[position].site, in_a[position].occurrence});
    if (other != counterparts.end()) flow.follow(position, in_a[position], *other->second);
  }
  std::optional<size_t> origin = flow.origin();
  if (!origin) return;
  // A function that a library calls back is handed values that differ already. They came from the
  // statement that was running around it, which ends later.
  const auto reads_alike = [&](const Row& row) {
    const auto other = counterparts.find({row.site, row.occurrence});
    return other != counterparts.end() && differences(row.reads, other->second->reads).empty();
  };
  for (size_t outer = *origin; !reads_alike(in_a[*origin]) && outer < in_a.size(); ++outer) {
    if (in_a[outer].start < in_a[*origin].start &&
        in_a[outer].process() == in_a[*origin].process() && reads_alike(in_a[outer]))
      origin = outer;
  }
  for (const auto& statement : a.notes<note::Statement>()) {
    if (std::to_string(statement.at.number) != in_a[*origin].site) continue;
    return flow.is_sure() && reads_alike(in_a[*origin]) ? confirm_at(cause, statement.at, a)
                                                        : place_at(cause, statement.at, a);
  }
}

void locate_by_varied_pin(Cause& cause, const NeededPin& needed) {
  trace(cause, needed.sufficient, needed.pin, needed.laboratory);
}

void locate_by_chance(Cause& cause, experiment::PinSet pins,
                      experiment::ProcessLaboratory& laboratory) {
  trace(cause, pins, 0, laboratory);
}

}  // namespace traindiff::causes
