#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cuda/batching.hpp"
#include "cuda/context.hpp"
#include "cuda/pinned_arena.hpp"
#include "cuda/readings.hpp"

namespace traindiff::cuda {

// Puts the digest kernel's work into one stream, and waits only when its results are collected.
// Its memory goes with the context, which may end first, so there is no destructor.
class DigestQueue {
 public:
  // Checks the kernel against the CPU. Throws an Error if anything fails, as all its functions do.
  DigestQueue(const BorrowedContext& context, Function kernel);
  DigestQueue(const DigestQueue&) = delete;
  DigestQueue& operator=(const DigestQueue&) = delete;

  // Asks those of `questions` that are at `places`. `collect` puts the answers at the same places.
  void ask(const BorrowedContext& context, std::span<const Question> questions,
           std::span<const size_t> places, std::shared_ptr<Readings> answers);
  size_t waiting() const { return jobs_.size(); }

  // One wait, and one copy for every 2 GiB that were read.
  void collect(const BorrowedContext& context);

 private:
  struct Job {
    struct Part {
      size_t place;
      bool has_nan_scan;
      Bytes value;  // in the arena
    };
    std::vector<Part> parts;
    Batching batching;
    std::shared_ptr<Readings> answers;
  };

  struct Launch {
    Job* job;
    uint32_t first_chunk;  // among the hashes on the device
    uint32_t chunks;
    const uint64_t* hashes = nullptr;  // in the arena, once their copy is under way
  };

  void launch(const BorrowedContext& context, Job& job);
  void fetch_hashes(const BorrowedContext& context);
  void fetch_values(const BorrowedContext& context, std::span<const Question> questions, Job& job);
  void answer(Job& job) const;
  void check_against_cpu(const BorrowedContext& context);
  void release(Stream stream) noexcept;

  const Driver& driver_;
  Function kernel_;
  Address workspace_ = 0;
  PinnedArena arena_;
  std::unique_ptr<Batch> batch_ = std::make_unique<Batch>();
  std::deque<Job> jobs_;
  std::vector<Launch> launches_;
  uint32_t chunks_on_device_ = 0;
  Digest canary_;
};

}  // namespace traindiff::cuda
