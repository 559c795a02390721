// A libcuda.so.1 that runs the digest kernel on the CPU. It is strict where the real one is: it
// wants a current context, its own addresses fault on the host, and a stream's work is done only
// when it is waited for.
//
//   FAKE_CUDA_LOG       a file that gets a line for each call
//   FAKE_CUDA_FAIL      "NAME N": that function fails from its Nth call on
//   FAKE_CUDA_WRONG     N: the kernel is wrong from its Nth launch on
//   FAKE_CUDA_CAPTURE   streams are being captured
//   FAKE_CUDA_POOL      memory belongs to no context, as that of a pool
//   FAKE_CUDA_ANY       every address is device memory, so that CPU tensors can pose as CUDA's
//   FAKE_CUDA_SMS       the number of multiprocessors
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <fstream>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "cpu_warp.hpp"
#include "cuda/driver_api.hpp"

using namespace traindiff::cuda;

namespace {

constexpr Address kDeviceBit = 1ULL << 62U;
constexpr int kInvalidValue = 1;
constexpr int kNotInitialised = 3;
constexpr int kInvalidContext = 201;
constexpr int kUnknown = 999;

bool is_initialised = false;
int retained = 0;
int pushed = 0;
std::map<std::string, int> calls;
std::deque<std::string> modules;
std::map<Address, size_t> allocations;
std::map<Stream, std::vector<std::function<void()>>> queued;

Context the_context() { return reinterpret_cast<Context>(&retained); }
bool is_set(const char* name) { return std::getenv(name) != nullptr; }
std::string setting(const char* name) { return is_set(name) ? std::getenv(name) : ""; }
void* on_host(Address address) { return reinterpret_cast<void*>(address & ~kDeviceBit); }

bool is_device_memory(Address address) {
  const auto after = allocations.upper_bound(address);
  return after != allocations.begin() &&
         address < std::prev(after)->first + std::prev(after)->second;
}

struct Memory {
  template <typename T>
  T load(uint64_t address) const {
    if (address % sizeof(T) != 0) std::abort();
    return *static_cast<const T*>(on_host(address));
  }
};

enum class Needs : uint8_t { kNothing, kInit, kContext };

int call(const std::string& name, Needs needs, const std::function<void()>& work,
         uint64_t detail = 0) {
  std::ofstream(setting("FAKE_CUDA_LOG"), std::ios::app) << name << ' ' << detail << '\n';
  const int count = ++calls[name];
  const std::string failing = setting("FAKE_CUDA_FAIL");
  if (failing.starts_with(name + " ") && count >= std::stoi(failing.substr(name.size()))) {
    return kUnknown;
  }
  if (needs != Needs::kNothing && !is_initialised) return kNotInitialised;
  if (needs == Needs::kContext && pushed == 0) return kInvalidContext;
  work();
  return 0;
}

void finish(Stream stream) {
  for (const auto& work : queued[stream]) work();
  queued[stream].clear();
}

int enqueue(const std::string& name, Stream stream, const std::function<void()>& work,
            uint64_t detail) {
  const auto add = [&] {
    queued[stream].push_back(work);
    // What a posing tensor's own ops do is done at once, and they too would be in the stream.
    if (is_set("FAKE_CUDA_ANY")) finish(stream);
  };
  return call(name, Needs::kContext, add, detail);
}

}  // namespace

extern "C" {

#define TRAINDIFF_DECLARE(name, symbol, ...) int symbol(__VA_ARGS__);
TRAINDIFF_DRIVER_FUNCTIONS(TRAINDIFF_DECLARE)

int cuInit(unsigned /*flags*/) {
  return call(__func__, Needs::kNothing, [] { is_initialised = true; });
}
int cuStreamCreate(Stream* stream, unsigned /*flags*/) {
  return call(__func__, Needs::kContext, [&] { *stream = reinterpret_cast<Stream>(77); });
}
int cuGetErrorName(int error, const char** name) {
  *name = error == kUnknown ? "CUDA_ERROR_UNKNOWN" : nullptr;
  return *name != nullptr ? 0 : kInvalidValue;
}
int cuDriverGetVersion(int* version) {
  return call(__func__, Needs::kNothing, [&] { *version = 12080; });
}
int cuDeviceGet(int* device, int ordinal) {
  return call(__func__, Needs::kInit, [&] { *device = ordinal; });
}
int cuDeviceGetName(char* name, int size, int /*device*/) {
  return call(__func__, Needs::kInit, [&] { std::snprintf(name, size, "Mock GPU"); });
}
int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  const int sms = is_set("FAKE_CUDA_SMS") ? std::stoi(setting("FAKE_CUDA_SMS")) : 108;
  return call(__func__, Needs::kInit, [&] {
    *value = attribute == kSmCount ? sms : attribute == kCapabilityMajor ? 8 : 0;
  });
}
int cuDevicePrimaryCtxGetState(int /*device*/, unsigned* /*flags*/, int* active) {
  return call(__func__, Needs::kInit, [&] { *active = retained > 0 ? 1 : 0; });
}
int cuDevicePrimaryCtxRetain(Context* context, int /*device*/) {
  *context = the_context();
  return call(__func__, Needs::kInit, [] { ++retained; });
}
int cuDevicePrimaryCtxRelease_v2(int /*device*/) {
  return call(__func__, Needs::kInit, [] { --retained; });
}
int cuCtxPushCurrent_v2(Context context) {
  return context != the_context() ? kInvalidContext
                                  : call(__func__, Needs::kInit, [] { ++pushed; });
}
int cuCtxPopCurrent_v2(Context* /*context*/) {
  return call(__func__, Needs::kContext, [] { --pushed; });
}
int cuCtxGetId(Context /*context*/, unsigned long long* id) {
  return call(__func__, Needs::kContext, [&] { *id = 1; });
}
int cuCtxSynchronize() {
  return call(__func__, Needs::kContext, [] {
    for (const auto& each : queued) finish(each.first);
  });
}
int cuStreamSynchronize(Stream stream) {
  return call(
      __func__, Needs::kContext, [&] { finish(stream); }, reinterpret_cast<uintptr_t>(stream));
}
int cuStreamIsCapturing(Stream /*stream*/, int* status) {
  return call(__func__, Needs::kContext, [&] { *status = is_set("FAKE_CUDA_CAPTURE") ? 1 : 0; });
}
int cuPointerGetAttributes(unsigned count, int* attributes, void** answers, Address address) {
  return call(__func__, Needs::kInit, [&] {
    const bool is_ours = is_device_memory(address) || is_set("FAKE_CUDA_ANY");
    for (unsigned i = 0; i < count; ++i) {
      if (attributes[i] == kPointerContext) {
        *static_cast<Context*>(answers[i]) =
            is_ours && !is_set("FAKE_CUDA_POOL") ? the_context() : nullptr;
      } else {
        *static_cast<int*>(answers[i]) = is_ours && attributes[i] == kPointerMemoryType ? 2 : 0;
      }
    }
  });
}
int cuMemAlloc_v2(Address* address, size_t size) {
  const auto allocate = [&] {
    *address =
        reinterpret_cast<Address>(std::aligned_alloc(256, size / 256 * 256 + 256)) | kDeviceBit;
    allocations[*address] = size;
  };
  return call(__func__, Needs::kContext, allocate, size);
}
int cuMemFree_v2(Address address) {
  return call(__func__, Needs::kContext, [&] {
    if (allocations.erase(address) == 0) std::abort();
    std::free(on_host(address));
  });
}
int cuMemHostAlloc(void** memory, size_t size, unsigned /*flags*/) {
  return call(__func__, Needs::kContext, [&] { *memory = std::malloc(size); });
}
int cuMemFreeHost(void* memory) {
  return call(__func__, Needs::kContext, [&] {
    for (const auto& each : queued) finish(each.first);
    std::free(memory);
  });
}
int cuMemcpyHtoDAsync_v2(Address target, const void* source, size_t size, Stream stream) {
  if (!is_device_memory(target + size - 1) && !is_set("FAKE_CUDA_ANY")) return kInvalidValue;
  return enqueue(
      __func__, stream, [=] { std::memcpy(on_host(target), source, size); }, size);
}
int cuMemcpyDtoHAsync_v2(void* target, Address source, size_t size, Stream stream) {
  if (!is_device_memory(source + size - 1) && !is_set("FAKE_CUDA_ANY")) return kInvalidValue;
  return enqueue(
      __func__, stream, [=] { std::memcpy(target, on_host(source), size); }, size);
}

// A module is its text.
int cuModuleLoadData(Module* module, const void* image) {
  const std::string text = static_cast<const char*>(image);
  if (text.find(".version ") == std::string::npos) return kInvalidValue;
  return call(__func__, Needs::kContext,
              [&] { *module = reinterpret_cast<Module>(&modules.emplace_back(text)); });
}
int cuModuleGetFunction(Function* function, Module module, const char* name) {
  const std::string& image = *reinterpret_cast<std::string*>(module);
  if (image.find(std::string(".entry ") + name + "(") == std::string::npos) return kInvalidValue;
  return call(__func__, Needs::kContext, [&] { *function = reinterpret_cast<Function>(module); });
}
int cuLaunchKernel(Function /*function*/, unsigned blocks, unsigned /*y*/, unsigned /*z*/,
                   unsigned threads, unsigned /*y*/, unsigned /*z*/, unsigned /*shared*/,
                   Stream stream, void** parameters, void** /*extra*/) {
  const auto* batch = static_cast<Batch*>(on_host(*static_cast<Address*>(parameters[0])));
  auto* hashes = static_cast<uint64_t*>(on_host(*static_cast<Address*>(parameters[1])));
  const bool is_wrong =
      is_set("FAKE_CUDA_WRONG") && calls[__func__] + 1 >= std::stoi(setting("FAKE_CUDA_WRONG"));
  const auto run = [=] {
    launch_on_cpu(blocks, threads, Memory{}, *batch, hashes);
    if (is_wrong) hashes[batch->chunk_count - 1] ^= 1U;
  };
  return enqueue(__func__, stream, run, reinterpret_cast<uintptr_t>(stream));
}

}  // extern "C"
