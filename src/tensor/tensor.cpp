#include "tensor/tensor.hpp"

#include <array>

#include "tensor/blocks.hpp"

namespace traindiff::inline tensor {
namespace {

// Chunk hashes take 1/2048 of the data, so a large checkpoint is hashed in rounds.
constexpr uint64_t kBytesPerRound = uint64_t{16} << 30U;

void append_digests(std::span<const Tensor* const> tensors, const Progress& progress,
                    std::vector<Digest>& digests) {
  std::vector<TensorPair> unhashed;
  std::vector<size_t> starts = {0};
  for (const Tensor* tensor : tensors) {
    if (tensor->stored_digest) continue;
    unhashed.push_back({tensor});
    starts.push_back(starts.back() + digest_chunk_count(byte_size(*tensor)));
  }
  std::vector<uint64_t> hashes(starts.back());
  const auto hash_block = [&](const Block& block) {
    const uint64_t offset = block.first_element * dtype_size(unhashed[block.pair].a->dtype);
    hash_chunks(block.a, &hashes[starts[block.pair] + offset / kDigestChunkBytes]);
  };
  for_each_block(unhashed, hash_block, progress);

  size_t next = 0;
  for (const Tensor* tensor : tensors) {
    if (tensor->stored_digest) {
      digests.push_back(*tensor->stored_digest);
      continue;
    }
    digests.push_back(digest_of_chunk_hashes(
        std::span(hashes).subspan(starts[next], starts[next + 1] - starts[next])));
    ++next;
  }
}

}  // namespace

Tensor tensor_of_bytes(SourcePtr bytes, std::string name) {
  const auto size = static_cast<int64_t>(bytes->size());
  return {std::move(name), DType::kUInt8, {size}, std::move(bytes)};
}

uint64_t byte_size(const Tensor& tensor) {
  return element_count(tensor.shape) * dtype_size(tensor.dtype);
}

Digest digest_of(const Tensor& tensor) { return digests_of(std::array{&tensor}).front(); }

std::vector<Digest> digests_of(std::span<const Tensor* const> tensors, const Progress& progress) {
  double total = 0;
  for (const Tensor* tensor : tensors) total += static_cast<double>(byte_size(*tensor));
  std::vector<Digest> digests;
  digests.reserve(tensors.size());
  double done = 0;
  while (!tensors.empty()) {
    size_t count = 0;
    uint64_t bytes = 0;
    while (count < tensors.size() && bytes < kBytesPerRound) bytes += byte_size(*tensors[count++]);
    const auto round = static_cast<double>(bytes);
    const auto advance = [&](double fraction) {
      if (progress) progress((done + fraction * round) / total);
    };
    append_digests(tensors.first(count), advance, digests);
    tensors = tensors.subspan(count);
    done += round;
  }
  return digests;
}

}  // namespace traindiff::inline tensor
