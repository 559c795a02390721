#include "tensor/blocks.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <system_error>
#include <thread>

#include "base/error.hpp"
#include "tensor/mapping.hpp"
#include "tensor/read_method.hpp"

namespace traindiff::inline tensor {
namespace {

constexpr size_t kBlockBytes = size_t{8} << 20U;
// Below this, copying is cheaper than mapping.
constexpr size_t kLeastMappedBytes = size_t{256} << 10U;
// Both sides of such a piece stay in the second-level cache after they are copied.
constexpr size_t kPieceBytes = size_t{128} << 10U;
static_assert(kPieceBytes < kLeastMappedBytes);

// A run of elements that one thread reads in order.
struct Task {
  size_t pair;
  uint64_t begin;
  uint64_t end;
};

size_t widest_element(const TensorPair& pair) {
  return std::max(dtype_size(pair.a->dtype), pair.b ? dtype_size(pair.b->dtype) : 1);
}

uint64_t block_elements(const TensorPair& pair) { return kBlockBytes / widest_element(pair); }

bool lies_in_files(const TensorPair& pair) {
  return pair.a->values->file_range() && (pair.b == nullptr || pair.b->values->file_range());
}

void check_readable(const Tensor& tensor) {
  if (!tensor.values || tensor.values->size() != byte_size(tensor)) {
    throw Error(fmt::format("the values of tensor '{}' do not fit its type", tensor.name));
  }
}

// What a thread keeps from one tensor of a side to the next.
struct Scratch {
  std::vector<std::byte> buffer;
  std::shared_ptr<const File> file;
  Reader read_file;  // shared, so that small neighbours in a file cost one system call

  void read(const FileRange& range, MutableBytes out) {
    if (file != range.file) {
      read_file = reading_ahead(*range.file);
      file = range.file;
    }
    read_file(range.offset, out);
  }
};

// One side of one block, mapped where that is possible and copied elsewhere.
class BlockBytes {
 public:
  BlockBytes(const Tensor* tensor, uint64_t first, size_t count, Reader& read, Scratch& scratch) {
    if (tensor == nullptr) return;
    const uint64_t offset = first * dtype_size(tensor->dtype);
    const size_t size = count * dtype_size(tensor->dtype);
    std::optional<FileRange> range = tensor->values->file_range();
    if (range) range->offset += offset;
    if (range && size >= kLeastMappedBytes && mapping_.emplace(*range, size)) {
      bytes_ = mapping_->bytes();
      return;
    }
    if (scratch.buffer.size() < size) scratch.buffer.resize(size);
    const MutableBytes out(scratch.buffer.data(), size);
    try {
      if (range) {
        scratch.read(*range, out);
      } else {
        if (!read) read = tensor->values->open();
        read(offset, out);
      }
    } catch (const Error& error) {
      throw Error(fmt::format("cannot read tensor '{}'{}: {}", tensor->name,
                              tensor->origin ? " of " + *tensor->origin : "", error.what()));
    }
    bytes_ = out;
  }

  Bytes bytes() const { return bytes_; }

  void verify() const {
    if (mapping_) mapping_->verify();
  }

 private:
  std::optional<Mapping> mapping_;
  Bytes bytes_;
};

size_t usable_cores() {
  cpu_set_t cores;
  if (::sched_getaffinity(0, sizeof cores, &cores) != 0) return kMostWorkers;
  return static_cast<size_t>(CPU_COUNT(&cores));
}

class BlockWalk {
 public:
  BlockWalk(std::span<const TensorPair> pairs, const std::function<void(const Block&)>& visit,
            const Progress& progress)
      : pairs_(pairs), visit_(visit), progress_(progress) {
    for (size_t i = 0; i < pairs.size(); ++i) plan(i);
  }

  void run() {
    constexpr uint64_t kElementsWorthAThread = 1U << 16U;
    const size_t threads = std::min({usable_cores(), kMostWorkers, tasks_.size(),
                                     static_cast<size_t>(total_ / kElementsWorthAThread + 1)});
    {
      std::vector<std::jthread> others;
      try {
        while (others.size() + 1 < threads)
          others.emplace_back([this, worker = others.size() + 1] { work(worker); });
      } catch (const std::system_error&) {
        // At the limit of threads, those that did start share the work.
      }
      work(0);
    }
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  struct Worker {
    size_t number;
    std::array<Scratch, 2> scratches;
    ReadMethod method;
  };

  void plan(size_t index) {
    const TensorPair& pair = pairs_[index];
    check_readable(*pair.a);
    if (pair.b) check_readable(*pair.b);
    const uint64_t count = element_count(pair.a->shape);
    const bool sequential =
        pair.a->values->sequential() || (pair.b && pair.b->values->sequential());
    const uint64_t step = sequential ? count : block_elements(pair);
    for (uint64_t begin = 0; begin < count; begin += step) {
      tasks_.push_back({index, begin, std::min(begin + step, count)});
    }
    total_ += count;
  }

  void work(size_t number) {
    try {
      Worker worker{number};
      for (size_t i = next_task_++; i < tasks_.size() && !failed_; i = next_task_++) {
        perform(tasks_[i], worker);
      }
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  void perform(const Task& task, Worker& worker) {
    const TensorPair& pair = pairs_[task.pair];
    const uint64_t bytes = (task.end - task.begin) * widest_element(pair);
    if (bytes < kBlockBytes / 4 || !lies_in_files(pair))
      return visit_blocks(task, block_elements(pair), worker);
    const bool maps = worker.method.should_map();
    visit_blocks(task, (maps ? kBlockBytes : kPieceBytes) / widest_element(pair), worker);
    worker.method.finish(pair.b != nullptr ? 2 * bytes : bytes);
  }

  void visit_blocks(const Task& task, uint64_t most_elements, Worker& worker) {
    const TensorPair& pair = pairs_[task.pair];
    std::array<Reader, 2> readers;
    for (uint64_t first = task.begin; first < task.end && !failed_;) {
      const size_t count = std::min(task.end - first, most_elements);
      const BlockBytes a(pair.a, first, count, readers[0], worker.scratches[0]);
      const BlockBytes b(pair.b, first, count, readers[1], worker.scratches[1]);
      visit_({task.pair, first, a.bytes(), b.bytes(), worker.number});
      a.verify();
      b.verify();
      first += count;
      advance(count);
    }
  }

  void advance(uint64_t elements) {
    if (!progress_) return;
    done_ += elements;
    if (const std::unique_lock lock(progress_mutex_, std::try_to_lock); lock) {
      progress_(static_cast<double>(done_) / static_cast<double>(total_));
    }
  }

  std::span<const TensorPair> pairs_;
  const std::function<void(const Block&)>& visit_;
  const Progress& progress_;
  std::vector<Task> tasks_;
  uint64_t total_ = 0;
  std::atomic<size_t> next_task_ = 0;
  std::atomic<uint64_t> done_ = 0;
  std::mutex progress_mutex_;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
};

}  // namespace

void for_each_block(std::span<const TensorPair> pairs,
                    const std::function<void(const Block&)>& visit, const Progress& progress) {
  BlockWalk(pairs, visit, progress).run();
}

}  // namespace traindiff::inline tensor
