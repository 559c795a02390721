#include "formats/hdf5/hdf5.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <deque>
#include <mutex>

#include "base/installation.hpp"
#include "base/spawn.hpp"
#include "base/text.hpp"
#include "formats/embedded.hpp"
#include "formats/hdf5/channel.hpp"
#include "formats/numpy/npy.hpp"
#include "formats/support/json_scalars.hpp"
#include "formats/support/limits.hpp"
#include "formats/support/scratch.hpp"
#include "tensor/file.hpp"

namespace traindiff::formats {
namespace {

using namespace hdf5;

// For a small file that was unpacked, or for bytes in a pickle.
std::shared_ptr<const FileDescriptor> copy_to_descriptor(const Source& source) {
  auto copy = std::make_shared<FileDescriptor>(::memfd_create("hdf5", MFD_CLOEXEC));
  if (!*copy) throw_system_error("unpack the HDF5 data");
  write_all(*copy, read_start(source, source.size()), "the unpacked HDF5 data");
  return copy;
}

// The traindiff-hdf5 process for one file. It lives as long as a tensor needs it.
class Library {
 public:
  explicit Library(const Source& source) : range_(source.file_range()) {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      throw_system_error("start the HDF5 reader");
    }
    channel_.emplace(FileDescriptor(ends[0]));
    const FileDescriptor far_end(ends[1]);
    file_ = range_ ? range_->file->descriptor() : copy_to_descriptor(source);
    start(far_end, range_ ? range_->offset : 0, source.size());
  }
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library() {
    ::kill(process_, SIGKILL);
    wait_for_exit(process_);
  }

  Message receive() const {
    Message message = channel_->receive();
    if (message.topic == Topic::kFailure) throw Error(message.fields[0]);
    return message;
  }

  void read(const std::string& path, uint64_t first, uint64_t count, MutableBytes out) {
    const std::lock_guard lock(mutex_);
    channel_->send({Topic::kRequest, {path, std::to_string(first), std::to_string(count)}});
    if (receive().fields[0] != std::to_string(out.size())) throw Error("its HDF5 type is corrupt");
    channel_->receive_bytes(out);
    if (range_) range_->file->check_unchanged(*file_);
  }

 private:
  void start(const FileDescriptor& socket, uint64_t offset, uint64_t size) {
    const std::string program = runtime_file("traindiff-hdf5");
    // A copy above the numbers that the child expects, so that neither move overwrites the other.
    const FileDescriptor file(::fcntl(file_->get(), F_DUPFD_CLOEXEC, kFileDescriptor + 1));
    process_ = spawn({program, std::to_string(offset), std::to_string(size)},
                     {{socket.get(), kChannelDescriptor}, {file.get(), kFileDescriptor}}, program);
  }

  std::optional<FileRange> range_;
  std::shared_ptr<const FileDescriptor> file_;
  std::optional<Channel> channel_;
  pid_t process_ = 0;
  std::mutex mutex_;
};

// A chunked or compressed dataset, which the library decodes.
class RequestedSource final : public Source {
 public:
  RequestedSource(uint64_t size, uint64_t element_size, std::shared_ptr<Library> library,
                  std::string path)
      : Source(size),
        element_size_(element_size),
        library_(std::move(library)),
        path_(std::move(path)) {}

  Reader open() const override {
    return [this](uint64_t offset, MutableBytes out) {
      read_whole_units(offset, out, element_size_, [this](uint64_t first, MutableBytes units) {
        library_->read(path_, first, units.size() / element_size_, units);
      });
    };
  }

  bool sequential() const override { return true; }

 private:
  uint64_t element_size_;
  std::shared_ptr<Library> library_;
  std::string path_;
};

Name name_of(const std::string& path) {
  Name name;
  for (const std::string& part : split(path, '/')) {
    if (!part.empty()) name = name.child(part);
  }
  return name;
}

void add_entry(const Message& entry, const SourcePtr& file, const std::shared_ptr<Library>& library,
               CheckpointBuilder& builder) {
  const Name name = name_of(entry.fields[0]);
  if (entry.topic == Topic::kText) return builder.add_scalar(name, string_scalar(entry.fields[1]));
  if (entry.topic == Topic::kUnreadable) return builder.add_unreadable(name, entry.fields[1]);
  NumpyArray array = parse_npy_header(entry.fields[1]);
  const uint64_t size = checked_product(element_count(array.shape), array.type.size);
  if (entry.topic == Topic::kInFile) {
    array.bytes = slice(file, std::stoull(entry.fields[2]), size);
  } else if (entry.topic == Topic::kOnRequest) {
    array.bytes =
        std::make_shared<RequestedSource>(size, array.type.size, library, entry.fields[0]);
  } else {
    array.bytes = memory_source(entry.fields[2]);
  }
  if (entry.topic != Topic::kAttribute) return add_numpy_array(builder, name, array);
  if (array.shape.empty() && array.type.kind == 'V' && !array.type.dtype)
    return add_embedded_bytes(builder, name, array.bytes);
  if (array.shape.empty())
    return builder.add_scalar(name, numpy_scalar_text(array.type, array.bytes));
  add_numpy_array(builder, name.as_attribute(), array);
}

bool holds_keras_weights(const ZipArchive::Member& member) {
  return member.name.starts_with("model") && member.name.find('/') == std::string_view::npos &&
         (member.name.ends_with(".weights.h5") || member.name.ends_with(".weights.npz"));
}

// Addresses, and the numbers that Keras gives to layers in the order of their making.
void remove_made_up_names(Json& json) {
  std::erase_if(json.children, [](const Json& child) {
    return child.key == "shared_object_id" || child.key == "name" || child.key == "keras_history" ||
           child.key == "input_layers" || child.key == "output_layers";
  });
  for (Json& child : json.children) remove_made_up_names(child);
}

}  // namespace

// The signature may follow a block of the user's own, as in MATLAB's files.
bool looks_like_hdf5(std::string_view head) {
  for (size_t offset = 0; offset < head.size(); offset = std::max<size_t>(512, 2 * offset)) {
    if (head.substr(offset).starts_with("\x89HDF\r\n\x1A\n")) return true;
  }
  return false;
}

void read_hdf5(const SourcePtr& content, CheckpointBuilder& builder) {
  const SourcePtr file = with_random_access(content);
  const auto library = std::make_shared<Library>(*file);
  // Adding an entry may ask for its values, which the helper can answer only after the listing.
  std::deque<Message> entries;
  while (entries.emplace_back(library->receive()).topic != Topic::kListed) continue;
  for (; entries.size() > 1; entries.pop_front())
    add_entry(entries.front(), file, library, builder);
}

bool is_keras_archive(const ZipArchive& archive) {
  return archive.contains("metadata.json") && archive.contains("config.json") &&
         std::any_of(archive.members().begin(), archive.members().end(), holds_keras_weights);
}

void read_keras_archive(const ZipArchive& archive, CheckpointBuilder& builder) {
  for (const ZipArchive::Member& member : archive.members()) {
    if (!holds_keras_weights(member)) continue;
    const SourcePtr weights = with_random_access(archive.open(member));
    member.name.ends_with(".npz") ? read_npz(ZipArchive(weights), builder)
                                  : read_hdf5(weights, builder);
  }
  Json layers = parse_python_json(*archive.open("config.json"));
  remove_made_up_names(layers);
  add_json_scalars(builder, Name("(model)"), layers);
}

}  // namespace traindiff::formats
