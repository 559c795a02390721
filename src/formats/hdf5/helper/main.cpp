// The program traindiff-hdf5; hdf5/channel.hpp describes what it does.
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include <cstdio>
#include <list>

#include "base/error.hpp"
#include "formats/hdf5/helper/listing.hpp"
#include "tensor/layout.hpp"

namespace traindiff::formats::hdf5 {
namespace {

// A damaged file can send the library round in circles; the timer's signal then ends this process.
void allow_cpu_seconds(time_t seconds) {
  const itimerval limit{.it_value = {.tv_sec = seconds}};
  ::setitimer(ITIMER_PROF, &limit, nullptr);
}

class Datasets {
 public:
  explicit Datasets(hid_t file) : file_(file) {}

  std::vector<std::byte> read(const std::string& path, uint64_t first, uint64_t count) {
    const hid_t dataset = open(path);
    const Handle type(H5Dget_type(dataset));
    const Handle space(H5Dget_space(dataset));
    std::vector<std::byte> values(count * H5Tget_size(type));
    std::byte* next = values.data();
    for (const Box& box : boxes_of_range(shape_of_space(space), first, count)) {
      const std::vector<hsize_t> origin(box.origin.begin(), box.origin.end());
      const std::vector<hsize_t> extent(box.extent.begin(), box.extent.end());
      if (!origin.empty()) {
        checked(H5Sselect_hyperslab(space, H5S_SELECT_SET, origin.data(), nullptr, extent.data(),
                                    nullptr));
      }
      const Handle memory(
          H5Screate_simple(static_cast<int>(extent.size()), extent.data(), nullptr));
      checked(H5Dread(dataset, type, memory, space, H5P_DEFAULT, next));
      next += element_count(box.extent) * H5Tget_size(type);
    }
    return values;
  }

 private:
  struct Open {
    Open(hid_t file, const std::string& name)
        : path(name), id(H5Dopen2(file, name.c_str(), H5P_DEFAULT)) {}

    std::string path;
    Handle id;
  };

  // Threads take turns with different datasets, and each has a cache of chunks while it is open.
  hid_t open(const std::string& path) {
    constexpr size_t kMostOpen = 8;
    for (const Open& each : open_) {
      if (each.path == path) return each.id;
    }
    if (open_.size() == kMostOpen) open_.pop_front();
    return open_.emplace_back(file_, path).id;
  }

  hid_t file_;
  std::list<Open> open_;
};

[[noreturn]] void serve(const Channel& channel, uint64_t offset, uint64_t size) {
  const size_t lead = offset % static_cast<size_t>(::sysconf(_SC_PAGESIZE));
  void* pages = ::mmap(nullptr, lead + size, PROT_READ, MAP_SHARED, kFileDescriptor,
                       static_cast<off_t>(offset - lead));
  if (pages == MAP_FAILED) throw_system_error("map the HDF5 data");
  constexpr time_t kSecondsPerTask = 10;
  constexpr uint64_t kBytesPerSecond = 1U << 20U;
  const time_t seconds = kSecondsPerTask + static_cast<time_t>(size / kBytesPerSecond);
  allow_cpu_seconds(seconds);
  configure_library();
  const Handle file(open_image({static_cast<std::byte*>(pages) + lead, size}));
  send_listing(file, channel);

  for (Datasets datasets(file);;) {
    ::madvise(pages, lead + size, MADV_DONTNEED);
    const Message request = channel.receive();
    allow_cpu_seconds(seconds);
    const std::vector<std::byte> values = datasets.read(
        request.fields[0], std::stoull(request.fields[1]), std::stoull(request.fields[2]));
    channel.send({Topic::kValues, {std::to_string(values.size())}});
    channel.send_bytes(values);
  }
}

}  // namespace
}  // namespace traindiff::formats::hdf5

int main(int argc, char** argv) {
  using namespace traindiff;
  using namespace traindiff::formats::hdf5;
  if (argc != 3) {
    std::fputs("traindiff-hdf5 is started by traindiff; try 'traindiff diff a.h5 b.h5'\n", stderr);
    return 2;
  }
  const rlimit no_core_dump{};
  ::setrlimit(RLIMIT_CORE, &no_core_dump);
  const Channel channel{FileDescriptor(kChannelDescriptor)};
  try {
    serve(channel, std::stoull(argv[1]), std::stoull(argv[2]));
  } catch (const std::exception& error) {
    try {
      channel.send({Topic::kFailure, {error.what()}});
    } catch (const Error&) {
      // Nobody is listening any more, which is how a session ends.
    }
  }
  ::_exit(0);  // The library's own clean-up can fail on a damaged file.
}
