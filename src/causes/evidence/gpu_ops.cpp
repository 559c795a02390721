#include "causes/evidence/gpu_ops.hpp"

#include <algorithm>
#include <array>

#include "causes/evidence/needs.hpp"

namespace traindiff::causes {
namespace {

// From the documentation of torch.use_deterministic_algorithms and of cuDNN. repeat_interleave is
// an index_select to autograd.
constexpr auto kOps = std::to_array<GpuOp>({
    {"IndexAddBackward", "aten::index_add", GpuOp::kDeterministicMode, true},
    {"ScatterAddBackward", "aten::scatter_add", GpuOp::kDeterministicMode, true},
    {"ScatterReduceBackward", "aten::scatter_reduce", GpuOp::kDeterministicMode, true},
    {"IndexSelectBackward", "aten::index_select", GpuOp::kDeterministicMode},
    {"GatherBackward", "aten::gather", GpuOp::kDeterministicMode},
    {"CtcLossBackward", "aten::ctc_loss", GpuOp::kNone, false, "", "torch>=2.16"},
    {"CudnnCtcLossBackward", "aten::cudnn_ctc_loss", GpuOp::kCudnnSwitch},
    {"GridSampler", "aten::grid_sampler", GpuOp::kNone},
    {"CudnnGridSampler", "aten::cudnn_grid_sampler", GpuOp::kNone},
    {"UpsampleLinear", "aten::upsample_linear1d", GpuOp::kNone},
    {"UpsampleBilinear2DAa", "aten::upsample_bilinear2d_aa", GpuOp::kNone},
    {"UpsampleBilinear2DBackward", "aten::upsample_bilinear2d", GpuOp::kNone, false, "",
     "torch>=2.1"},
    {"UpsampleBicubic", "aten::upsample_bicubic2d", GpuOp::kNone},
    {"UpsampleTrilinear", "aten::upsample_trilinear3d", GpuOp::kNone},
    {"AdaptiveAvgPool", "aten::adaptive_avg_pool", GpuOp::kNone},
    {"AdaptiveMaxPool2D", "aten::adaptive_max_pool2d", GpuOp::kNone},
    {"AvgPool3D", "aten::avg_pool3d", GpuOp::kNone},
    {"FractionalMaxPool", "aten::fractional_max_pool", GpuOp::kNone},
    {"MaxPool3D", "aten::max_pool3d", GpuOp::kDeterministicMode},
    {"MaxUnpool", "aten::max_unpool", GpuOp::kNone, true},
    {"ReflectionPad", "aten::reflection_pad", GpuOp::kNone},
    {"ReplicationPad", "aten::replication_pad", GpuOp::kDeterministicMode},
    {"NllLoss2D", "aten::nll_loss2d", GpuOp::kNone, true},
    {"PutBackward", "aten::put", GpuOp::kNone, true},
    {"MedianBackward1", "aten::median", GpuOp::kNone},
    {"ScaledDotProductFlashAttentionBackward", "aten::scaled_dot_product_flash_attention",
     GpuOp::kStrictMode},
    {"ScaledDotProductEfficientAttention", "aten::scaled_dot_product_efficient_attention",
     GpuOp::kStrictMode},
    {"ScaledDotProductCudnnAttention", "aten::scaled_dot_product_cudnn_attention",
     GpuOp::kStrictMode},
    {"FlashAttn", "flash_attn", GpuOp::kOwnOption},
    {"ConvolutionBackward", "aten::convolution", GpuOp::kCudnnSwitch, false,
     " (cuDNN's backward-data algorithm 0, and backward-filter 0 and 3)"},
    {"CumsumBackward", "aten::cumsum", GpuOp::kDeterministicMode, true},
    {"IndexPut", "aten::index_put", GpuOp::kDeterministicMode, true},
    {"IndexCopyBackward", "aten::index_copy", GpuOp::kDeterministicMode, true},
    {"ScatterBackward0", "aten::scatter", GpuOp::kDeterministicMode, true},
    {"EmbeddingBagBackward", "aten::embedding_bag", GpuOp::kNone},
    {"EmbeddingBackward", "aten::embedding", GpuOp::kDeterministicMode},
});

// Their gradients are put together by index_put or put with accumulate=True.
constexpr auto kCpuOps = std::to_array<std::pair<std::string_view, const char*>>({
    {"IndexBackward", "aten::index"},
    {"IndexPutBackward", "aten::index_put"},
    {"TakeBackward", "aten::take"},
    {"PutBackward", "aten::put"},
});

}  // namespace

bool has_gpu_node(const Recording& run, std::string_view prefix) {
  for (const auto& pass : run.notes<note::GpuOps>()) {
    if (std::any_of(pass.nodes.begin(), pass.nodes.end(),
                    [&](const std::string& node) { return node.starts_with(prefix); }))
      return true;
  }
  return false;
}

std::vector<GpuOp> varying_gpu_ops(const Recording& run) {
  std::vector<GpuOp> ops(kOps.begin(), kOps.end());
  std::erase_if(ops, [&](const GpuOp& op) { return !has_gpu_node(run, op.node); });
  for (GpuOp& op : ops) {
    if (!op.mended_by.empty() && uses(run, {std::string(op.mended_by)}))
      op.remedy = GpuOp::kDeterministicMode;
  }
  return ops;
}

std::vector<std::string> ops_needing_deterministic_mode(const Recording& run) {
  std::vector<std::string> names;
  for (const GpuOp& op : varying_gpu_ops(run)) {
    if (op.remedy != GpuOp::kOwnOption) add_once(names, std::string(op.name));
  }
  for (const auto& pass : run.notes<note::CpuOps>()) {
    for (const std::string& node : pass.nodes) {
      for (const auto& [start, name] : kCpuOps) {
        if (node.starts_with(start)) add_once(names, name);
      }
    }
  }
  return names;
}

}  // namespace traindiff::causes
