#include "formats/numpy/equinox.hpp"

#include "formats/numpy/npy.hpp"
#include "formats/support/json_scalars.hpp"

namespace traindiff::formats {
namespace {

constexpr uint64_t kMostSettingsBytes = 1U << 20U;

// No JSON has this byte after a newline, since it cannot start a letter of UTF-8.
size_t end_of_settings(std::string_view start) { return start.find("\n\x93NUMPY"); }

}  // namespace

bool looks_like_equinox(std::string_view head, const Source& file) {
  return head.starts_with('{') &&
         end_of_settings(read_start(file, kMostSettingsBytes)) != std::string_view::npos;
}

void read_equinox(const SourcePtr& file, CheckpointBuilder& builder) {
  const size_t end = end_of_settings(read_start(*file, kMostSettingsBytes)) + 1;
  add_json_scalars(builder, Name("hyperparameters"), parse_python_json(*slice(file, 0, end)));
  read_npy(slice(file, end, file->size() - end), builder);
}

}  // namespace traindiff::formats
