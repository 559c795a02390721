#include "commands/bisect/package_cause.hpp"

#include <algorithm>
#include <deque>

#include "base/text.hpp"
#include "causes/definition.hpp"
#include "commands/bisect/package_proof.hpp"
#include "commands/bisect/package_words.hpp"
#include "commands/bisect/release_line.hpp"
#include "commands/bisect/variable_cause.hpp"

namespace traindiff::commands {
namespace {

using experiment::Boundary;
using experiment::Choice;
using experiment::without;

// Each costs about fifteen launches, and among nightly builds every one may round otherwise.
constexpr int kMostLaterChanges = 5;

// One culprit, and where in its releases the result changes.
struct Member {
  Choice unit;
  ReleaseLine line;
  Boundary boundary = line.whole_range();
  bool is_narrow = false;

  std::vector<PackageRow> rows() const { return line.rows(boundary, is_narrow); }
  const Mixture& before() const { return line.mixture_at(boundary.before); }
  const Mixture& after() const { return line.mixture_at(boundary.after); }
};

class PackageCauses {
 public:
  PackageCauses(Inquiry& inquiry, const Culprits& culprits)
      : inquiry_(inquiry),
        culprits_(culprits),
        changes_(inquiry.ties.with_needed(changes_of(culprits))) {}

  Coverage run() {
    Cause& cause = new_cause();
    name_variables(cause, inquiry_, changes_of(culprits_));
    const bool is_whole = search_among_all_changes(cause);
    if (!is_whole) search_each_alone(cause);
    if (!prove(cause)) return Coverage::kNoProof;
    for (Member& member : members_) {
      if (inquiry_.sought == Effect::kOtherBits && !follow_later_releases(member))
        return Coverage::kNoProof;
    }
    return is_whole ? Coverage::kWhole : Coverage::kPart;
  }

 private:
  Cause& new_cause() {
    return inquiry_.report.causes.emplace_back(
        causes::new_cause(CauseId::kSoftware, "found by bisection, and not yet confirmed"));
  }

  bool has_package(const Choice& unit) const {
    return inquiry_.sides.package_at(unit.back()) != nullptr;
  }

  void describe(Cause& cause, const std::vector<const Member*>& members,
                const std::string& ending) const {
    std::vector<std::string> phrases;
    cause.packages.clear();
    for (const Member* member : members) {
      const std::vector<PackageRow> rows = member->rows();
      phrases.push_back(change_phrase(rows));
      cause.packages.insert(cause.packages.end(), rows.begin(), rows.end());
    }
    if (!cause.variables.empty()) {
      for (const std::string& each : describe_variables(inquiry_, changes_of(culprits_)))
        phrases.push_back(each);
    }
    cause.summary = joined(phrases, " together with ") + consequence(inquiry_) + ending;
    std::vector<std::string> fixes = fixes_for_variables(inquiry_, members.front()->unit);
    fixes.insert(
        fixes.begin(),
        fix_for_packages(*inquiry_.sides.packages(), members.front()->rows(),
                         members.front()->before().packages, members.front()->after().packages));
    cause.fix = joined(fixes, "; ");
  }

  void describe_first(Cause& cause) const {
    std::vector<const Member*> all;
    all.reserve(members_.size());
    for (const Member& member : members_) all.push_back(&member);
    describe(cause, all, "");
  }

  // False if the run before the boundary has the effect too, or cannot be judged.
  bool narrow(Member& member, Cause& cause) {
    describe_first(cause);
    member.line.narrow(member.boundary, *inquiry_.base_run);
    member.is_narrow = true;
    describe_first(cause);
    const Effect effect =
        inquiry_.samples.effect_of(*inquiry_.base_run, member.line.run_at(member.boundary.before));
    return inquiry_.sought == Effect::kFailure ? effect != Effect::kFailure
                                               : effect == Effect::kNone;
  }

  // A package that gives the bad side's very result by itself is likely the only cause. Its
  // releases are then tried in the bad side, which shows with the same runs that nothing else
  // matters.
  bool search_among_all_changes(Cause& cause) {
    const Choice& unit = culprits_.front();
    const Choice everything = inquiry_.sides.everything();
    if (culprits_.size() > 1 || !inquiry_.base.empty() || inquiry_.report.causes.size() > 1 ||
        changes_ != unit || inquiry_.ties.with_dependents(unit) != unit)
      return false;
    const Recording& alone = inquiry_.samples.whole(inquiry_.mixture(unit),
                                                    inquiry_.launch("only the suspected change"));
    if (inquiry_.sought == Effect::kOtherBits &&
        inquiry_.samples.effect_of(inquiry_.bad_run, alone) != Effect::kNone)
      return false;
    members_.push_back({unit,
                        {inquiry_, unit, inquiry_.mixture(without(everything, unit)),
                         inquiry_.mixture(everything), std::nullopt}});
    if (narrow(members_.back(), cause)) return true;
    members_.clear();
    return false;
  }

  void search_each_alone(Cause& cause) {
    for (const Choice& unit : culprits_) {
      if (!has_package(unit)) continue;
      // An old release may not work beside what the new one needs, though it does not say so.
      const bool has_fallback = culprits_.size() == 1 && changes_ != unit;
      members_.push_back(
          {unit,
           {inquiry_, unit, inquiry_.mixture(without(changes_, unit)), inquiry_.mixture(changes_),
            has_fallback ? std::optional(inquiry_.mixture({})) : std::nullopt}});
      if (narrow(members_.back(), cause)) continue;
      if (members_.back().line.run_at(members_.back().boundary.before).defect().empty() ||
          inquiry_.sought == Effect::kFailure)
        throw DoesNotRepeat{finding::RerunLeftItsResult()};
      inquiry_.report.causes.pop_back();
      throw MixtureFails{without(changes_, unit)};
    }
  }

  PackageProof proof_for(Member& member) {
    return {inquiry_, member.before(), member.after(), member.line.run_at(member.boundary.before),
            member.line.run_at(member.boundary.after)};
  }

  std::string evidence_of(const Member& member, const experiment::Proof& proof) const {
    return evidence_phrase(member.rows().front(), proof, inquiry_.sought == Effect::kFailure);
  }

  void conclude(Cause& cause, PackageProof& proof) const {
    cause.proved = true;
    proof.place(cause);
    const std::optional<PackageRow::Effect> effect = proof.effect();
    for (PackageRow& row : cause.packages) row.effect = effect;
    if (inquiry_.sought == Effect::kOtherBits) cause.summary += effect_phrase(effect);
    if (const std::vector<std::string>& names = proof.all_that_differs(); !names.empty())
      cause.summary += "; every step agrees, and the only change is in " + listed(names);
  }

  bool prove(Cause& cause) {
    std::vector<std::string> evidence;
    std::optional<PackageProof> last;
    for (Member& member : members_) {
      const experiment::Proof proof = last.emplace(proof_for(member)).run();
      if (!proof.holds) throw DoesNotRepeat{finding::RerunLeftItsResult()};
      evidence.push_back(evidence_of(member, proof));
    }
    for (const Choice& unit : culprits_) {
      if (!has_package(unit) && !prove_variables(inquiry_, culprits_, unit).holds) return false;
    }
    cause.evidence = joined(evidence, ". Also, ");
    conclude(cause, last.value());
    return true;
  }

  // False if the result varies from some release on, so that nothing more can be proved.
  bool follow_later_releases(Member& member) {
    Samples& samples = inquiry_.samples;
    for (int found = 0; member.boundary.after < member.line.whole_range().after; ++found) {
      const size_t end = member.line.whole_range().after;
      const size_t start = member.boundary.after;
      const Recording& reference = member.line.run_at(start);
      if (samples.effect_of(reference, member.line.run_at(end)) != Effect::kOtherBits) break;
      if (found == kMostLaterChanges) {
        inquiry_.report.skipped.add(finding::MoreReleasesDiffer{member.rows().front().name,
                                                                member.rows().front().first_bad});
        break;
      }
      const bool repeats =
          samples.effect_of_new_run(member.line.mixture_at(start), {"a rerun", &reference, true}) ==
          Effect::kNone;
      if (!repeats || !add_later_cause(member, reference)) {
        inquiry_.report.warnings.add(finding::BadSideVaries());
        return false;
      }
    }
    return true;
  }

  bool add_later_cause(Member& member, const Recording& reference) {
    member.boundary = {member.boundary.after, member.line.whole_range().after};
    member.line.narrow(member.boundary, reference);
    Cause& cause = new_cause();
    describe(cause, {&member}, " again");
    cause.fix += "  # undoes this change alone";
    PackageProof experiment = proof_for(member);
    const experiment::Proof proof = experiment.run();
    if (!proof.holds) {
      inquiry_.report.causes.pop_back();
      return false;
    }
    cause.evidence = evidence_of(member, proof);
    conclude(cause, experiment);
    return true;
  }

  Inquiry& inquiry_;
  const Culprits& culprits_;
  Choice changes_;  // of the culprits, with all that they need
  std::deque<Member> members_;
};

}  // namespace

Coverage add_package_causes(Inquiry& inquiry, const Culprits& culprits) {
  return PackageCauses(inquiry, culprits).run();
}

void put_behaviour_first(std::vector<Cause>& causes) {
  std::set<std::string> behaving;
  for (const Cause& cause : causes) {
    if (!cause.packages.empty() && cause.packages.front().effect == PackageRow::Effect::kBehaviour)
      behaving.insert(cause.packages.front().name);
  }
  std::stable_partition(causes.begin(), causes.end(), [&](const Cause& cause) {
    return !cause.packages.empty() && behaving.contains(cause.packages.front().name);
  });
}

}  // namespace traindiff::commands
