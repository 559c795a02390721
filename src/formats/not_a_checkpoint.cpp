#include "formats/not_a_checkpoint.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace traindiff::formats {
namespace {

using namespace std::string_view_literals;

struct Wrapper {
  size_t offset;
  std::string_view magic;
  std::string_view description;
};

constexpr auto kWrappers = std::to_array<Wrapper>({
    {0, "\x1F\x8B", "compressed with gzip"},
    {0, "\x28\xB5\x2F\xFD", "compressed with zstd"},
    {0, "\xFD\x37zXZ", "compressed with xz"},
    {0, "\x04\x22\x4D\x18", "compressed with lz4"},
    {0, "BZh", "compressed with bzip2"},
    {0, "7z\xBC\xAF", "a 7z archive"},
    {257, "ustar", "a tar archive"},
});

bool is_text(std::string_view bytes) {
  return std::none_of(bytes.begin(), bytes.end(),
                      [](char byte) { return byte >= 0 && byte < '\t'; });
}

}  // namespace

std::string why_not_a_checkpoint(std::string_view head) {
  constexpr std::string_view kAgain = "save, copy or download it again";
  constexpr size_t kShortestCheckpoint = 16;
  if (head.empty()) return fmt::format("it is empty; {}", kAgain);
  const std::string text = normalised_text(head);
  const std::string_view start = trimmed(text);
  if (start.starts_with("version https://git-lfs")) {
    return "it is a Git LFS pointer, not the checkpoint itself; run 'git lfs pull'";
  }
  if (start.starts_with("/annex/objects/")) {
    return "it is a git-annex pointer, not the checkpoint itself; run 'git annex get'";
  }
  if (start.starts_with('<') && is_text(head)) {
    return "it is an HTML or XML page, as a failed download leaves; download the file itself";
  }
  for (const Wrapper& wrapper : kWrappers) {
    if (head.substr(std::min(wrapper.offset, head.size())).starts_with(wrapper.magic)) {
      return fmt::format("it is {}; unpack it first", wrapper.description);
    }
  }
  if (head.find_first_not_of("\0"sv) == std::string_view::npos) {
    return fmt::format("it starts with nothing but zeros, as an unfinished write does; {}", kAgain);
  }
  if (head.size() < kShortestCheckpoint) {
    return fmt::format("it has only {}: it is truncated, or not a checkpoint",
                       counted(head.size(), "byte"));
  }
  if (is_text(head)) {
    return fmt::format("it is text, not a checkpoint or a hash list; it starts with '{}'",
                       start.substr(0, std::min<size_t>(start.find('\n'), 60)));
  }
  return "its header is corrupt or its format is unknown; 'traindiff diff --help' lists the "
         "formats";
}

}  // namespace traindiff::formats
