#include "causes/native_pins.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <regex>

#include "causes/evidence/seeds.hpp"
#include "causes/locators/place.hpp"
#include "causes/locators/source_lines.hpp"
#include "causes/locators/statements.hpp"

namespace traindiff::causes {
namespace {

using Source = request::Native::Source;

constexpr const char* kNative = "native";

const char* noun_of(Source source) {
  return source == Source::kClock ? "the current time"
         : source == Source::kPid ? "the process id"
                                  : "OS randomness";
}

void word_as_hashing(Cause& cause, const std::string& asker) {
  cause.summary = fmt::format("the order of a hash map in {} changes with each process",
                              asker.empty() ? "native code" : package_of(asker));
  cause.fix =
      "sort this line's result, or ask the library to keep the order; or compute it once and save "
      "it";
}

bool is_program(const std::string& asker) { return asker.find(".so") == std::string::npos; }

// Whether `maker` assigns a variable that `reader` uses. These are lines of code.
bool feeds(const std::string& maker, const std::string& reader) {
  std::smatch assigned;
  return std::regex_search(maker, assigned, std::regex(R"((\w+)\s*=[^=][^(]*\()")) &&
         maker.find('(') > static_cast<size_t>(assigned.position()) &&
         std::regex_search(reader, std::regex("\\b" + assigned.str(1) + "\\b"));
}

// A library keeps what it was given for later calls, as it does the keys of its hash maps. So the
// line that asked is the place only if it starts a program, or makes the object that then varies.
void locate(Source source, Cause& cause, const NeededPin& needed) {
  const std::optional<note::Source> asker = place_at_source(
      cause, needed, following<request::Native>(spelling(source)).add(request::NativeLines()));
  const std::string name = asker ? asker->library.value_or("") : "";
  if (asker) {
    cause.summary = fmt::format("{} seeds itself with {}", package_of(name), noun_of(source));
    cause.fix = fix_by_seeding(name);
    if (asker->detail == launch::kHashKeys) word_as_hashing(cause, name);
    if (is_program(name) && asker->at) return;
  }
  if (!needed.laboratory.series(0).reference->has<note::Python>()) return;
  Cause traced = cause;
  traced.line_confirmed = false;
  locate_by_varied_pin(traced, needed);
  const bool is_maker =
      asker && asker->detail != launch::kHashKeys && feeds(cause.source, traced.source);
  if (!is_maker && (traced.line_confirmed || !asker || asker->detail == launch::kHashKeys))
    cause = traced;
  cause.library = name;
}

}  // namespace

void merge_native_hashing(std::vector<Cause>& causes) {
  const auto is_native = [](const Cause& cause) { return cause.subject == kNative; };
  const auto addresses = std::find_if(causes.begin(), causes.end(), [](const Cause& cause) {
    return cause.subject == kAllAddresses;
  });
  if (addresses == causes.end() || std::none_of(causes.begin(), causes.end(), is_native)) return;
  for (const Cause& part : causes) {
    if (!is_native(part)) continue;
    if (!addresses->line_confirmed && part.line > 0) place_like(*addresses, part);
    addresses->library = part.library;
    addresses->proved &= part.proved;
    addresses->evidence += "; likewise " + part.evidence;
  }
  addresses->id = CauseId::kHashSeed;
  word_as_hashing(*addresses, addresses->library);
  std::erase_if(causes, is_native);
}

CausePin native_pin(Source source, CauseId id, const FirstRuns& runs) {
  const int64_t start = runs.first.manifest().started_ns / 1'000'000'000;
  const auto apply = [=](launch::Setup& setup, bool is_varied) {
    constexpr int64_t kEarlier = 4000;  // seconds
    const int64_t second = start - (is_varied ? kEarlier : 0);
    setup.requests.add(request::Native{source, source == Source::kClock ? second
                                               : is_varied              ? 1
                                                                        : 0});
    if (source == Source::kClock) setup.made_up_times.push_back(static_cast<double>(second));
  };
  const bool is_entropy = source == Source::kEntropy;
  // A made-up time or pid can upset a library, so those come last of all.
  return {
      .pin = {fmt::format("native {} {}", spelling(source), is_entropy ? "repeatable" : "fixed"),
              is_entropy ? experiment::Reach::kHashes : experiment::Reach::kUnused, apply},
      .cause =
          worded(new_cause(id, "", kNative), fmt::format("native code uses {}", noun_of(source)),
                 "pass a seed to the library or program that this line calls"),
      .locate = [source](Cause& cause, const NeededPin& needed) { locate(source, cause, needed); },
      .repeats_names = true};
}

}  // namespace traindiff::causes
