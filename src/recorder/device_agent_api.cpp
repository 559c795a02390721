// The entry points of python/traindiff/gpu.py. Each array is described by 64-bit words: its
// address, stream, element size and number of axes, then its shape, then its strides in elements.
#include <traindiff/traindiff.h>

#include <string>

#include "recorder/device_session.hpp"
#include "recorder/process_state.hpp"

using namespace traindiff;
using namespace traindiff::recorder;

namespace {

std::vector<cuda::DeviceArray> arrays_in(const int64_t* words, size_t count) {
  std::vector<cuda::DeviceArray> arrays;
  arrays.reserve(count);
  while (arrays.size() < count) {
    const std::span<const int64_t> shape(words + 4, words[3]);
    arrays.push_back({static_cast<uint64_t>(words[0]),
                      Strides(words[2], shape, shape.data() + shape.size()),
                      static_cast<uint64_t>(words[1])});
    words += 4 + 2 * shape.size();
  }
  return arrays;
}

}  // namespace

extern "C" {

int traindiff_agent_cuda_started() { return cuda::has_driver_started() ? 1 : 0; }

int traindiff_agent_is_cuda_address(uint64_t address) {
  try {
    return cuda::is_device_address(address) ? 1 : 0;
  } catch (const std::exception&) {
    return 0;
  }
}

int traindiff_agent_observe_on_device(int phase, const uint32_t* ids, const int64_t* words,
                                      size_t count) {
  return with_recorder([&](ProcessState& state) {
    state.session.observe_on_device(static_cast<Phase>(phase), {ids, count},
                                    arrays_in(words, count));
    return TRAINDIFF_OK;
  });
}

// As traindiff_agent_digest, for each array. Returns null, or why it failed.
const char* traindiff_agent_digests_on_device(const int64_t* words, size_t count,
                                              uint64_t* halves) {
  try {
    for (const Digest& digest : devices_of_process().digests(arrays_in(words, count))) {
      *halves++ = digest.low;
    }
    return nullptr;
  } catch (const std::exception& error) {
    thread_local std::string reason;
    return (reason = error.what()).c_str();
  }
}

}  // extern "C"
