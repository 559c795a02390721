#include "cuda/digest_kernel.hpp"

#include <array>
#include <cstdio>
#include <random>

#include "base/error.hpp"
#include "cuda/batching.hpp"

namespace traindiff::cuda {
namespace {

constexpr size_t kSampleBytes = 4 * kDigestChunkBytes;

// On the device.
struct Workspace {
  Batch batch;
  alignas(256) uint64_t hashes[Batch::kMostChunks];
  std::byte sample[kSampleBytes];
};
static_assert(sizeof(Workspace) <= 2U << 20U, "the driver allocates in pages of 2 MiB");

// Both ends of each of XXH3's classes of length, at each alignment; and strides of each unit.
std::vector<DeviceArray> sample_arrays(uint64_t address) {
  std::vector<DeviceArray> arrays;
  for (const uint64_t size :
       {1, 3, 4, 8, 9, 16, 17, 128, 129, 240, 241, 1024, 1025, 5000, 16384, 16385, 50000}) {
    for (const uint64_t offset : {0, 1, 2, 4, 8})
      arrays.push_back({address + offset, Strides(size)});
  }
  constexpr std::array<int64_t, 3> kShape = {11, 29, 25};
  constexpr std::array<int64_t, 3> kStrides = {725, 1, 29};
  for (const uint64_t element_size : {1, 2, 4, 8}) {
    arrays.push_back({address, Strides(element_size, kShape, kStrides.data())});
  }
  return arrays;
}

}  // namespace

struct DigestKernel::Staging {
  Batch batch;
  uint64_t hashes[2][Batch::kMostChunks];  // the CPU reads one while the device fills the other
};

DigestKernel::DigestKernel(const BorrowedContext& context, const std::string& fatbin)
    : driver_(context.driver()) {
  try {
    driver_.load_module(&module_, fatbin.data());
    driver_.find_function(&function_, module_, kDigestKernelName);
    driver_.allocate(&workspace_, sizeof(Workspace));
    void* pinned = nullptr;
    driver_.allocate_pinned(&pinned, sizeof(Staging), 0);
    staging_ = new (pinned) Staging;
    check_against_cpu(context);
  } catch (...) {
    release(context.stream());
    throw;
  }
}

void DigestKernel::release(Stream stream) noexcept {
  try {
    driver_.wait_for_stream(stream);  // A copy into this memory may be under way.
    if (workspace_ != 0) driver_.free(workspace_);
    if (staging_ != nullptr) driver_.free_pinned(staging_);
    if (module_ != nullptr) driver_.unload_module(module_);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "traindiff: %s\n", error.what());
  }
}

void DigestKernel::launch(const BorrowedContext& context, uint64_t* hashes) {
  const Batch& batch = staging_->batch;
  Address batch_there = workspace_ + offsetof(Workspace, batch);
  Address hashes_there = workspace_ + offsetof(Workspace, hashes);
  std::array<void*, 2> parameters = {&batch_there, &hashes_there};
  driver_.upload(batch_there, &batch,
                 offsetof(Batch, segments) + batch.segment_count * sizeof(Segment),
                 context.stream());
  driver_.launch(function_, blocks_for(batch.chunk_count), 1, 1, kThreadsPerBlock, 1, 1, 0,
                 context.stream(), parameters.data(), nullptr);
  driver_.download(hashes, hashes_there, batch.chunk_count * sizeof(uint64_t), context.stream());
}

std::vector<Digest> DigestKernel::digests(const BorrowedContext& context,
                                          std::span<const DeviceArray* const> arrays) {
  Batching batching(arrays);
  std::span<const uint64_t> arrived;
  for (size_t turn = 0; batching.fill(staging_->batch); turn ^= 1U) {
    launch(context, staging_->hashes[turn]);
    batching.take(arrived);
    driver_.wait_for_stream(context.stream());
    arrived = {staging_->hashes[turn], staging_->batch.chunk_count};
  }
  batching.take(arrived);
  return batching.digests();
}

void DigestKernel::check_against_cpu(const BorrowedContext& context) {
  std::vector<std::byte> sample(kSampleBytes);
  std::minstd_rand random;
  for (std::byte& each : sample) each = static_cast<std::byte>(random() >> 8U);
  const uint64_t address = workspace_ + offsetof(Workspace, sample);
  context.upload(address, sample);

  const std::vector<DeviceArray> arrays = sample_arrays(address);
  std::vector<const DeviceArray*> pointers;
  pointers.reserve(arrays.size());
  for (const DeviceArray& array : arrays) pointers.push_back(&array);
  const std::vector<Digest> found = digests(context, pointers);
  for (size_t i = 0; i < arrays.size(); ++i) {
    std::vector<std::byte> bytes(arrays[i].strides.size());
    arrays[i].strides.gather(&sample[arrays[i].address - address], bytes.data());
    if (found[i] != digest_of_bytes(bytes)) {
      throw Error("the digest kernel failed its self-check, on " + std::to_string(bytes.size()) +
                  " bytes");
    }
  }
}

}  // namespace traindiff::cuda
