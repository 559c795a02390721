#include "formats/folder_formats.hpp"

#include <array>

#include "formats/orbax/orbax.hpp"
#include "formats/torch/distributed.hpp"

namespace traindiff::formats {
namespace {

constexpr auto kFormats = std::to_array<FolderFormat>({
    {"torch.distributed.checkpoint", is_distributed_checkpoint, read_distributed_checkpoint,
     is_part_of_distributed_checkpoint},
    {"Orbax", is_orbax_checkpoint, read_orbax_checkpoint, is_part_of_orbax_checkpoint},
});

}  // namespace

const FolderFormat* folder_format_of(const Tree& tree, const fs::path& folder) {
  for (const FolderFormat& format : kFormats) {
    if (format.recognises(tree, folder)) return &format;
  }
  return nullptr;
}

}  // namespace traindiff::formats
