#include "formats/hdf5/channel.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "base/error.hpp"
#include "formats/support/limits.hpp"

namespace traindiff::formats::hdf5 {
namespace {

constexpr size_t kFields = 3;

struct Header {
  uint64_t topic;
  std::array<uint64_t, kFields> sizes;
};

template <typename Span, typename Transfer>
void transfer_all(Span bytes, Transfer transfer) {
  while (!bytes.empty()) {
    const ssize_t count = transfer(bytes);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0)
      throw Error("the HDF5 library gave up on it: it is corrupt, or has just changed");
    bytes = bytes.subspan(static_cast<size_t>(count));
  }
}

}  // namespace

void Channel::send(const Message& message) const {
  Header header{static_cast<uint64_t>(message.topic), {}};
  std::string whole(sizeof header, '\0');
  for (size_t i = 0; i < message.fields.size(); ++i) {
    header.sizes.at(i) = message.fields[i].size();
    whole += message.fields[i];
  }
  store(whole.data(), header);
  send_bytes(bytes_of(whole));
}

Message Channel::receive() const {
  Header header{};
  receive_bytes(std::as_writable_bytes(std::span(&header, 1)));
  Message message{static_cast<Topic>(header.topic)};
  for (const uint64_t size : header.sizes) {
    check_header_size(size);
    receive_bytes(std::as_writable_bytes(std::span(message.fields.emplace_back(size, '\0'))));
  }
  return message;
}

void Channel::send_bytes(Bytes bytes) const {
  transfer_all(bytes, [this](Bytes rest) {
    return ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
  });
}

void Channel::receive_bytes(MutableBytes bytes) const {
  transfer_all(bytes, [this](MutableBytes rest) {
    return ::recv(socket_.get(), rest.data(), rest.size(), 0);
  });
}

}  // namespace traindiff::formats::hdf5
