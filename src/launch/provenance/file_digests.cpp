#include "launch/provenance/file_digests.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <map>
#include <memory>

#include "base/error.hpp"
#include "workspace/workspace.hpp"

namespace traindiff::launch {
namespace {

constexpr uint64_t kLeastToRemember = 1U << 20U;
constexpr size_t kSha256Bytes = 32;

std::string read_and_hash(const std::string& path) {
  const FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> state(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (!file || !state || EVP_DigestInit_ex(state.get(), EVP_sha256(), nullptr) != 1) return "";
  std::array<char, 65536> buffer;
  while (const ssize_t count = ::read(file.get(), buffer.data(), buffer.size())) {
    if (count < 0 || EVP_DigestUpdate(state.get(), buffer.data(), count) != 1) return "";
  }
  std::array<unsigned char, kSha256Bytes> digest{};
  if (EVP_DigestFinal_ex(state.get(), digest.data(), nullptr) != 1) return "";
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string remembered_hash(const std::string& path, const FileStamp& stamp) {
  const fs::path note =
      workspace::cache_folder() / "digests" / fmt::format("{}-{}", stamp.device, stamp.inode);
  const std::string version =
      fmt::format("{}-{}-{}", stamp.size, stamp.modified_ns, stamp.changed_ns);
  std::string noted_version;
  std::string digest;
  std::ifstream(note) >> noted_version >> digest;
  if (noted_version == version && digest.size() == 2 * kSha256Bytes) return digest;
  digest = read_and_hash(path);
  try {
    std::error_code ignored;
    fs::create_directories(note.parent_path(), ignored);
    write_file_atomically(note, version + " " + digest + "\n");
  } catch (const Error&) {
    return digest;  // Without a cache it only takes longer.
  }
  return digest;
}

}  // namespace

std::optional<FileStamp> stamp_of(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  const auto nanoseconds = [](const timespec& time) {
    return int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
  };
  return FileStamp{status.st_dev, status.st_ino, static_cast<uint64_t>(status.st_size),
                   nanoseconds(status.st_mtim), nanoseconds(status.st_ctim)};
}

std::string sha256_of_file(const std::string& path, const FileStamp& stamp) {
  static std::map<std::string, std::pair<FileStamp, std::string>> known;
  auto& [known_stamp, digest] = known[path];
  if (std::exchange(known_stamp, stamp) != stamp) {
    digest = stamp.size >= kLeastToRemember ? remembered_hash(path, stamp) : read_and_hash(path);
  }
  return digest;
}

}  // namespace traindiff::launch
