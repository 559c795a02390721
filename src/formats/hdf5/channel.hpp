#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "tensor/bytes.hpp"

// The HDF5 library runs in a process of its own, traindiff-hdf5: it takes long to load, is not
// thread-safe, and can crash on a damaged file. That process lists what the file holds, and then
// answers each request (path, first element, count) with kValues and the bytes, or with kFailure.
namespace traindiff::formats::hdf5 {

// Its descriptors. Its arguments are the offset and the size of the HDF5 data in the file.
inline constexpr int kChannelDescriptor = 0;
inline constexpr int kFileDescriptor = 3;

// A path has a slash before each name, and a type is the header of an npy file.
enum class Topic : uint8_t {
  kInFile,      // path, type, offset of the values
  kInline,      // path, type, values
  kOnRequest,   // path, type
  kAttribute,   // path, type, values
  kText,        // path, text
  kUnreadable,  // path, reason
  kListed,
  kRequest,
  kValues,
  kFailure,  // reason
};

struct Message {
  Topic topic = Topic::kFailure;
  std::vector<std::string> fields;
};

// Each operation throws an Error if the other process is gone.
class Channel {
 public:
  explicit Channel(FileDescriptor socket) : socket_(std::move(socket)) {}

  void send(const Message& message) const;
  Message receive() const;
  void send_bytes(Bytes bytes) const;
  void receive_bytes(MutableBytes bytes) const;

 private:
  FileDescriptor socket_;
};

}  // namespace traindiff::formats::hdf5
