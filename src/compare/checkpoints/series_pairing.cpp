#include "compare/checkpoints/series_pairing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "formats/naming.hpp"

namespace traindiff::compare {
namespace {

using Entries = std::vector<const formats::Series::Entry*>;
using Key = std::optional<std::string>;

Key by_path(const std::string& name) { return name; }

Key by_role(const std::string& name) { return formats::role_of(name); }

Key by_step(const std::string& name) {
  const std::optional<int64_t> step = formats::step_in_name(name);
  return step ? Key(std::to_string(*step)) : std::nullopt;
}

Key by_step_and_file(const std::string& name) {
  const Key step = by_step(name);
  return step ? Key(*step + "/" + fs::path(formats::role_of(name)).filename().string())
              : std::nullopt;
}

// Dates, times and process ids in a path change from run to run; a step does not.
Key by_words_and_step(const std::string& name) {
  constexpr int64_t kLeastTimeStamp = 1'000'000'000;
  std::string key = formats::role_of(name);
  std::erase_if(key, [](char letter) { return letter >= '0' && letter <= '9'; });
  const std::optional<int64_t> step = formats::step_in_name(name);
  return step && *step < kLeastTimeStamp ? fmt::format("{}/{}", key, *step) : key;
}

class Pairer {
 public:
  Pairer(const formats::Series& a, const formats::Series& b) : a_(a), b_(b) {
    for (const formats::Series::Entry& entry : a.entries) left_a_.push_back(&entry);
    for (const formats::Series::Entry& entry : b.entries) left_b_.push_back(&entry);
  }

  SeriesPairing run() && {
    if (is_single(a_) || is_single(b_) || (left_a_.size() == 1 && left_b_.size() == 1)) {
      pair_principals();
    } else {
      pair_by(by_path);
      pair_copies();
      for (const auto key : {by_words_and_step, by_step_and_file, by_step}) pair_by(key);
      for (const formats::Series::Entry* entry : left_a_) result_.pairs.push_back({entry, nullptr});
      for (const formats::Series::Entry* entry : left_b_) result_.pairs.push_back({nullptr, entry});
    }
    std::stable_sort(result_.pairs.begin(), result_.pairs.end(),
                     [](const EntryPair& left, const EntryPair& right) {
                       return formats::comes_before(left.name(), right.name());
                     });
    return std::move(result_);
  }

 private:
  static bool is_single(const formats::Series& series) {
    return series.entries.size() == 1 && series.entries.front().name.empty();
  }

  void pair(const formats::Series::Entry* a, const formats::Series::Entry* b) {
    result_.pairs.push_back({a, b});
    std::erase(left_a_, a);
    std::erase(left_b_, b);
  }

  void skip(const formats::Series& series, const Entries& entries, bool are_copies) {
    std::vector<std::string> names;
    for (const formats::Series::Entry* entry : entries) names.push_back(entry->name);
    if (!names.empty())
      result_.skipped.add(finding::UnpairedCheckpoints{names, series.label, are_copies});
  }

  void pair_principals() {
    pair(&formats::principal_entry(a_), &formats::principal_entry(b_));
    skip(a_, left_a_, /*are_copies=*/false);
    skip(b_, left_b_, /*are_copies=*/false);
  }

  std::map<std::string, std::pair<Entries, Entries>> grouped_by(Key (*key_of)(const std::string&)) {
    std::map<std::string, std::pair<Entries, Entries>> groups;
    for (const formats::Series::Entry* entry : left_a_) {
      if (const Key key = key_of(entry->name)) groups[*key].first.push_back(entry);
    }
    for (const formats::Series::Entry* entry : left_b_) {
      if (const Key key = key_of(entry->name)) groups[*key].second.push_back(entry);
    }
    return groups;
  }

  void pair_by(Key (*key_of)(const std::string&)) {
    for (const auto& [key, group] : grouped_by(key_of)) {
      if (group.first.size() != group.second.size()) continue;
      for (size_t i = 0; i < group.first.size(); ++i) pair(group.first[i], group.second[i]);
    }
  }

  // A model folder may hold one model in several formats, and the other side in another.
  void pair_copies() {
    const auto preferred = [](const Entries& entries) {
      return *std::min_element(entries.begin(), entries.end(), [](auto* left, auto* right) {
        return formats::format_rank(left->name) < formats::format_rank(right->name);
      });
    };
    for (const auto& [role, group] : grouped_by(by_role)) {
      if (group.first.empty() || group.second.empty()) continue;
      pair(preferred(group.first), preferred(group.second));
    }
    std::set<std::string> paired_models;
    for (const EntryPair& each : result_.pairs) {
      const std::string role = formats::role_of(each.name());
      if (fs::path(role).filename() == "model") paired_models.insert(role);
    }
    for (const auto& [series, left] : {std::pair(&a_, &left_a_), std::pair(&b_, &left_b_)}) {
      const auto copies = std::stable_partition(left->begin(), left->end(), [&](auto* entry) {
        return !paired_models.contains(formats::role_of(entry->name)) ||
               !formats::is_copy_of_model(entry->name);
      });
      skip(*series, {copies, left->end()}, /*are_copies=*/true);
      left->erase(copies, left->end());
    }
  }

  const formats::Series& a_;
  const formats::Series& b_;
  Entries left_a_;
  Entries left_b_;
  SeriesPairing result_;
};

}  // namespace

SeriesPairing pair_series(const formats::Series& a, const formats::Series& b) {
  return Pairer(a, b).run();
}

}  // namespace traindiff::compare
