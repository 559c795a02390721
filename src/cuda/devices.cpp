#include "cuda/devices.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "base/error.hpp"
#include "cuda/batching.hpp"
#include "protocol/stored_note.hpp"

namespace traindiff::cuda {
namespace {

const Driver& driver_or_throw() {
  const Driver* driver = loaded_driver();
  if (driver == nullptr) {
    throw Error(
        "a tensor is said to be in CUDA memory, but the program has not loaded libcuda.so.1");
  }
  return *driver;
}

// Both ends are looked up, because a kernel that reads a wrong address ends the whole context.
Owner owner_or_throw(const Driver& driver, const DeviceArray& array) {
  const uint64_t lowest = array.address + array.strides.lowest();
  const std::optional<Owner> owner = owner_of(driver, lowest);
  if (!owner || !owner_of(driver, lowest + array.strides.reach() - 1)) {
    throw Error(
        "a tensor is said to be in CUDA memory, but the driver does not know its address; check "
        "its data, shape and strides, and that it is still alive");
  }
  return *owner;
}

bool is_kernel_turned_off() {
  const char* value = std::getenv("TRAINDIFF_DEVICE_DIGEST");
  return value != nullptr && (value == std::string_view("off") || value == std::string_view("0"));
}

}  // namespace

std::vector<Digest> Devices::digests(std::span<const DeviceArray> arrays) {
  const std::lock_guard lock(mutex_);
  std::vector<Digest> digests(arrays.size(), digest_of_bytes({}));
  std::map<std::pair<Owner, uint64_t>, std::vector<const DeviceArray*>> groups;
  for (const DeviceArray& array : arrays) {
    if (array.strides.size() == 0) continue;
    groups[{owner_or_throw(driver_or_throw(), array), array.stream}].push_back(&array);
  }
  for (auto& [place, group] : groups) {
    const BorrowedContext context(driver_or_throw(), place.first, place.second);
    describe(context.driver(), place.first.device);
    const std::vector<Digest> found = digests_in(
        context, {group.begin(), std::stable_partition(group.begin(), group.end(), [](auto* array) {
                    return fits_a_segment(*array);
                  })});
    for (size_t i = 0; i < group.size(); ++i) {
      digests[group[i] - arrays.data()] =
          i < found.size() ? found[i] : digest_of_bytes(context.row_major(*group[i]));
    }
  }
  return digests;
}

// Empty without the kernel.
std::vector<Digest> Devices::digests_in(const BorrowedContext& context,
                                        std::span<const DeviceArray* const> arrays) {
  if (has_given_up_ || is_kernel_turned_off()) return {};
  try {
    return kernel_in(context).digests(context, arrays);
  } catch (const Error& error) {
    give_up_kernel(error.what());
    return {};
  }
}

DigestKernel& Devices::kernel_in(const BorrowedContext& context) {
  unsigned long long id = 0;
  context.driver().context_id(nullptr, &id);
  if (const auto known = kernels_.find(id); known != kernels_.end()) return known->second;
  if (std::error_code ignored; !fs::exists(fatbin_, ignored)) {
    throw Error("traindiff was built without its CUDA module, which needs nvcc");
  }
  return kernels_.try_emplace(id, context, read_file(fatbin_)).first->second;
}

void Devices::confirm(const Digest& digest, Bytes bytes) {
  const std::lock_guard lock(mutex_);
  if (has_given_up_ || kernels_.empty() || digest_of_bytes(bytes) == digest) return;
  give_up_kernel(
      "a tensor's digest on the device was not that of its copy, so either the kernel is wrong or "
      "another stream was writing it");
}

void Devices::give_up_kernel(const std::string& why) {
  has_given_up_ = true;
  news_.push_back(json_of(
      note::Warning{"GPU tensors are copied to the host to be hashed, which is slower: " + why}));
}

void Devices::describe(const Driver& driver, int device) {
  if (std::count(described_.begin(), described_.end(), device) > 0) return;
  described_.push_back(device);
  const auto attribute = [&](int which) {
    int value = 0;
    driver.device_attribute(&value, which, device);
    return std::to_string(value);
  };
  std::array<char, 256> name{};
  driver.device_name(name.data(), name.size() - 1, device);
  int version = 0;
  driver.version(&version);
  news_.push_back(json_of(note::Device{"cuda"}));
  news_.push_back(json_of(note::Gpu{
      .model = name.data(),
      .sms = attribute(kSmCount),
      .capability = attribute(kCapabilityMajor) + "." + attribute(kCapabilityMinor),
      .driver_api = std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10)}));
}

std::vector<std::string> Devices::take_news() {
  const std::lock_guard lock(mutex_);
  return std::exchange(news_, {});
}

bool is_device_address(uint64_t address) {
  const Driver* driver = loaded_driver();
  return driver != nullptr && owner_of(*driver, address).has_value();
}

std::vector<std::byte> row_major(const DeviceArray& array) {
  if (array.strides.size() == 0) return {};
  const Driver& driver = driver_or_throw();
  return BorrowedContext(driver, owner_or_throw(driver, array), array.stream).row_major(array);
}

void overwrite(const DeviceArray& array, Bytes row_major) {
  const Strides& strides = array.strides;
  if (strides.size() == 0) return;
  const Driver& driver = driver_or_throw();
  const BorrowedContext context(driver, owner_or_throw(driver, array), array.stream);
  if (strides.is_row_major()) return context.upload(array.address, row_major);
  std::vector<std::byte> memory(strides.reach());
  context.download(array.address + strides.lowest(), memory);
  strides.scatter(row_major.data(), memory.data() - strides.lowest());
  context.upload(array.address + strides.lowest(), memory);
}

}  // namespace traindiff::cuda
