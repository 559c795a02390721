#include "recorder/hashing.hpp"

#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <system_error>
#include <thread>

namespace traindiff::recorder {
namespace {

constexpr size_t kPieceBytes = 128 * kDigestChunkBytes;
constexpr size_t kBytesWorthATurn = 128U << 10U;
constexpr size_t kBytesWorthAPool = 1U << 20U;
constexpr size_t kBytesWorthAThread = 4U << 20U;
constexpr size_t kMostThreads = 16;  // memory bandwidth is used up well before

struct Piece {
  Bytes bytes;
  uint64_t* hashes;
};

size_t usable_cores() {
  cpu_set_t cores;
  return ::sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

// PyTorch's OpenMP threads spin for a while after each op, and would take the cores from ours.
// Their pool does not survive a fork.
const pid_t kFirstProcess = ::getpid();

// A search of PyTorch's libraries takes as long as hashing a small model, so a find is kept.
template <typename Function>
Function* loaded(const char* name, std::atomic<Function*>& found) {
  if (found == nullptr) found = reinterpret_cast<Function*>(::dlsym(RTLD_DEFAULT, name));
  return found;
}

template <typename Work>
bool run_on_openmp_threads(const Work& work) {
  using Parallel = void(void (*)(void*), void*, unsigned threads, unsigned flags);
  static std::atomic<Parallel*> found_parallel;
  static std::atomic<int (*)()> found_threads;
  const auto parallel = loaded("GOMP_parallel", found_parallel);
  const auto threads = loaded("omp_get_max_threads", found_threads);
  if (parallel == nullptr || threads == nullptr || ::getpid() != kFirstProcess || threads() < 2)
    return false;
  parallel([](void* shared) { (*static_cast<const Work*>(shared))(); }, const_cast<Work*>(&work), 0,
           0);
  return true;
}

// Our own threads end with the call, so none is lost in a fork or competes with the training.
void hash_pieces(const std::vector<Piece>& pieces, size_t total_bytes) {
  std::atomic<size_t> next = 0;
  // Small pieces are taken several at a time, or the threads would wait for this counter.
  const size_t run = std::max<size_t>(1, pieces.size() * kBytesWorthATurn / (total_bytes + 1));
  const auto work = [&] {
    for (size_t first = 0; (first = next.fetch_add(run)) < pieces.size();) {
      for (size_t i = first; i < std::min(first + run, pieces.size()); ++i)
        hash_chunks(pieces[i].bytes, pieces[i].hashes);
    }
  };
  if (total_bytes >= kBytesWorthAPool && run_on_openmp_threads(work)) return;
  std::vector<std::jthread> helpers;
  if (total_bytes >= 2 * kBytesWorthAThread) {
    const size_t threads =
        std::min({usable_cores(), kMostThreads, total_bytes / kBytesWorthAThread});
    try {
      while (helpers.size() + 1 < threads) helpers.emplace_back(work);
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do
    }
  }
  work();
}

}  // namespace

std::vector<Digest> digest_all(std::span<const Bytes> buffers) {
  size_t chunks = 0;
  size_t total_bytes = 0;
  for (const Bytes buffer : buffers) {
    chunks += digest_chunk_count(buffer.size());
    total_bytes += buffer.size();
  }
  std::vector<uint64_t> hashes(chunks);
  std::vector<Piece> pieces;
  uint64_t* next_hash = hashes.data();
  for (Bytes rest : buffers) {
    while (!rest.empty()) {
      const Bytes piece = rest.first(std::min(rest.size(), kPieceBytes));
      pieces.push_back({piece, next_hash});
      next_hash += digest_chunk_count(piece.size());
      rest = rest.subspan(piece.size());
    }
  }
  hash_pieces(pieces, total_bytes);

  std::vector<Digest> digests;
  digests.reserve(buffers.size());
  std::span<const uint64_t> rest = hashes;
  for (const Bytes buffer : buffers) {
    const size_t count = digest_chunk_count(buffer.size());
    digests.push_back(digest_of_chunk_hashes(rest.first(count)));
    rest = rest.subspan(count);
  }
  return digests;
}

}  // namespace traindiff::recorder
