#pragma once

#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "cuda/digest_queue.hpp"
#include "tensor/source.hpp"

namespace traindiff::cuda {

// Reads the tensors on this process's CUDA devices. Where the kernel cannot be used they are copied
// to the host, with a warning; where even that fails, an Error is thrown. Thread-safe.
class Devices {
 public:
  explicit Devices(fs::path module) : module_(std::move(module)) {}

  // Reads the arrays as their streams' work so far will leave them, and does not wait for that.
  std::shared_ptr<const Readings> begin(std::span<const Question> questions);
  // Completes all that was begun. It waits once for each stream that has any such work.
  void collect();
  // Both at once. The arrays are still there, so nothing is lost.
  std::vector<Reading> read(std::span<const Question> questions);

  // Its row-major bytes, a piece at a time. The kernel is given up if they have another digest.
  SourcePtr source_of(const DeviceArray& array, const Digest& digest);

  // What has been learned since the last call, as notes: warnings, and what each device is.
  std::vector<std::string> take_news();

 private:
  struct Place {
    Owner owner;
    uint64_t stream = 0;

    auto operator<=>(const Place&) const = default;
  };

  void ask(const Place& place, std::span<const Question> questions, std::vector<size_t> among,
           const std::shared_ptr<Readings>& answers);
  DigestQueue& queue_in(const BorrowedContext& context);
  void collect_all();
  void give_up_kernel(const std::string& why);
  void describe(const Driver& driver, int device);

  using ContextId = unsigned long long;  // never reused

  std::mutex mutex_;
  fs::path module_;
  std::map<ContextId, Function> kernels_;
  std::map<std::pair<ContextId, Stream>, DigestQueue> queues_;
  std::map<DigestQueue*, Place> busy_;
  std::vector<std::shared_ptr<Readings>> due_;
  bool has_given_up_ = false;
  std::vector<int> described_;
  std::vector<std::string> news_;
};

// Whether the driver is loaded and this is an address of its own.
bool is_device_address(uint64_t address);

// The array's bytes on the host.
std::vector<std::byte> row_major(const DeviceArray& array);
void overwrite(const DeviceArray& array, Bytes row_major);

}  // namespace traindiff::cuda
