#include "cuda/pinned_arena.hpp"

#include <algorithm>
#include <utility>

namespace traindiff::cuda {
namespace {

constexpr size_t kBlockBytes = size_t{4} << 20U;
constexpr size_t kAlignment = 256;

}  // namespace

std::byte* PinnedArena::take(size_t size) {
  size = (size + kAlignment - 1) / kAlignment * kAlignment;
  for (; block_ < blocks_.size() && used_ + size > blocks_[block_].size(); used_ = 0) ++block_;
  if (block_ == blocks_.size()) {
    void* memory = nullptr;
    driver_.allocate_pinned(&memory, std::max(size, kBlockBytes), 0);
    blocks_.emplace_back(static_cast<std::byte*>(memory), std::max(size, kBlockBytes));
  }
  used_ += size;
  return &blocks_[block_][used_ - size];
}

void PinnedArena::reuse() { block_ = used_ = 0; }

void PinnedArena::release() {
  reuse();
  for (const MutableBytes block : std::exchange(blocks_, {})) driver_.free_pinned(block.data());
}

}  // namespace traindiff::cuda
