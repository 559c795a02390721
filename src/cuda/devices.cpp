#include "cuda/devices.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "base/error.hpp"
#include "protocol/stored_note.hpp"
#include "tensor/nan_scan.hpp"

namespace traindiff::cuda {
namespace {

// Between two steps, as in a long evaluation, nothing else would collect them.
constexpr size_t kMostDue = 8192;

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

Reading read_on_host(const BorrowedContext& context, const Question& question) {
  const std::vector<std::byte> bytes = context.row_major(question.array);
  Reading reading{.digest = digest_of_bytes(bytes),
                  .has_nan = question.nans_as && count_nans(*question.nans_as, bytes) > 0};
  if (question.wants_value) std::copy(bytes.begin(), bytes.end(), reading.value.emplace().begin());
  return reading;
}

// A row-major array is fetched as it is read. Any other has to be gathered whole.
tensor::Stream stream_of(const DeviceArray& array) {
  const auto whole = std::make_shared<std::vector<std::byte>>();
  if (!array.strides.is_row_major()) *whole = row_major(array);
  return [array, whole, offset = uint64_t{0}](MutableBytes out) mutable {
    if (whole->empty()) {
      const Driver& driver = driver_or_throw();
      BorrowedContext(driver, owner_or_throw(driver, array), array.stream)
          .download(array.address + offset, out);
    } else {
      std::copy_n(whole->data() + offset, out.size(), out.data());
    }
    offset += out.size();
  };
}

}  // namespace

std::shared_ptr<const Readings> Devices::begin(std::span<const Question> questions) {
  const std::lock_guard lock(mutex_);
  if (due_.size() >= kMostDue) collect_all();
  const auto answers = std::make_shared<Readings>();
  answers->all.resize(questions.size(), {.digest = digest_of_bytes({})});
  std::map<Place, std::vector<size_t>> groups;
  for (size_t i = 0; i < questions.size(); ++i) {
    const DeviceArray& array = questions[i].array;
    if (array.strides.size() > 0)
      groups[{owner_or_throw(driver_or_throw(), array), array.stream}].push_back(i);
  }
  for (auto& [place, group] : groups) ask(place, questions, std::move(group), answers);
  return answers;
}

void Devices::ask(const Place& place, std::span<const Question> questions,
                  std::vector<size_t> among, const std::shared_ptr<Readings>& answers) {
  const BorrowedContext context(driver_or_throw(), place.owner, place.stream);
  describe(context.driver(), place.owner.device);
  auto rest = among.begin();
  if (!has_given_up_ && !is_kernel_turned_off()) {
    const auto fitting_end = std::stable_partition(
        among.begin(), among.end(), [&](size_t i) { return fits_a_segment(questions[i].array); });
    try {
      DigestQueue& queue = queue_in(context);
      queue.ask(context, questions, std::span(among.begin(), fitting_end), answers);
      busy_[&queue] = place;
      if (!std::exchange(answers->are_due, true)) due_.push_back(answers);
      rest = fitting_end;
    } catch (const Error& error) {
      give_up_kernel(error.what());
    }
  }
  for (; rest != among.end(); ++rest) answers->all[*rest] = read_on_host(context, questions[*rest]);
}

DigestQueue& Devices::queue_in(const BorrowedContext& context) {
  const Driver& driver = context.driver();
  ContextId id = 0;
  driver.context_id(nullptr, &id);
  Function& kernel = kernels_[id];
  if (kernel == nullptr) {
    Module module = nullptr;
    driver.load_module(&module, read_file(module_).c_str());
    driver.find_function(&kernel, module, kDigestKernelName);
  }
  return queues_.try_emplace({id, context.stream()}, context, kernel).first->second;
}

void Devices::collect() {
  const std::lock_guard lock(mutex_);
  collect_all();
}

void Devices::collect_all() {
  while (!busy_.empty()) {
    const auto [queue, place] = *busy_.begin();
    const BorrowedContext context(driver_or_throw(), place.owner, place.stream);
    busy_.erase(queue);
    try {
      queue->collect(context);
    } catch (const Error& error) {
      give_up_kernel(error.what());
    }
  }
  for (const auto& answers : std::exchange(due_, {})) answers->are_due = false;
}

std::vector<Reading> Devices::read(std::span<const Question> questions) {
  const std::shared_ptr<const Readings> answers = begin(questions);
  collect();
  return answers->are_lost ? begin(questions)->all : answers->all;
}

SourcePtr Devices::source_of(const DeviceArray& array, const Digest& digest) {
  return streamed(array.strides.size(), [this, array, digest]() -> tensor::Stream {
    return [this, digest, next = stream_of(array), left = array.strides.size(),
            hasher = PiecewiseDigest()](MutableBytes out) mutable {
      next(out);
      hasher.add(out);
      if ((left -= out.size()) > 0 || hasher.digest() == digest) return;
      const std::lock_guard lock(mutex_);
      give_up_kernel(
          "a tensor's digest on the device was not that of its copy, so either the kernel is wrong "
          "or another stream was writing it");
    };
  });
}

void Devices::give_up_kernel(const std::string& why) {
  if (std::exchange(has_given_up_, true)) return;
  busy_.clear();
  for (const auto& answers : std::exchange(due_, {})) {
    answers->are_due = false;
    answers->are_lost = true;
  }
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
