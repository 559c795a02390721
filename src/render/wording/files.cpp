#include <fmt/core.h>

#include "base/text.hpp"
#include "render/phrases.hpp"
#include "render/wording/areas.hpp"

namespace traindiff::render {
namespace {

using namespace finding;
using fmt::format;

std::string both(const Sides& sides) { return sides.a + " and " + sides.b; }

std::string listed_pairs(const std::vector<Sides>& pairs, const char* between) {
  Names texts;
  texts.reserve(pairs.size());
  for (const auto& [a, b] : pairs) texts.push_back(a + between + b);
  return listed(texts);
}

constexpr const char* kMetadata = "timestamps, paths, ids and other metadata that differ: ";

// Frameworks repeat a few keys in every checkpoint, some of them below very long ones.
std::string values_phrase(const std::vector<ValueInFile>& values) {
  constexpr size_t kLongestKey = 48;
  constexpr size_t kMostKeys = 6;
  Names keys;
  Names holders;
  Names parts;
  for (const auto& [name, file] : values) {
    add_once(name.empty() ? parts : holders, file);
    const size_t dot = name.size() > kLongestKey ? name.rfind('.') : std::string::npos;
    if (!name.empty()) add_once(keys, dot == std::string::npos ? name : name.substr(dot + 1));
  }
  if (!parts.empty()) parts = {listed(parts)};
  if (!keys.empty()) parts.push_back(listed(keys, kMostKeys) + " in " + listed(holders, 2));
  return joined(parts, "; ");
}

// Files of one name in two folders are named by the folders.
Sides differing_parts(Sides paths) {
  while (paths.a.find('/') != std::string::npos && paths.b.find('/') != std::string::npos) {
    const size_t a = paths.a.rfind('/');
    const size_t b = paths.b.rfind('/');
    if (paths.a.substr(a) != paths.b.substr(b)) break;
    paths = {paths.a.substr(0, a), paths.b.substr(0, b)};
  }
  return paths;
}

struct Wording {
  std::string operator()(const Compared& it) const { return both(it.sides); }
  std::string operator()(const CheckpointsAgree& it) const {
    return format("{}{}: {}{}, {}{}", both(it.sides),
                  it.within ? " agree within " + tolerance_phrase(*it.within) : "",
                  it.checkpoints ? counted(*it.checkpoints, "checkpoint") + ", " : "",
                  counted(it.tensors, "tensor"), counted(it.elements, "value"),
                  it.under_map ? ", with tensors paired as shown below" : "");
  }
  std::string operator()(const FilesAgree& it) const {
    return format("{}: {}", both(it.sides), counted(it.files, "file"));
  }
  std::string operator()(const SeriesDiffer& it) const {
    const auto& [a, b] = it.first;
    return format("{} of {} checkpoints differ; the first: {}", grouped(it.different),
                  grouped(it.total),
                  !it.only_in.empty() ? a + " is only in " + it.only_in
                  : a == b            ? a
                                      : a + " vs " + b);
  }
  std::string operator()(const NotAllDecoded& it) const {
    return format("not every tensor of {} can be decoded", both(it.sides));
  }
  std::string operator()(NothingToCompare) const { return "nothing to compare"; }
  std::string operator()(CannotPairByValue) const {
    return "the tensors cannot be paired by value";
  }

  std::string operator()(const NoTensor& it) const {
    return "there is no tensor in " + both(it.sides);
  }
  std::string operator()(NothingSelected) const {
    return "--include and --exclude leave no tensor; 'traindiff hash' lists the names";
  }
  std::string operator()(NoResult) const {
    return "neither side holds a checkpoint or any other result";
  }
  std::string operator()(const Undecodable& it) const {
    return format("tensor '{}' of {} cannot be decoded: {}; leave it out with --exclude", it.name,
                  it.label, it.reason);
  }
  std::string operator()(ToleranceNeedsValues) const {
    return "the digests differ, and a hash list has no values to apply a tolerance to; compare the "
           "checkpoints themselves";
  }
  std::string operator()(const DoubtfulValue& it) const {
    return format(
        "{} differs, and traindiff cannot tell whether it is a result or only metadata; if it does "
        "not matter, leave it out with {}",
        it.file.empty() ? it.name : it.name + " in " + it.file,
        it.file.empty() ? "--exclude " + shell_quoted(it.name)
                        : "--ignore " + shell_quoted(it.file));
  }
  std::string operator()(const LoggedResultDiffers& it) const {
    return format(
        "no training step was detected, and '{}' differs in {}, so the saved files may not hold "
        "the whole result; make the script save its model or its predictions",
        it.name, it.log.empty() ? "the output" : it.log);
  }
  std::string operator()(const OnlyOneWrote& it) const {
    return format(
        "only one of the runs wrote {}; a file left by an earlier run does not count, so remove it "
        "or make the command write it again",
        it.file);
  }
  std::string operator()(const OtherOrder& it) const {
    return format(
        "{} holds the same values in a different order, such as '{}'; sort its keys, or leave it "
        "out with --ignore if the order does not matter",
        it.file, it.key);
  }
  std::string operator()(const PatternUnmatched& it) const {
    return format("--artifacts {} matched no file that the run wrote{}", shell_quoted(it.pattern),
                  it.was_stopped     ? " before it was stopped"
                  : it.stale.empty() ? ""
                                     : "; older files do not count: " + listed(it.stale));
  }
  std::string operator()(const Unwatched& it) const {
    return format(
        "traindiff could not monitor {}, which may have saved a result outside the working folder; "
        "name the files that hold the result with --artifacts",
        listed(it.names));
  }
  std::string operator()(const OldDigestDiffers& it) const {
    return it.file + " differs, and a version 1 recording cannot show how; record both runs again";
  }
  std::string operator()(const AmbiguousPair& it) const {
    return format("the pairing is ambiguous: {} is about as close to {} as {} is to {}; {}",
                  it.best.a, it.best.b, it.rival.a, it.rival.b, kGiveMap);
  }

  std::string operator()(const Logs& it) const {
    return format("logs that differ: {}", listed(it.names));
  }
  std::string operator()(const Bookkeeping& it) const { return kMetadata + listed(it.names); }
  std::string operator()(const BookkeepingInFiles& it) const {
    return kMetadata + values_phrase(it.values);
  }
  std::string operator()(const Durations& it) const {
    return format("durations that differ (they changed with the clock's speed in a rerun): {}",
                  listed(it.names));
  }
  std::string operator()(const FromLeftovers& it) const {
    return format("files that depend on what an earlier run left: {}", listed(it.names));
  }
  std::string operator()(const OneSidedFiles& it) const {
    return format("files that only one side has: {}", listed(it.names));
  }

  std::string operator()(const Ignored& it) const {
    return format("left out by --ignore: {}", listed(it.names));
  }
  std::string operator()(const LeftOutByName& it) const {
    return format("{} left out by --include or --exclude: {}", counted(it.names.size(), "tensor"),
                  listed(it.names));
  }
  std::string operator()(const LeftOutByMap& it) const {
    return format("left out by the --map file: {}", listed(it.names));
  }
  std::string operator()(const LeftUndecoded& it) const {
    return format("{} of {}: {}", it.name, it.label, it.reason);
  }
  std::string operator()(const OneSidedAttributes& it) const {
    return format("attributes, which only {} has: {}", it.label, listed(it.names));
  }
  std::string operator()(const OneSidedValues& it) const {
    return format("non-tensor values, which only {} has: {}", it.label, listed(it.names));
  }
  std::string operator()(const IdleTensors& it) const {
    return format("counters and all-zero biases that only one side has: {}", listed(it.names));
  }
  std::string operator()(const UnpairedCheckpoints& it) const {
    return format("{} in {}: {}", listed(it.names), it.label,
                  it.are_copies ? "the model was compared in another format"
                                : "the other side is one checkpoint");
  }
  std::string operator()(const OtherFiles& it) const {
    return format("files that are not checkpoints: {}", listed(it.names));
  }
  std::string operator()(const StaleFiles& it) const {
    return format("{}, which the run did not write", listed(it.names));
  }
  std::string operator()(const NotInVersion1& it) const {
    return format("files that format version 1 does not cover: {}", listed(it.names));
  }
  std::string operator()(OldRecordingLacksFiles) const {
    return "saved files that were not named by --artifacts or used for the verdict, which a "
           "version 1 recording does not cover";
  }
  std::string operator()(OldHashListLacksFiles) const {
    return "non-tensor values and other files, which a version 1 hash list does not cover";
  }

  std::string operator()(const Renamed& it) const {
    Names pairs;
    for (const Sides& files : it.files) {
      const auto [a, b] = differing_parts(files);
      add_once(pairs, a + " vs " + b);
    }
    return "names that differ (the contents were compared): " + listed(pairs);
  }
  std::string operator()(const LoneCheckpoints& it) const {
    return listed_pairs(it.entries, " is only in ");
  }
  std::string operator()(const OnlyOneHas& it) const {
    return format("only {} has {}", it.is_in_a ? "A" : "B", it.file);
  }
  std::string operator()(const FiledAs& it) const {
    return format("{} in A is named {} in B", it.names.a, it.names.b);
  }
  std::string operator()(const TiedTensor& it) const {
    return format(
        "{} is only in {}, where it is tied to {}; safetensors stores tied weights once, so try "
        "--exclude {}",
        it.name, it.label, it.partner, shell_quoted(it.name));
  }
  std::string operator()(HashListHasNoValues) const {
    return "a hash list has no values: compare the checkpoints themselves to see how far they "
           "differ";
  }
  std::string operator()(const WrapperIgnored& it) const {
    return format("matched {} by ignoring the wrapper prefix '{}' in {}", counted(it.names, "name"),
                  it.prefix, it.label);
  }
  std::string operator()(const NamesExchanged& it) const {
    return format("{} has the values of {}, although their names do not match", it.names.a,
                  it.names.b);
  }
};

}  // namespace

std::optional<std::string> words_about_files(const Finding& found) {
  return words_among(OfFiles(), found, Wording());
}

}  // namespace traindiff::render
