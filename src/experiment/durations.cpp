#include "experiment/durations.hpp"

#include <algorithm>
#include <cmath>
#include <ctime>

#include "compare/files/file_comparison.hpp"

namespace traindiff::experiment {
namespace {

using Numbers = std::vector<double>;

constexpr int kFasterPace = 13;
constexpr int kLaterStart = 3671;  // It changes the hour, the minute and the second.

std::map<std::string, Numbers> numbers_of(const Recording& run) {
  std::map<std::string, Numbers> numbers;
  if (run.manifest().outcome.failed()) return numbers;
  for (const workspace::SavedFile& file : workspace::saved_files_of(run)) {
    for (const formats::PlainValue& value : file.content.values) {
      Numbers& all = numbers[compare::duration_key(file, value.name)];
      all.insert(all.end(), value.numbers.begin(), value.numbers.end());
    }
  }
  return numbers;
}

// A rate shrinks. Numbers that were printed have been rounded.
bool is_in_proportion(const Numbers& slow, const Numbers& fast) {
  constexpr double kRounding = 0.1;
  const auto is_scaled = [](double less, double more) {
    return std::abs(more - less * kFasterPace) <= kRounding * more;
  };
  return slow != fast &&
         std::equal(slow.begin(), slow.end(), fast.begin(), fast.end(),
                    [&](double a, double b) { return is_scaled(a, b) || is_scaled(b, a); });
}

}  // namespace

bool can_set_clock(const launch::RunRequest& request, const Recording& run) {
  return !request.setup.requests.has_any<request::Clock>() && run.has<note::Python>();
}

std::set<std::string> durations_among(
    std::set<std::string> keys, launch::RunRequest request,
    const std::function<Recording(const launch::RunRequest&)>& launch) {
  request.label = "rerun with a slower clock, to tell durations from results";
  request.plan.stop_at_difference = false;
  request.plan.store_final_values = false;
  const auto under_clock = [&](std::time_t start, int seconds_per_reading) {
    launch::RunRequest each = request;
    each.setup.requests.add(request::Clock{start, seconds_per_reading});
    return numbers_of(launch(each));
  };
  const std::time_t now = std::time(nullptr);
  std::map<std::string, Numbers> first = under_clock(now, 1);
  std::map<std::string, Numbers> later = under_clock(now + kLaterStart, 1);
  std::erase_if(keys, [&](auto& key) { return first[key].empty() || first[key] != later[key]; });
  if (keys.empty()) return keys;
  std::map<std::string, Numbers> faster = under_clock(now, kFasterPace);
  // The spread of durations is none under a steady clock.
  const auto is_spread = [&](const std::string& key) {
    return formats::meaning_of(key.substr(key.find_last_of(". ") + 1)) ==
               formats::Meaning::kDuration &&
           first[key] == faster[key] && first[key] == Numbers(first[key].size());
  };
  std::erase_if(keys, [&](auto& key) {
    return !is_in_proportion(first[key], faster[key]) && !is_spread(key);
  });
  return keys;
}

}  // namespace traindiff::experiment
