#include "tensor/mapping.hpp"

#include <sys/mman.h>

#include <csignal>
#include <mutex>

namespace traindiff::inline tensor {
namespace {

// Linux maps a large page of its cache in one step, but only if the mapping holds all of it.
constexpr size_t kLargePageBytes = size_t{2} << 20U;

thread_local Mapping* newest_mapping = nullptr;

}  // namespace

struct BusErrorHandler {
  static inline struct sigaction replaced {};

  static void install() {
    struct sigaction action {};
    action.sa_sigaction = &handle;
    action.sa_flags = SA_SIGINFO;
    ::sigaction(SIGBUS, &action, &replaced);
  }

  static void handle(int signal, siginfo_t* info, void* /*context*/) {
    const auto address = reinterpret_cast<uintptr_t>(info->si_addr);
    for (Mapping* each = newest_mapping; each != nullptr; each = each->previous_) {
      if (address - reinterpret_cast<uintptr_t>(each->pages_) >= each->length_) continue;
      each->faulted_ = true;
      if (::mmap(each->pages_, each->length_, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
                 -1, 0) != MAP_FAILED) {
        return;
      }
    }
    ::sigaction(signal, &replaced, nullptr);
    ::raise(signal);
  }
};

Mapping::Mapping(const FileRange& range, size_t size)
    : file_(range.file),
      descriptor_(file_->descriptor()),
      lead_(range.offset % kLargePageBytes),
      size_(size),
      length_((lead_ + size + kLargePageBytes - 1) / kLargePageBytes * kLargePageBytes),
      previous_(newest_mapping) {
  static std::once_flag installed;
  std::call_once(installed, &BusErrorHandler::install);
  void* pages = ::mmap(nullptr, length_, PROT_READ, MAP_SHARED, descriptor_->get(),
                       static_cast<off_t>(range.offset - lead_));
  if (pages == MAP_FAILED) return;
  pages_ = static_cast<std::byte*>(pages);
  newest_mapping = this;
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

Mapping::~Mapping() {
  if (pages_ == nullptr) return;
  newest_mapping = previous_;
  ::munmap(pages_, length_);
}

void Mapping::verify() const {
  if (faulted_) file_->throw_changed();
  file_->check_unchanged(*descriptor_);
}

}  // namespace traindiff::inline tensor
