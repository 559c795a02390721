#include <unistd.h>

#include <array>
#include <random>

#include "base/error.hpp"
#include "catch.hpp"
#include "tensor/difference.hpp"
#include "tensor/file.hpp"
#include "tensor/layout.hpp"

using namespace traindiff;

namespace {

std::string random_bytes(size_t size) {
  std::mt19937 random(size);
  std::string bytes(size, '\0');
  for (size_t i = 0; i < size; i += 3) bytes[i] = static_cast<char>(random());
  return bytes;
}

void require_any_range_reads_as(const Source& source, const std::string& expected) {
  REQUIRE(source.size() == expected.size());
  std::mt19937 random(3);
  const Reader read = source.open();
  for (int i = 0; i < 50; ++i) {
    const size_t offset = i == 0 ? 0 : random() % expected.size();
    std::string part(i == 0 ? expected.size() : random() % (expected.size() - offset), '?');
    read(offset, std::as_writable_bytes(std::span(part)));
    REQUIRE((part == expected.substr(offset, part.size())));
  }
}

Tile piece_of(const std::string& bytes, const Box& box) {
  return {box, memory_source(bytes), row_major_strides(box.extent, 1)};
}

class TemporaryFile {
 public:
  explicit TemporaryFile(const std::string& content) { write_file_atomically(path, content); }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { ::unlink(path.c_str()); }

  const fs::path path =
      fs::temp_directory_path() / ("traindiff-test-" + std::to_string(::getpid()));
};

Tensor bytes_tensor(const SourcePtr& source) {
  return {"w", DType::kUInt8, {static_cast<int64_t>(source->size())}, source};
}

}  // namespace

TEST_CASE("a strided view reads as its elements in row-major order") {
  const auto [shape, strides] = GENERATE(table<Shape, Shape>({
      {{5, 4, 3}, {2, 10, 40}},
      {{5, 4, 3}, {0, 6, 2}},
      {{7, 6, 5}, {4, 4, 2}},
      {{9, 70, 2}, {2, 9000, 50}},
      {{3, 2, 400}, {300000, 7, 2}},
      {{2, 3, 300}, {2, 4, 2000}},
  }));
  const std::string storage = random_bytes(700000);
  std::string expected;
  for (int64_t i = 0; i < shape[0]; ++i) {
    for (int64_t j = 0; j < shape[1]; ++j) {
      for (int64_t k = 0; k < shape[2]; ++k) {
        expected += storage.substr(5 + i * strides[0] + j * strides[1] + k * strides[2], 2);
      }
    }
  }
  require_any_range_reads_as(*strided_view(memory_source(storage), 5, shape, strides, 2), expected);
}

TEST_CASE("a view cannot reach outside its storage") {
  const SourcePtr storage = memory_source("abcdef");
  CHECK_THROWS_AS(strided_view(storage, 1, {2, 3}, {3, 1}, 1), Error);
  CHECK_THROWS_AS(strided_view(storage, 5, {2}, {-1}, 1), Error);
  CHECK_THROWS_AS(strided_view(storage, 0, {3}, {INT64_MAX}, 1), Error);
}

TEST_CASE("shards make a whole only if they tile it") {
  const Tile left = piece_of("adg", {{0, 0}, {3, 1}});
  const Tile top = piece_of("bc", {{0, 1}, {1, 2}});
  const Tile rest = piece_of("efhi", {{1, 1}, {2, 2}});
  require_any_range_reads_as(*assembled({3, 3}, 1, {rest, left, top}), "abcdefghi");
  require_any_range_reads_as(*assembled({3, 3}, 1, {rest, left}, "."), "a..defghi");
  CHECK_THROWS_WITH(assembled({3, 3}, 1, {rest, left}), mentions("missing"));
  CHECK_THROWS_WITH(assembled({3, 2}, 1, {rest}), mentions("outside"));
  // As many elements as the whole has, with a gap as large as the overlap.
  const Tile misplaced = piece_of("bc", {{2, 0}, {1, 2}});
  CHECK_THROWS_WITH(assembled({3, 3}, 1, {rest, left, misplaced}), mentions("overlap"));
}

TEST_CASE("converted, joined and streamed sources read at any offset") {
  const SourcePtr letters = streamed(26, []() -> Stream {
    return [next = 'a'](MutableBytes out) mutable {
      for (std::byte& byte : out) byte = static_cast<std::byte>(next++);
    };
  });
  const SourcePtr joined =
      concatenate({slice(letters, 20, 3), memory_source(""), slice(letters, 0, 3)});
  const auto pad = [](Bytes in, MutableBytes out, uint64_t first) {
    for (size_t i = 0; i < out.size(); ++i) {
      out[i] = i % 3 < 2 ? in[i / 3 * 2 + i % 3] : static_cast<std::byte>('0' + first + i / 3);
    }
  };
  require_any_range_reads_as(*converted(joined, 2, 3, pad), "uv0wa1bc2");
}

TEST_CASE("reading ahead gives the same bytes, in far fewer reads where they lie close") {
  const std::string bytes = random_bytes(300001);
  size_t reads = 0;
  const auto count = [&](Bytes in, MutableBytes out, uint64_t /*first*/) {
    ++reads;
    std::copy(in.begin(), in.end(), out.begin());
  };
  const SourcePtr source = converted(memory_source(bytes), 1, 1, count);
  const Reader read = reading_ahead(*source);
  std::mt19937 random(5);
  const auto check_at = [&](size_t offset, size_t most) {
    std::string part(std::min(random() % most, bytes.size() - offset), '?');
    read(offset, std::as_writable_bytes(std::span(part)));
    REQUIRE((part == bytes.substr(offset, part.size())));
    return offset + part.size();
  };
  size_t requests = 0;
  for (size_t offset = 0; offset < bytes.size(); ++requests) {
    offset = check_at(offset, 100) + random() % 100;
  }
  CHECK(reads * 50 < requests);
  for (size_t i = 0, offset = 0; i < 5000; ++i) {
    offset = check_at((offset + bytes.size() - 3000 + random() % 6000) % bytes.size(), 3000);
  }
}

TEST_CASE("a window that could not be read is not served later") {
  const TemporaryFile file(std::string(100000, '\1'));
  const SourcePtr source = open_source(file.path);
  const Reader read = reading_ahead(*source);
  fs::resize_file(file.path, 50);
  std::array<std::byte, 10> part{};
  CHECK_THROWS_WITH(read(0, part), mentions("changed or was truncated"));
  CHECK_THROWS_WITH(read(60, part), mentions("changed or was truncated"));
}

TEST_CASE("small tensors of several files are each read from their own") {
  constexpr size_t kTensorBytes = 61;
  const std::array contents = {random_bytes(200000), random_bytes(200001)};
  std::vector<SourcePtr> files;
  files.reserve(contents.size());
  for (const std::string& content : contents) {
    files.push_back(open_source(TemporaryFile(content).path));
  }
  std::vector<Tensor> tensors;
  std::vector<Digest> expected;
  for (size_t i = 0; i < 3000; ++i) {
    const size_t file = i / 7 % 2;
    tensors.push_back(bytes_tensor(slice(files[file], i * kTensorBytes, kTensorBytes)));
    expected.push_back(digest_of_text(contents[file].substr(i * kTensorBytes, kTensorBytes)));
  }
  std::vector<const Tensor*> all;
  all.reserve(tensors.size());
  for (const Tensor& tensor : tensors) all.push_back(&tensor);
  CHECK((digests_of(all) == expected));
}

TEST_CASE("the digest does not depend on how the bytes are read") {
  const std::string bytes = random_bytes((size_t{17} << 20U) + 5);
  const TemporaryFile file("x" + bytes);
  CHECK(digest_of(bytes_tensor(slice(open_source(file.path), 1, bytes.size()))) ==
        digest_of_text(bytes));
  CHECK(digest_of(bytes_tensor(memory_source(bytes))) == digest_of_text(bytes));
}

TEST_CASE("a file that shrinks while it is mapped gives an error, not SIGBUS") {
  const size_t size = GENERATE(1000, size_t{20} << 20U);
  const size_t kept = GENERATE_COPY(size_t{0}, size - 1);
  const TemporaryFile file(std::string(size, '\1'));
  const Tensor tensor = bytes_tensor(open_source(file.path));
  const auto shrink_and_read = [&](const Block& block) {
    fs::resize_file(file.path, kept);
    digest_of_bytes(block.a);
  };
  const std::array pairs = {TensorPair{&tensor}};
  // A small block is copied before it is visited, so there the next read is the one to notice.
  const auto read_twice = [&] {
    for_each_block(pairs, shrink_and_read, {});
    if (size < 4096) digest_of(tensor);
  };
  CHECK_THROWS_WITH(read_twice(), mentions("changed or was truncated"));
}

TEST_CASE("progress rises to the whole") {
  const Tensor tensor = bytes_tensor(memory_source(std::string(size_t{1} << 20U, 'x')));
  std::vector<double> fractions;
  digests_of(std::array{&tensor}, [&](double fraction) { fractions.push_back(fraction); });
  CHECK(fractions == std::vector{1.0});
}
