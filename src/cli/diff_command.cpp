#include "cli/commands.hpp"
#include "cli/report_output.hpp"
#include "commands/diff/diff.hpp"

namespace traindiff::cli {
namespace {

class DiffCommand final : public Command {
 public:
  std::string name() const override { return "diff"; }
  std::string summary() const override {
    return "Compare two checkpoints, checkpoint folders, recordings or hash lists";
  }

  void declare(Arguments& arguments) override {
    arguments.positional("A", request_.a,
                         "A checkpoint, a folder of them, a recording or a hash list");
    arguments.positional("B", request_.b, "What to compare it with, in any format");
    arguments.option("--rtol", "X", request_.options.tolerance.rtol, 0.0,
                     "Call values close if |a - b| <= atol + rtol * |b|");
    arguments.option("--atol", "X", request_.options.tolerance.atol, 0.0,
                     "The absolute tolerance in that formula");
    arguments.option("--ulp", "N", ulp_, 0,
                     "Call floats close if at most N representable values apart");
    arguments.option("--include", "GLOB", request_.options.filter.include,
                     "Compare only tensors whose names match; may be repeated");
    arguments.option("--exclude", "GLOB", request_.options.filter.exclude,
                     "Leave out tensors whose names match; may be repeated");
    arguments.option("--ignore", "GLOB", request_.options.ignored,
                     "Leave out matching files of a folder or a recording; may be repeated");
    arguments.flag("--match-layouts", request_.match_layouts,
                   "Pair tensors by value, whatever their names and layouts");
    arguments.option("--map", "FILE", request_.map,
                     "Pair A's tensors with B's as this file says; implies --match-layouts");
    output_.declare(arguments);
    arguments.examples(
        "  traindiff diff a/model.pt b/model.safetensors\n"
        "  traindiff diff --rtol 1e-5 --exclude optimizer run1/ run2/\n"
        "  traindiff diff --match-layouts --rtol 1e-5 model.pt model.msgpack\n\n"
        "Formats, recognised by content: safetensors, Hugging Face folders and caches,\n"
        "torch.save, TorchScript, torch.export, torch.distributed.checkpoint, npy, npz,\n"
        "pickle, joblib, Flax msgpack, Equinox, Orbax, zarr, HDF5, Keras, TensorFlow,\n"
        "GGUF, ONNX, XGBoost and LightGBM. Each may be packed with gzip, zstd, xz, bzip2,\n"
        "lz4, tar or zip, as .nemo files and the zips of stable-baselines3 are.");
  }

  int run() override {
    request_.options.tolerance.ulp = ulp_;
    return output_.deliver([this] { return commands::diff(request_); });
  }

 private:
  commands::DiffRequest request_;
  std::optional<int64_t> ulp_;

  ReportOutput output_;
};

}  // namespace

std::unique_ptr<Command> make_diff_command() { return std::make_unique<DiffCommand>(); }

}  // namespace traindiff::cli
