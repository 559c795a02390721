#include "commands/hash/hash.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/terminal.hpp"
#include "compare/checkpoints/series_comparison.hpp"
#include "formats/values/any_file.hpp"
#include "recording/manifest.hpp"

namespace traindiff::commands {
namespace {

void check_decodable(const formats::Checkpoint& checkpoint, const compare::NameFilter& filter) {
  for (const formats::UnreadableTensor& each : checkpoint.unreadable) {
    if (!filter.accepts(each.name)) continue;
    throw Error(fmt::format("tensor '{}' of {} cannot be decoded: {}; leave it out with --exclude",
                            each.name, checkpoint.label, each.reason));
  }
}

template <typename Named>
std::vector<Named> chosen(std::vector<Named> items, const compare::NameFilter& filter) {
  std::erase_if(items, [&](const Named& item) { return !filter.accepts(item.name); });
  return items;
}

}  // namespace

std::vector<formats::HashedCheckpoint> hash_checkpoints(const std::string& path,
                                                        const compare::NameFilter& filter,
                                                        const std::vector<std::string>& ignored) {
  refuse_unbegun_recording(path);
  ProgressBar bar;
  std::vector<formats::HashedCheckpoint> hashed;
  bool has_tensors = false;
  formats::Series series =
      formats::open_each({path}, [&] { bar.show("unpacking and reading", {}); }).front();
  compare::remove_ignored(series, ignored);
  for (const formats::Series::Entry& entry : series.entries) {
    const formats::Checkpoint checkpoint = entry.open();
    const std::string label = "hashing " + checkpoint.label;
    const Progress progress = [&](double fraction) { bar.show(label, fraction); };
    check_decodable(checkpoint, filter);
    formats::HashedCheckpoint each{
        entry.name, formats::hashed_tensors(chosen(checkpoint.tensors, filter), progress),
        formats::hashed_tensors(chosen(checkpoint.attributes, filter)),
        chosen(formats::counted_values(formats::values_of(checkpoint)), filter)};
    has_tensors |= !checkpoint.tensors.empty();
    if (!each.tensors.empty() || !each.values.empty()) hashed.push_back(std::move(each));
  }
  for (const formats::Series::Entry& entry : series.others) {
    formats::HashedCheckpoint each{.name = entry.name,
                                   .values = formats::counted_values(entry.open().values),
                                   .is_other = true};
    if (!each.values.empty() && filter.include.empty()) hashed.push_back(std::move(each));
  }
  if (hashed.empty())
    throw Error(has_tensors
                    ? "--include and --exclude leave no tensor; without them, all names are listed"
                    : "there is no tensor in " + path);
  return hashed;
}

}  // namespace traindiff::commands
