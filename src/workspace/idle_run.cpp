#include "workspace/idle_run.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "formats/naming.hpp"

namespace traindiff::workspace {
namespace {

// The tensors that were saved and have not yet been found in an older file.
using Wanted = std::multimap<std::pair<DType, Shape>, Digest>;

bool strike_off(Wanted& wanted, const Tensor& old) {
  const std::pair type(old.dtype, old.shape);
  if (!wanted.contains(type) || !old.values) return false;
  const Digest digest = digest_of(old);
  return std::erase_if(wanted,
                       [&](auto& each) { return each.first == type && each.second == digest; }) > 0;
}

}  // namespace

std::vector<std::string> finished_checkpoints(const LaunchLedger& launch,
                                              const std::vector<SavedFile>& saved,
                                              bool made_optimizer) {
  Wanted wanted;
  bool has_own_result = false;
  for (const SavedFile& file : saved) {
    if (file.is_cached && !file.is_named) continue;
    for (const Tensor& tensor : file.content.tensors)
      wanted.emplace(std::pair(tensor.dtype, tensor.shape), tensor.stored_digest.value());
    has_own_result |=
        file.is_named ||
        (!file.is_checkpoint && file.size > 0 &&
         (file.role == formats::FileRole::kPlain || file.role == formats::FileRole::kResult));
  }
  if (!made_optimizer && (has_own_result || wanted.empty())) return {};

  std::vector<std::string> read;
  std::vector<std::string> copied;
  for (const JournalEvent& use : launch.history().uses()) {
    const bool may_be_checkpoint = S_ISREG(use.mode) && !formats::has_foreign_extension(use.path);
    if (use.act != Act::kRead || !may_be_checkpoint || launch.caches().hold(use.path)) continue;
    try {
      const fs::path source = launch.old_self_of(use.path);
      if (source.empty()) continue;
      const formats::Checkpoint old = formats::open_checkpoint(source);
      if (!old.tensors.empty()) read.push_back(shown_name(use.path));
      const auto found =
          std::count_if(old.tensors.begin(), old.tensors.end(),
                        [&](const Tensor& each) { return strike_off(wanted, each); });
      if (found > 0) copied.push_back(shown_name(use.path));
    } catch (const Error&) {
      continue;  // It is no checkpoint.
    }
  }
  if (made_optimizer) return copied.empty() ? read : copied;
  return wanted.empty() ? copied : std::vector<std::string>();
}

}  // namespace traindiff::workspace
