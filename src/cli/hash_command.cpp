#include <fcntl.h>
#include <fmt/core.h>

#include <cstdio>

#include "base/error.hpp"
#include "base/terminal.hpp"
#include "cli/commands.hpp"
#include "cli/report_output.hpp"
#include "compare/checkpoints/series_comparison.hpp"
#include "formats/hash_list.hpp"
#include "formats/values/any_file.hpp"

namespace traindiff {
namespace {

void check_decodable(const Checkpoint& checkpoint, const NameFilter& filter) {
  for (const UnreadableTensor& each : checkpoint.unreadable) {
    if (!filter.accepts(each.name)) continue;
    throw Error(fmt::format("tensor '{}' of {} cannot be decoded: {}; leave it out with --exclude",
                            each.name, checkpoint.label, each.reason));
  }
}

template <typename Named>
std::vector<Named> chosen(std::vector<Named> items, const NameFilter& filter) {
  std::erase_if(items, [&](const Named& item) { return !filter.accepts(item.name); });
  return items;
}

class HashCommand final : public Command {
 public:
  std::string name() const override { return "hash"; }
  std::string summary() const override {
    return "Print a digest for each tensor of a checkpoint, and one for the whole";
  }

  void declare(Arguments& arguments) override {
    arguments.positional("PATH", path_, "A checkpoint in any format, or a folder of them");
    arguments.option("--include", "GLOB", filter_.include,
                     "List only tensors with such names; repeatable");
    arguments.option("--exclude", "GLOB", filter_.exclude,
                     "Leave out tensors with such names; repeatable");
    arguments.option("--ignore", "GLOB", ignored_, "Leave out such files of a folder; repeatable");
    arguments.option("--json", "FILE", json_path_,
                     "Write the digests as JSON; - is standard output");
    arguments.examples(
        "  traindiff hash model.pt > model.hashes\n"
        "  traindiff diff model.hashes model.safetensors");
  }

  int run() override {
    if (!json_path_.empty() && json_path_ != "-") check_json_destination(json_path_);
    std::vector<HashedCheckpoint> hashed;
    try {
      hashed = hash();
    } catch (const Error& error) {
      if (!json_path_.empty()) write_json(format_hash_json({}, error.what()));
      throw;
    }
    if (!json_path_.empty()) write_json(format_hash_json(hashed));
    if (json_path_ != "-") print(format_hash_list(hashed));
    return 0;
  }

 private:
  static void print(const std::string& text) {
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() ||
        std::fflush(stdout) != 0) {
      throw_system_error("write the digests");
    }
  }

  void write_json(const std::string& json) const {
    if (json_path_ == "-") return print(json);
    write_all(open_file(json_path_, O_WRONLY | O_CREAT | O_TRUNC), json, json_path_);
  }

  std::vector<HashedCheckpoint> hash() const {
    ProgressBar bar;
    std::vector<HashedCheckpoint> hashed;
    bool has_tensors = false;
    const Series series = without_ignored(open_series(path_), ignored_);
    for (const Series::Entry& entry : series.entries) {
      const Checkpoint checkpoint = entry.open();
      const std::string label = "hashing " + checkpoint.label;
      const Progress progress = [&](double fraction) { bar.show(label, fraction); };
      check_decodable(checkpoint, filter_);
      HashedCheckpoint each{entry.name,
                            hashed_tensors(chosen(checkpoint.tensors, filter_), progress),
                            hashed_tensors(chosen(checkpoint.attributes, filter_)),
                            chosen(counted_values(values_of(checkpoint)), filter_)};
      has_tensors |= !checkpoint.tensors.empty();
      if (!each.tensors.empty() || !each.values.empty()) hashed.push_back(std::move(each));
    }
    for (const Series::Entry& entry : series.others) {
      HashedCheckpoint each{
          .name = entry.name, .values = counted_values(entry.open().values), .is_other = true};
      if (!each.values.empty() && filter_.include.empty()) hashed.push_back(std::move(each));
    }
    if (hashed.empty())
      throw Error(has_tensors ? kNothingSelected : "there is no tensor in " + path_);
    return hashed;
  }

  std::string path_;
  std::string json_path_;
  NameFilter filter_;
  std::vector<std::string> ignored_;
};

}  // namespace

std::unique_ptr<Command> make_hash_command() { return std::make_unique<HashCommand>(); }

}  // namespace traindiff
