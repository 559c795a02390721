#include "cuda/digest_queue.hpp"

#include <array>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <random>
#include <utility>

#include "base/error.hpp"
#include "tensor/nan_scan.hpp"

namespace traindiff::cuda {
namespace {

constexpr size_t kSampleBytes = 4 * kDigestChunkBytes;
// The start of the sample ends every job, so a kernel that goes wrong later is noticed too.
constexpr size_t kCanaryBytes = kDigestChunkBytes + 300;

// On the device.
struct Workspace {
  Batch batch;
  alignas(256) uint64_t hashes[Batch::kMostChunks];
  std::byte sample[kSampleBytes];
};
static_assert(sizeof(Workspace) <= 2U << 20U, "the driver allocates in pages of 2 MiB");

// A device can read pinned memory in place, but every warp then asks over the bus.
bool is_worth_uploading(const Batch& batch) {
  return batch.segment_count > 16 || batch.chunk_count > (256U << 20U) / kDigestChunkBytes;
}

// Both ends of each of XXH3's classes of length, at each alignment; and strides of each unit.
std::vector<Question> sample_questions(uint64_t address) {
  std::vector<Question> questions;
  for (const uint64_t size :
       {1, 3, 4, 8, 9, 16, 17, 128, 129, 240, 241, 1024, 1025, 5000, 16384, 16385, 50000}) {
    for (const uint64_t offset : {0, 1, 2, 4, 8})
      questions.push_back({{address + offset, Strides(size)}, DType::kFloat8E4M3FN});
  }
  constexpr std::array<int64_t, 3> kShape = {11, 29, 25};
  constexpr std::array<int64_t, 3> kStrides = {725, 1, 29};
  for (const DType dtype :
       {DType::kFloat8E5M2, DType::kFloat16, DType::kFloat32, DType::kFloat64}) {
    questions.push_back({{address, Strides(dtype_size(dtype), kShape, kStrides.data())}, dtype});
  }
  return questions;
}

}  // namespace

DigestQueue::DigestQueue(const BorrowedContext& context, Function kernel)
    : driver_(context.driver()), kernel_(kernel), arena_(driver_) {
  try {
    driver_.allocate(&workspace_, sizeof(Workspace));
    check_against_cpu(context);
  } catch (...) {
    release(context.stream());
    throw;
  }
}

void DigestQueue::release(Stream stream) noexcept {
  try {
    driver_.wait_for_stream(stream);  // A copy into this memory may be under way.
    if (workspace_ != 0) driver_.free(workspace_);
    arena_.release();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "traindiff: %s\n", error.what());
  }
}

void DigestQueue::ask(const BorrowedContext& context, std::span<const Question> questions,
                      std::span<const size_t> places, std::shared_ptr<Readings> answers) {
  std::vector<Scan> scans;
  std::vector<Job::Part> parts;
  for (const size_t place : places) {
    const Question& question = questions[place];
    const NanTest nans = question.nans_as ? nan_test(encoding_of(*question.nans_as)) : NanTest();
    scans.push_back({question.array});
    if (nans.bits != 0) scans.push_back({question.array, nans});
    parts.push_back({place, nans.bits != 0});
  }
  scans.push_back({{workspace_ + offsetof(Workspace, sample), Strides(kCanaryBytes)}});
  Job& job =
      jobs_.emplace_back(Job{std::move(parts), Batching(std::move(scans)), std::move(answers)});
  while (job.batching.fill(*batch_)) launch(context, job);
  fetch_values(context, questions, job);
}

// The stream's order lets each launch use the device's memory that the one before has used.
void DigestQueue::launch(const BorrowedContext& context, Job& job) {
  const Batch& batch = *batch_;
  if (chunks_on_device_ + batch.chunk_count > Batch::kMostChunks) fetch_hashes(context);
  const size_t size = offsetof(Batch, segments) + batch.segment_count * sizeof(Segment);
  void* pinned = std::memcpy(arena_.take(size), &batch, size);
  auto batch_there = reinterpret_cast<Address>(pinned);
  if (is_worth_uploading(batch)) {
    batch_there = workspace_ + offsetof(Workspace, batch);
    driver_.upload(batch_there, pinned, size, context.stream());
  }
  Address hashes = workspace_ + offsetof(Workspace, hashes) + chunks_on_device_ * sizeof(uint64_t);
  std::array<void*, 2> parameters = {&batch_there, &hashes};
  driver_.launch(kernel_, blocks_for(batch.chunk_count), 1, 1, kThreadsPerBlock, 1, 1, 0,
                 context.stream(), parameters.data(), nullptr);
  launches_.push_back({&job, chunks_on_device_, batch.chunk_count});
  chunks_on_device_ += batch.chunk_count;
}

void DigestQueue::fetch_hashes(const BorrowedContext& context) {
  const size_t size = std::exchange(chunks_on_device_, 0) * sizeof(uint64_t);
  auto* hashes = reinterpret_cast<uint64_t*>(arena_.take(size));
  driver_.download(hashes, workspace_ + offsetof(Workspace, hashes), size, context.stream());
  for (auto each = launches_.rbegin(); each != launches_.rend() && each->hashes == nullptr; ++each)
    each->hashes = hashes + each->first_chunk;
}

// Neighbours in memory, as a step's losses are, come in one copy.
void DigestQueue::fetch_values(const BorrowedContext& context, std::span<const Question> questions,
                               Job& job) {
  std::vector<Job::Part*> wanted;
  for (Job::Part& part : job.parts) {
    if (questions[part.place].wants_value) wanted.push_back(&part);
  }
  const auto array = [&](size_t i) -> const DeviceArray& {
    return questions[wanted[i]->place].array;
  };
  for (size_t first = 0, end = 0; first < wanted.size(); first = end) {
    const uint64_t start = array(first).address;
    uint64_t size = 0;
    for (; end < wanted.size() && array(end).address == start + size; ++end)
      size += array(end).strides.size();
    std::byte* copy = arena_.take(size);
    driver_.download(copy, start, size, context.stream());
    for (size_t i = first; i < end; ++i)
      wanted[i]->value = {copy + (array(i).address - start), array(i).strides.size()};
  }
}

void DigestQueue::collect(const BorrowedContext& context) {
  fetch_hashes(context);
  driver_.wait_for_stream(context.stream());
  for (const Launch& each : std::exchange(launches_, {}))
    each.job->batching.take({each.hashes, each.chunks});
  for (Job& job : std::exchange(jobs_, {})) answer(job);
  arena_.reuse();
}

void DigestQueue::answer(Job& job) const {
  auto next = job.batching.digests().begin();
  for (const Job::Part& part : job.parts) {
    Reading& reading = job.answers->all[part.place];
    reading.digest = *next++;
    if (part.has_nan_scan) reading.has_nan = next++->low > 0;
    if (!part.value.empty())
      std::copy(part.value.begin(), part.value.end(), reading.value.emplace().begin());
  }
  if (*next != canary_) throw Error("the digest kernel failed its self-check, on a known sample");
}

void DigestQueue::check_against_cpu(const BorrowedContext& context) {
  std::vector<std::byte> sample(kSampleBytes);
  std::minstd_rand random;
  for (std::byte& each : sample) each = static_cast<std::byte>(random() >> 8U);
  const uint64_t address = workspace_ + offsetof(Workspace, sample);
  context.upload(address, sample);
  canary_ = digest_of_bytes(Bytes(sample).first(kCanaryBytes));

  const std::vector<Question> questions = sample_questions(address);
  const auto answers = std::make_shared<Readings>();
  answers->all.resize(questions.size());
  std::vector<size_t> places(questions.size() - 1);
  std::iota(places.begin(), places.end(), 1);
  ask(context, questions, places, answers);
  ask(context, questions, std::array<size_t, 1>{0}, answers);  // So small a batch is read in place.
  collect(context);
  for (size_t i = 0; i < questions.size(); ++i) {
    const DeviceArray& array = questions[i].array;
    std::vector<std::byte> bytes(array.strides.size());
    array.strides.gather(&sample[array.address - address], bytes.data());
    if (answers->all[i].digest != digest_of_bytes(bytes) ||
        answers->all[i].has_nan != (count_nans(*questions[i].nans_as, bytes) > 0)) {
      throw Error("the digest kernel failed its self-check, on " + std::to_string(bytes.size()) +
                  " bytes");
    }
  }
}

}  // namespace traindiff::cuda
