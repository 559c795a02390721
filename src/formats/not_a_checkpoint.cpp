#include "formats/not_a_checkpoint.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace traindiff::formats {
namespace {

using namespace std::string_view_literals;

struct Wrapper {
  std::string_view magic;
  std::string_view description;
};

constexpr auto kWrappers = std::to_array<Wrapper>({
    {"\x02\x21\x4C\x18", "compressed in the legacy format of lz4 -l"},
    {"\x1F\x9D", "compressed with the Unix program compress"},
    {"LZIP", "compressed with lzip"},
    {"ZF0x", "compressed by a joblib older than 0.10"},
    {"7z\xBC\xAF", "a 7z archive"},
    {"Rar!\x1A", "a RAR archive"},
    {"PK\7\x08", "one part of a split zip archive"},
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
    if (head.starts_with(wrapper.magic)) {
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
