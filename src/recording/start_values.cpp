#include "recording/start_values.hpp"

#include <fcntl.h>

#include <fstream>
#include <random>

#include "base/error.hpp"

namespace traindiff::inline recording {
namespace {

// No tensor has a NUL in its name.
std::string name_of_jitter(const std::string& name) { return name + '\0'; }

template <typename Word>
void move_numbers(MutableBytes value, const Encoding& encoding, uint64_t seed, int64_t ulps) {
  const Word mantissa = (Word{1} << encoding.mantissa_bits) - 1;
  const Word exponent = static_cast<Word>(~Word{0}) / 2 - mantissa;
  const auto reach = static_cast<uint64_t>(std::abs(ulps));
  std::mt19937_64 random(seed);
  uint64_t signs = 0;
  for (size_t i = 0; i < value.size() / sizeof(Word); ++i, signs >>= 1U) {
    if (i % 64 == 0) signs = random();
    const auto word = load<Word>(&value[i * sizeof(Word)]);
    const bool is_normal = (word & exponent) != 0 && (word & exponent) != exponent;
    // Across a power of two, two mirrored moves would not be of one size.
    const bool has_room = (word & mantissa) >= reach && (word & mantissa) + reach <= mantissa;
    const int64_t move = (2 * static_cast<int64_t>(signs & 1U) - 1) * ulps;
    store(&value[i * sizeof(Word)], static_cast<Word>(word + (is_normal && has_room ? move : 0)));
  }
}

}  // namespace

void Jitter::apply(MutableBytes value) const {
  const Encoding& encoding = encoding_of(dtype);
  if (encoding.bits == 16) move_numbers<uint16_t>(value, encoding, seed, ulps);
  if (encoding.bits == 32) move_numbers<uint32_t>(value, encoding, seed, ulps);
  if (encoding.bits == 64) move_numbers<uint64_t>(value, encoding, seed, ulps);
}

StartWriter::StartWriter(fs::path path)
    : path_(std::move(path)), file_(open_file(path_, O_WRONLY | O_CREAT | O_TRUNC)) {}

void StartWriter::add(std::string_view name, std::string_view bytes) {
  for (const std::string_view field : {name, bytes}) {
    const uint64_t size = field.size();
    write_all(file_, {reinterpret_cast<const char*>(&size), sizeof size}, path_);
    write_all(file_, field, path_);
  }
}

void StartWriter::add(const std::string& name, const Jitter& jitter) {
  add(name_of_jitter(name), {reinterpret_cast<const char*>(&jitter), sizeof jitter});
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
    if (!read_size()) throw Error("the start values in " + path_.string() + " are truncated");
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

std::optional<Jitter> StartValues::jitter(const std::string& name) const {
  Jitter jitter;
  const bool is_there = read(name_of_jitter(name), std::as_writable_bytes(std::span(&jitter, 1)));
  return is_there ? std::optional(jitter) : std::nullopt;
}

}  // namespace traindiff::inline recording
