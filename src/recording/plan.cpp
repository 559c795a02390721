#include "recording/plan.hpp"

#include <array>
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
  int64_t store_frozen_values = 0;
  int64_t room = 0;
  int64_t is_guest = 0;
  int64_t sought = 0;  // the number of pairs of digests, which end at `size`
  int64_t passes_are_steps = 0;
};

using DigestPair = std::array<Digest, 2>;

fs::path start_link(const fs::path& recording) { return layout::live(recording) / "start"; }

}  // namespace

void Plan::save(const fs::path& recording) const {
  const PlanHeader header{
      .size = static_cast<int64_t>(sizeof(PlanHeader) + sought.size() * sizeof(DigestPair)),
      .step_limit = step_limit.value_or(-1),
      .stop_at_difference = stop_at_difference ? 1 : 0,
      .store_final_values = store_final_values ? 1 : 0,
      .stale_byte = stale_byte,
      .every = every,
      .value_budget = value_budget,
      .store_frozen_values = store_frozen_values ? 1 : 0,
      .room = room,
      .is_guest = is_guest ? 1 : 0,
      .sought = static_cast<int64_t>(sought.size()),
      .passes_are_steps = passes_are_steps ? 1 : 0};
  if (!start.empty()) fs::create_symlink(fs::absolute(start), start_link(recording));
  if (!given.empty())
    fs::create_directory_symlink(fs::absolute(given), layout::live(recording) / "given");
  if (!lender.empty()) {
    fs::create_directories(layout::values(recording));
    fs::create_directory_symlink(lender.lexically_relative(layout::values(recording)),
                                 layout::lender(recording));
  }
  std::string bytes(reinterpret_cast<const char*>(&header), sizeof header);
  for (const auto& [own, other] : sought) {
    const DigestPair pair = {own, other};
    bytes.append(reinterpret_cast<const char*>(&pair), sizeof pair);
  }
  write_file_atomically(layout::plan(recording), bytes + reference.string());
}

Plan Plan::load(const fs::path& recording) {
  const std::string bytes = read_file(layout::plan(recording));
  PlanHeader header;
  if (bytes.size() < sizeof header) throw Error("the recording's plan file is truncated");
  std::memcpy(&header, bytes.data(), sizeof header);
  Plan plan{.step_limit = header.step_limit < 0 ? std::nullopt : std::optional(header.step_limit),
            .reference = bytes.substr(header.size),
            .stop_at_difference = header.stop_at_difference != 0,
            .store_final_values = header.store_final_values != 0,
            .store_frozen_values = header.store_frozen_values != 0,
            .room = header.room,
            .is_guest = header.is_guest != 0,
            .stale_byte = static_cast<int>(header.stale_byte),
            .every = header.every,
            .passes_are_steps = header.passes_are_steps != 0,
            .value_budget = header.value_budget,
            .start = start_link(recording)};
  std::vector<DigestPair> pairs(header.sought);
  const size_t size = pairs.size() * sizeof(DigestPair);
  bytes.copy(reinterpret_cast<char*>(pairs.data()), size, header.size - size);
  for (const auto& [own, other] : pairs) plan.sought.emplace(own, other);
  return plan;
}

}  // namespace traindiff::inline recording
