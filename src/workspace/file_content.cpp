#include "workspace/file_content.hpp"

#include <array>

#include "tensor/file.hpp"
#include "tensor/tensor.hpp"

namespace traindiff::workspace {

SourcePtr source_of_ranges(const fs::path& path, const std::vector<ByteRange>& ranges) {
  const SourcePtr whole = open_source(path);
  std::vector<SourcePtr> parts;
  parts.reserve(ranges.size());
  for (const ByteRange& range : ranges)
    parts.push_back(slice(whole, range.begin, range.end - range.begin));
  return parts.empty() ? memory_source({}) : concatenate(std::move(parts));
}

std::string read_ranges(const fs::path& path, const std::vector<ByteRange>& ranges) {
  const SourcePtr source = source_of_ranges(path, ranges);
  return read_start(*source, source->size());
}

bool have_same_content(const fs::path& left, const fs::path& right) {
  return digest_of(tensor_of_bytes(open_source(left))) ==
         digest_of(tensor_of_bytes(open_source(right)));
}

void set_times(const fs::path& path, std::optional<int64_t> accessed_ns, int64_t modified_ns) {
  const auto time = [](int64_t ns) {
    const int64_t rest =
        (ns % preload::kNanoseconds + preload::kNanoseconds) % preload::kNanoseconds;
    return timespec{(ns - rest) / preload::kNanoseconds, rest};
  };
  const std::array times = {accessed_ns ? time(*accessed_ns) : timespec{0, UTIME_OMIT},
                            time(modified_ns)};
  ::utimensat(AT_FDCWD, path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
}

}  // namespace traindiff::workspace
