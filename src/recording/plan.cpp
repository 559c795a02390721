#include "recording/plan.hpp"

#include <cstring>

#include "base/error.hpp"
#include "recording/layout.hpp"

namespace traindiff::inline recording {
namespace {

// A program may be linked with the recorder of an earlier release, so this layout only grows:
// `size` says where the reference's path starts.
struct PlanHeader {
  int64_t size = sizeof(PlanHeader);
  int64_t step_limit = -1;
  int64_t stop_at_difference = 0;
  int64_t store_final_values = 0;
  int64_t stale_byte = 0;
  int64_t every = 1;
  int64_t value_budget = 0;
};

fs::path start_link(const fs::path& recording) { return layout::live(recording) / "start"; }

}  // namespace

void Plan::save(const fs::path& recording) const {
  const PlanHeader header{.step_limit = step_limit.value_or(-1),
                          .stop_at_difference = stop_at_difference ? 1 : 0,
                          .store_final_values = store_final_values ? 1 : 0,
                          .stale_byte = stale_byte,
                          .every = every,
                          .value_budget = value_budget};
  if (!start.empty()) fs::create_symlink(fs::absolute(start), start_link(recording));
  const std::string bytes(reinterpret_cast<const char*>(&header), sizeof header);
  write_file_atomically(layout::plan(recording), bytes + reference.string());
}

Plan Plan::load(const fs::path& recording) {
  const std::string bytes = read_file(layout::plan(recording));
  PlanHeader header;
  if (bytes.size() < sizeof header) throw Error("the launcher's plan is cut short");
  std::memcpy(&header, bytes.data(), sizeof header);
  return {.step_limit = header.step_limit < 0 ? std::nullopt : std::optional(header.step_limit),
          .reference = bytes.substr(header.size),
          .stop_at_difference = header.stop_at_difference != 0,
          .store_final_values = header.store_final_values != 0,
          .stale_byte = static_cast<int>(header.stale_byte),
          .every = header.every,
          .value_budget = header.value_budget,
          .start = start_link(recording)};
}

}  // namespace traindiff::inline recording
