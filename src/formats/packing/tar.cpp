// libarchive reads the headers. We only ask it where each member lies.
#include "formats/packing/tar.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/support/limits.hpp"

namespace traindiff::formats {
namespace {

constexpr uint64_t kBlock = 512;

class Zeros final : public Source {
 public:
  using Source::Source;

  Reader open() const override {
    return [](uint64_t, MutableBytes out) { std::fill(out.begin(), out.end(), std::byte{}); };
  }
};

std::string text_of(const char* text) { return text != nullptr ? text : ""; }

class TarReader {
 public:
  explicit TarReader(SourcePtr file) : file_(std::move(file)), read_(file_->open()) {
    if (!archive_) throw std::bad_alloc();
    archive_read_support_format_tar(archive_.get());
    // As after `cat a.tar b.tar`: whatever follows the first end must not go unseen.
    archive_read_set_format_option(archive_.get(), "tar", "read_concatenated_archives", "1");
    archive_read_set_format_option(archive_.get(), "tar", "mac-ext", nullptr);
    check(archive_read_open2(archive_.get(), this, nullptr, &read_block, &skip, nullptr));
  }

  std::vector<Member> members() && {
    archive_entry* entry = nullptr;
    for (uint64_t count = 1; check(archive_read_next_header(archive_.get(), &entry)); ++count) {
      check_limit(count, kMostEntries, "members");
      add(entry);
    }
    return std::move(members_);
  }

 private:
  // False at the end. A warning is about an owner or the encoding of a name, whose bytes are kept.
  bool check(int status) const {
    if (failure_) std::rethrow_exception(failure_);
    if (status == ARCHIVE_OK || status == ARCHIVE_WARN) return true;
    if (status == ARCHIVE_EOF) return false;
    throw Error(fmt::format("its tar archive is truncated or corrupt ({})",
                            text_of(archive_error_string(archive_.get()))));
  }

  void add(archive_entry* entry) {
    Member member{text_of(archive_entry_pathname(entry))};
    name_bytes_ += member.name.size();
    check_limit(name_bytes_, kMostNameBytes, "bytes of names");
    if (const char* original = archive_entry_hardlink(entry)) {
      const auto found = positions_.find(original);
      if (found == positions_.end()) {
        throw Error(fmt::format("its member '{}' is a hard link to one that it lacks",
                                shortened(member.name, 200)));
      }
      member.content = members_[found->second].content;
      member.link = members_[found->second].link;
    } else if (archive_entry_filetype(entry) == AE_IFLNK) {
      member.link = text_of(archive_entry_symlink(entry));
    } else if (archive_entry_filetype(entry) == AE_IFREG) {
      member.content = content_of(entry);
    } else {
      return;
    }
    positions_[member.name] = members_.size();
    members_.push_back(std::move(member));
  }

  // The stretches of a sparse file follow each other, without the holes between them.
  SourcePtr content_of(archive_entry* entry) const {
    auto at = static_cast<uint64_t>(archive_filter_bytes(archive_.get(), 0));
    const auto size = static_cast<uint64_t>(archive_entry_size(entry));
    if (archive_entry_sparse_reset(entry) == 0) return slice(file_, at, size);
    std::vector<SourcePtr> parts;
    uint64_t done = 0;
    for (la_int64_t start = 0, length = 0;
         archive_entry_sparse_next(entry, &start, &length) == ARCHIVE_OK; at += length) {
      parts.push_back(std::make_shared<Zeros>(start - done));
      parts.push_back(slice(file_, at, length));
      done = start + length;
    }
    parts.push_back(std::make_shared<Zeros>(size - done));
    return concatenate(std::move(parts));
  }

  // No exception may pass through the library.
  static la_ssize_t read_block(archive* /*archive*/, void* data, const void** bytes) {
    TarReader& self = *static_cast<TarReader*>(data);
    const size_t size = std::min<uint64_t>(self.block_.size(), self.left());
    try {
      self.read_(self.position_, MutableBytes(self.block_).first(size));
    } catch (...) {
      self.failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
    self.position_ += size;
    *bytes = self.block_.data();
    return static_cast<la_ssize_t>(size);
  }

  static la_int64_t skip(archive* /*archive*/, void* data, la_int64_t wanted) {
    TarReader& self = *static_cast<TarReader*>(data);
    const uint64_t size = std::min<uint64_t>(wanted, self.left());
    self.position_ += size;
    return static_cast<la_int64_t>(size);
  }

  uint64_t left() const { return file_->size() - position_; }

  SourcePtr file_;
  Reader read_;
  uint64_t position_ = 0;
  std::vector<std::byte> block_ = std::vector<std::byte>(32 * kBlock);
  std::exception_ptr failure_;
  std::vector<Member> members_;
  std::unordered_map<std::string, size_t> positions_;
  uint64_t name_bytes_ = 0;
  std::unique_ptr<archive, decltype(&archive_read_free)> archive_{archive_read_new(),
                                                                  archive_read_free};
};

}  // namespace

// The oldest dialect has no magic, but every header holds the sum of its own bytes.
bool looks_like_tar(std::string_view head) {
  constexpr size_t kSumAt = 148;
  constexpr size_t kSumSize = 8;
  if (head.size() < kBlock) return false;
  const std::string_view field = trimmed(head.substr(kSumAt, kSumSize));
  unsigned stored = 0;
  std::from_chars(field.data(), field.data() + field.size(), stored, 8);
  unsigned sum = 0;
  for (size_t i = 0; i < kBlock; ++i)
    sum += i - kSumAt < kSumSize ? ' ' : static_cast<uint8_t>(head[i]);
  return stored == sum || head.substr(257, 8) == std::string_view("ustar  \0", 8) ||
         head.substr(257, 8) == std::string_view(
                                    "ustar\0"
                                    "00",
                                    8);
}

std::vector<Member> members_of_tar(const SourcePtr& file) {
  std::vector<Member> members = TarReader(file).members();
  // Cut between two members, it would pass for a whole archive of fewer.
  const uint64_t last = std::min(file->size(), kBlock);
  if (read_range(*file, file->size() - last, last).find_first_not_of('\0') != std::string::npos) {
    throw Error(
        "it is truncated: the empty blocks that end a tar archive are missing; save, copy or "
        "download it again");
  }
  return members;
}

}  // namespace traindiff::formats
