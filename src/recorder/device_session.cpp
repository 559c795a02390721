// The part of a Session that records tensors in CUDA memory.
#include "recorder/device_session.hpp"

#include "base/error.hpp"
#include "cuda/libraries.hpp"
#include "recorder/library_folder.hpp"
#include "recorder/session.hpp"

namespace traindiff::recorder {
namespace {

// Libraries are loaded when first used, so this is asked again for the final state.
void note_libraries(Session& session) {
  const Entries versions = cuda::loaded_library_versions();
  if (!versions.empty()) session.note(json_of(note::Packages{versions}));
}

std::vector<Entry> entries_of(std::span<const uint32_t> ids,
                              const std::vector<cuda::Reading>& readings) {
  std::vector<Entry> entries;
  entries.reserve(ids.size());
  for (size_t i = 0; i < ids.size(); ++i)
    entries.push_back({ids[i], readings[i].digest, readings[i].has_nan, readings[i].value});
  return entries;
}

}  // namespace

cuda::Devices& devices_of_process() {
  static auto* const devices = new cuda::Devices(library_folder() / "digest.ptx");
  return *devices;
}

void Session::observe_on_device(Phase phase, std::span<const uint32_t> ids,
                                std::span<const cuda::DeviceArray> arrays, bool waits) {
  if (finished_ || ids.empty()) return;
  std::vector<uint32_t> asked;
  std::vector<cuda::Question> questions;
  for (size_t i = 0; i < ids.size(); ++i) {
    const Declaration& tensor = declarations_.at(ids[i]);
    if (tensor.byte_size() != arrays[i].strides.size()) {
      throw Error("tensor " + tensor.name + " does not have the declared size");
    }
    if (is_dropped(phase, ids[i])) continue;
    asked.push_back(ids[i]);
    questions.push_back(
        {.array = arrays[i],
         .nans_as =
             is_searched_for_nans(tensor, phase) ? std::optional(tensor.dtype) : std::nullopt,
         .wants_value = has_value_in_log(tensor) && arrays[i].strides.is_row_major()});
  }
  cuda::Devices& devices = devices_of_process();
  if (!waits && !is_compared()) {
    pending(phase).due.push_back({std::move(asked), devices.begin(questions)});
    return;
  }
  const std::vector<Entry> entries = entries_of(asked, devices.read(questions));
  enter_due(phase);
  enter(phase, entries,
        [&](size_t i) { return devices.source_of(questions[i].array, entries[i].digest); });
  for (const std::string& json : devices.take_news()) note(json);
  if (phase != Phase::kUpdate) note_libraries(*this);
}

void Session::enter_due(Phase phase) {
  for (const auto& [ids, readings] : std::exchange(pending(phase).due, {})) {
    if (readings->are_due) devices_of_process().collect();
    if (readings->are_lost) {
      skip(declarations_[ids.front()].name + ", which the digest kernel was reading as it failed");
    } else {
      enter(phase, entries_of(ids, readings->all), nullptr);
    }
  }
}

}  // namespace traindiff::recorder
