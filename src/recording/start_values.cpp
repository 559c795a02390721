#include "recording/start_values.hpp"

#include <fcntl.h>

#include <fstream>

#include "base/error.hpp"

namespace traindiff::inline recording {

StartWriter::StartWriter(fs::path path)
    : path_(std::move(path)), file_(open_file(path_, O_WRONLY | O_CREAT | O_TRUNC)) {}

void StartWriter::add(std::string_view name, std::string_view bytes) {
  for (const std::string_view field : {name, bytes}) {
    const uint64_t size = field.size();
    write_all(file_, {reinterpret_cast<const char*>(&size), sizeof size}, path_);
    write_all(file_, field, path_);
  }
}

StartValues::StartValues(fs::path path) : path_(std::move(path)) {
  std::ifstream file(path_, std::ios::binary);
  uint64_t size = 0;
  const auto read_size = [&] {
    return file.read(reinterpret_cast<char*>(&size), sizeof size).good();
  };
  while (read_size()) {
    std::string name(size, '\0');
    file.read(name.data(), static_cast<std::streamsize>(size));
    if (!read_size()) throw Error("the start values in " + path_.string() + " are cut short");
    ranges_[name] = {static_cast<uint64_t>(file.tellg()), size};
    file.seekg(static_cast<std::streamoff>(size), std::ios::cur);
  }
}

uint64_t StartValues::size_of(const std::string& name) const {
  const auto found = ranges_.find(name);
  return found == ranges_.end() ? 0 : found->second.size;
}

bool StartValues::read(const std::string& name, MutableBytes out) const {
  const uint64_t size = size_of(name);
  if (size == 0 || out.empty() || out.size() % size != 0) return false;
  std::ifstream file(path_, std::ios::binary);
  for (uint64_t at = 0; at < out.size(); at += size) {
    file.seekg(static_cast<std::streamoff>(ranges_.at(name).offset));
    if (!file.read(reinterpret_cast<char*>(&out[at]), static_cast<std::streamsize>(size))) {
      throw Error("cannot read the start value of " + name + " from " + path_.string());
    }
  }
  return true;
}

}  // namespace traindiff::inline recording
