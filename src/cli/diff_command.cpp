#include "base/error.hpp"
#include "base/terminal.hpp"
#include "causes/diagnosis.hpp"
#include "cli/commands.hpp"
#include "cli/report_output.hpp"
#include "compare/checkpoints/series_comparison.hpp"
#include "compare/layouts/relaid_comparison.hpp"

namespace traindiff {
namespace {

class DiffCommand final : public Command {
 public:
  std::string name() const override { return "diff"; }
  std::string summary() const override {
    return "Compare two checkpoints, checkpoint folders, recordings or hash lists";
  }

  void declare(Arguments& arguments) override {
    arguments.positional("A", a_, "A checkpoint, a folder of them, a recording or a hash list");
    arguments.positional("B", b_, "The other side, in any format");
    arguments.option("--rtol", "X", options_.tolerance.rtol, 0.0,
                     "Call values close if |a - b| <= atol + rtol * |b|");
    arguments.option("--atol", "X", options_.tolerance.atol, 0.0,
                     "The absolute part of that bound");
    arguments.option("--ulp", "N", ulp_, 0,
                     "Call floats close if at most N representable values apart");
    arguments.option("--include", "GLOB", options_.filter.include,
                     "Compare only tensors with such names; repeatable");
    arguments.option("--exclude", "GLOB", options_.filter.exclude,
                     "Leave out tensors with such names; repeatable");
    arguments.option("--ignore", "GLOB", options_.ignored,
                     "Leave out such files of a folder or a recording; repeatable");
    arguments.flag("--match-layouts", match_layouts_,
                   "Pair tensors by value, whatever their names and layouts");
    arguments.option("--map", "FILE", map_,
                     "Pair these tensors as the file says; implies --match-layouts");
    output_.declare(arguments);
    arguments.examples(
        "  traindiff diff a/model.pt b/model.safetensors\n"
        "  traindiff diff --rtol 1e-5 --exclude optimizer run1/ run2/\n"
        "  traindiff diff --match-layouts --rtol 1e-5 model.pt model.msgpack\n\n"
        "Formats, recognised by content: safetensors, Hugging Face folders, torch.save, "
        "TorchScript,\n"
        "torch.distributed.checkpoint, npy, npz, pickles, Flax msgpack, Orbax, HDF5, Keras,\n"
        "TensorFlow checkpoints, GGUF and ONNX.");
  }

  int run() override {
    options_.tolerance.ulp = ulp_;
    return output_.deliver([this] { return compare(); });
  }

 private:
  Report compare() const {
    const bool relays = match_layouts_ || !map_.empty();
    if (is_recording(a_) || is_recording(b_)) {
      if (relays)
        throw Error(
            "--match-layouts takes two checkpoints; for two trainings, use 'traindiff compare'");
      return diff_recordings(a_, b_, options_);
    }
    ProgressBar bar;
    CompareOptions options = options_;
    options.progress = [&](double fraction) { bar.show("comparing", fraction); };
    if (relays) {
      const MapFile map = map_.empty() ? MapFile() : MapFile(map_);
      const Checkpoint a = open_checkpoint(a_);
      return compare_across_layouts(a, open_checkpoint(b_), map, options);
    }
    const Series a = open_series(a_);
    const Series b = open_series(b_);
    return compare_series(a, b, options);
  }

  std::string a_;
  std::string b_;
  bool match_layouts_ = false;
  std::string map_;
  std::optional<int64_t> ulp_;
  CompareOptions options_;
  ReportOutput output_;
};

}  // namespace

std::unique_ptr<Command> make_diff_command() { return std::make_unique<DiffCommand>(); }

}  // namespace traindiff
