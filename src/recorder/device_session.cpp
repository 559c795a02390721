// The part of a Session that records tensors in CUDA memory.
#include "recorder/device_session.hpp"

#include "base/error.hpp"
#include "cuda/libraries.hpp"
#include "recorder/library_folder.hpp"
#include "recorder/session.hpp"
#include "recording/thinning.hpp"

namespace traindiff::recorder {
namespace {

constexpr uint64_t kCopiedBytesAtOnce = 256U << 20U;

// Libraries are loaded when first used, so this is asked again for the final state.
void note_libraries(Session& session) {
  const Entries versions = cuda::loaded_library_versions();
  if (!versions.empty()) session.note(json_of(note::Packages{versions}));
}

}  // namespace

cuda::Devices& devices_of_process() {
  static auto* const devices = new cuda::Devices(library_folder() / "digest.fatbin");
  return *devices;
}

void Session::observe_on_device(Phase phase, std::span<const uint32_t> ids,
                                std::span<const cuda::DeviceArray> arrays) {
  if (finished_ || ids.empty()) return;
  std::vector<Observation> observations;
  std::vector<cuda::DeviceArray> wanted;
  for (size_t i = 0; i < ids.size(); ++i) {
    const Declaration& tensor = declarations_.at(ids[i]);
    if (tensor.byte_size() != arrays[i].strides.size()) {
      throw Error("tensor " + tensor.name + " has not the size that was declared");
    }
    if (phase == Phase::kUpdate && thins_step() && !outlasts_thinning(tensor.kind)) continue;
    observations.push_back({ids[i], nullptr});
    wanted.push_back(arrays[i]);
  }
  cuda::Devices& devices = devices_of_process();
  const std::vector<Digest> digests = devices.digests(wanted);

  const Moment moment = moment_of(phase);
  std::vector<std::vector<std::byte>> copies;
  uint64_t copied_bytes = 0;
  std::span<const Observation> waiting = observations;
  for (size_t i = 0; i < observations.size(); ++i) {
    const uint32_t id = observations[i].id;
    const Declaration& tensor = declarations_[id];
    latest_[id] = {.id = id, .digest = digests[i]};
    if (phase != Phase::kUpdate || tensor.kind == Kind::kLoss || tensor.is_setting() ||
        wants_value(moment, latest_[id])) {
      const Bytes copy = copies.emplace_back(cuda::row_major(wanted[i]));
      devices.confirm(digests[i], copy);
      observations[i].data = copy.data();
      copied_bytes += copy.size();
    }
    if (const size_t later = observations.size() - i - 1;
        later == 0 || copied_bytes > kCopiedBytesAtOnce) {
      observe(phase, waiting.first(waiting.size() - later));
      waiting = waiting.last(later);
      copies.clear();
      copied_bytes = 0;
    }
  }
  for (const std::string& json : devices.take_news()) note(json);
  if (phase != Phase::kUpdate) note_libraries(*this);
}

}  // namespace traindiff::recorder
