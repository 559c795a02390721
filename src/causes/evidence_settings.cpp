// Rules about what the two runs were given: variables, software, hardware and files.
#include "causes/evidence_settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "causes/causes.hpp"
#include "launch/settings/knobs.hpp"

namespace traindiff {
namespace {

void suspect_variables(std::vector<Change> changes, const std::string& symptom, bool is_rounding,
                       Suspects& suspects) {
  if (changes.empty()) return;
  const auto relevance = [&](const Change& change) {
    if (change.name == "--seed") return is_rounding ? 1 : 3;
    const Knob* knob = find_knob(change.name);
    if (knob == nullptr || knob->effect == "none") return 0;
    return (knob->effect == "results") == is_rounding ? 2 : 1;
  };
  std::stable_sort(changes.begin(), changes.end(), [&](const Change& left, const Change& right) {
    return relevance(left) > relevance(right);
  });
  Cause cause = make_cause("environment", describe(changes) + "; " + symptom);
  for (const Change& change : changes) {
    if (change.name != "torch.threads") cause.variables.push_back(change.name);
  }
  cause.fix = "give both runs the same values; `traindiff bisect` finds those that matter";
  suspects.push_back({relevance(changes.front()) > 0 ? 96 : 58, std::move(cause)});
}

void suspect_software(const std::vector<Change>& changes, bool is_rounding, Suspects& suspects) {
  if (changes.empty()) return;
  Cause cause = make_cause("software", describe(changes, "no"));
  const std::string& likeliest = changes.front().name;
  const std::string subject = likeliest.substr(likeliest.find(' ') + 1);
  if (likeliest.starts_with("modified ")) {
    cause.fix = "pip install --force-reinstall --no-deps " + subject + "==VERSION";
  } else if (likeliest.starts_with("shadowed ")) {
    cause.fix = "remove the other copy of " + subject + ", or take its folder off the import path";
  } else if (likeliest.starts_with("module ")) {
    cause.file = subject;
    cause.fix = "run the same code on both sides; `git diff` may show what changed";
  }
  // The system's libraries differ between most machines, and seldom move more than the last bits.
  const bool only_libraries = std::all_of(changes.begin(), changes.end(), [](const Change& change) {
    return change.name.starts_with("binary ") && change.name.find(".so.") != std::string::npos;
  });
  suspects.push_back({!only_libraries ? 91 : is_rounding ? 88 : 57, std::move(cause)});
}

void suspect_leftover_files(const Evidence& evidence, Suspects& suspects) {
  std::map<std::string, const Note*> read_by_a;
  for (const Note* read : evidence.a.notes("read")) read_by_a[(*read)["path"]] = read;
  std::set<std::string> written_by_a;
  for (const Note* write : evidence.a.notes("write")) written_by_a.insert((*write)["path"]);
  for (const Note* read : evidence.b.notes("read")) {
    const std::string& path = (*read)["path"];
    const auto earlier = read_by_a.find(path);
    const bool is_new = earlier == read_by_a.end();
    const bool was_rewritten = is_new || (*earlier->second)["changed"] != (*read)["changed"];
    // A worker may read what its own run has just written.
    const bool is_from_before = read->integer("changed") < evidence.b.manifest().started_ns;
    if (!written_by_a.contains(path) || !was_rewritten || !is_from_before) continue;
    const std::string name = fs::path(path).lexically_proximate(evidence.b.manifest().directory);
    Cause cause = make_cause("leftover-file",
                             fmt::format("the first run {} {}, and the second read it; {}",
                                         is_new ? "made" : "rewrote", name, evidence.symptom()));
    place_at(cause, *read, evidence.b);
    const bool is_users = !name.starts_with("..") && !cause.file.empty();
    suspects.push_back({is_users ? 89 : 35, std::move(cause)});
  }
}

}  // namespace

void suspect_changes(const ConditionChanges& changes, const std::string& symptom,
                     bool looks_like_rounding, Suspects& suspects) {
  suspect_variables(changes.settings, symptom, looks_like_rounding, suspects);
  suspect_software(changes.software, looks_like_rounding, suspects);
  if (!changes.machine.empty()) {
    suspects.push_back(
        {looks_like_rounding ? 90 : 60, make_cause("hardware", describe(changes.machine, "none"))});
  }
  if (const std::optional<Change>& command = changes.command) {
    suspects.push_back({86, make_cause("implementation", fmt::format("`{}` against `{}`",
                                                                     *command->a, *command->b))});
  }
}

void suspect_settings(const Evidence& evidence, Suspects& suspects) {
  suspect_changes({conditions_of(evidence.a), conditions_of(evidence.b)}, evidence.symptom(),
                  evidence.looks_like_rounding(), suspects);
  suspect_leftover_files(evidence, suspects);
}

}  // namespace traindiff
