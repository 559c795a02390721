// The entry points of python/traindiff/core/gpu.py. Each array is described by 64-bit words: its
// address, stream, element size and number of axes, then its shape, then its strides in elements.
#include <traindiff/traindiff.h>

#include <memory>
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

struct Ticket {
  std::shared_ptr<const cuda::Readings> readings;
};

std::vector<cuda::Question> questions_in(const int64_t* words, size_t count) {
  std::vector<cuda::Question> questions;
  for (cuda::DeviceArray& array : arrays_in(words, count)) questions.push_back({std::move(array)});
  return questions;
}

void copy_halves(const std::vector<cuda::Reading>& readings, uint64_t* halves) {
  for (const cuda::Reading& reading : readings) *halves++ = reading.digest.low;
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
                                      size_t count, int waits) {
  return with_recorder([&](ProcessState& state) {
    state.session.observe_on_device(static_cast<Phase>(phase), {ids, count},
                                    arrays_in(words, count), waits != 0);
    return TRAINDIFF_OK;
  });
}

// As traindiff_agent_digest, for each array. After a failure, traindiff_last_error says why.
int traindiff_agent_digests_on_device(const int64_t* words, size_t count, uint64_t* halves) {
  return reporting_errors([&] {
    copy_halves(devices_of_process().read(questions_in(words, count)), halves);
    return TRAINDIFF_OK;
  });
}

// The same in two parts, of which the first does not wait. It gives a ticket, or null.
void* traindiff_agent_begin_digests(const int64_t* words, size_t count) {
  Ticket* ticket = nullptr;
  reporting_errors([&] {
    ticket = new Ticket{devices_of_process().begin(questions_in(words, count))};
    return TRAINDIFF_OK;
  });
  return ticket;
}

// Waits only if nothing has since. It uses up the ticket; with no `halves`, it does only that.
int traindiff_agent_end_digests(void* ticket, uint64_t* halves) {
  const std::unique_ptr<Ticket> own(static_cast<Ticket*>(ticket));
  if (halves == nullptr) return TRAINDIFF_OK;
  return reporting_errors([&] {
    if (own->readings->are_due) devices_of_process().collect();
    copy_halves(own->readings->all, halves);
    return own->readings->are_lost ? TRAINDIFF_ERROR : TRAINDIFF_OK;
  });
}

}  // extern "C"
