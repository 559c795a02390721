#include <fcntl.h>

#include <cstdio>

#include "base/error.hpp"
#include "base/files.hpp"
#include "cli/commands.hpp"
#include "cli/report_output.hpp"
#include "commands/hash/hash.hpp"
#include "formats/hash_list.hpp"

namespace traindiff::cli {
namespace {

class HashCommand final : public Command {
 public:
  std::string name() const override { return "hash"; }
  std::string summary() const override {
    return "Print a digest (a hash of the bits) for each tensor of a checkpoint, and one for the "
           "whole";
  }

  void declare(Arguments& arguments) override {
    arguments.positional("PATH", path_, "A checkpoint in any format, or a folder of them");
    arguments.option("--include", "GLOB", filter_.include,
                     "List only tensors whose names match; may be repeated");
    arguments.option("--exclude", "GLOB", filter_.exclude,
                     "Leave out tensors whose names match; may be repeated");
    arguments.option("--ignore", "GLOB", ignored_,
                     "Leave out matching files of a folder; may be repeated");
    arguments.option("--json", "FILE", json_path_,
                     "Write the digests as JSON; - is standard output");
    arguments.examples(
        "  traindiff hash model.pt > model.hashes\n"
        "  traindiff diff model.hashes model.safetensors");
  }

  int run() override {
    if (!json_path_.empty() && json_path_ != "-") check_json_destination(json_path_);
    std::vector<formats::HashedCheckpoint> hashed;
    try {
      hashed = commands::hash_checkpoints(path_, filter_, ignored_);
    } catch (const Error& error) {
      if (!json_path_.empty()) write_json(formats::format_hash_json({}, error.what()));
      throw;
    }
    if (!json_path_.empty()) write_json(formats::format_hash_json(hashed));
    if (json_path_ != "-") print(formats::format_hash_list(hashed));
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

  std::string path_;
  std::string json_path_;
  compare::NameFilter filter_;
  std::vector<std::string> ignored_;
};

}  // namespace

std::unique_ptr<Command> make_hash_command() { return std::make_unique<HashCommand>(); }

}  // namespace traindiff::cli
