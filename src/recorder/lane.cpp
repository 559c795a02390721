#include "recorder/lane.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.hpp"

namespace traindiff::recorder {

Lane::Lane(const fs::path& recording, int rank, bool is_passes)
    : place_{.rank = rank, .is_passes = is_passes} {
  for (;; ++place_.lane) {
    file_ = open_file(layout::lanes(recording) / place_.name(), O_RDWR | O_CREAT);
    // Unlike flock, this lock is not inherited by forked workers, which may outlive us.
    if (::lockf(file_.get(), F_TLOCK, 0) == 0) break;
    if (errno != EACCES && errno != EAGAIN)
      throw_system_error("lock a file in " + recording.string());
  }
  if (layout::LaneState left; ::pread(file_.get(), &left, sizeof left, 0) == sizeof left) {
    state_ = left;
  }
  place_.part = static_cast<int>(state_.parts++);
  publish();
}

void Lane::count_step() {
  ++state_.steps;
  publish();
}

void Lane::mark_stopped() {
  state_.stopped = 1;
  publish();
}

void Lane::publish() const {
  if (::pwrite(file_.get(), &state_, sizeof state_, 0) != sizeof state_) {
    throw_system_error("write the count of steps");
  }
}

}  // namespace traindiff::recorder
