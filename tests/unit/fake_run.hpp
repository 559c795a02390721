#pragma once

#include <bit>
#include <functional>
#include <map>

#include "base/files.hpp"
#include "commands/diff/diff.hpp"
#include "recording/layout.hpp"
#include "recording/log_writer.hpp"
#include "recording/recording.hpp"

// Recordings that a test writes itself, in place of a training.
namespace traindiff::testing {

inline constexpr int kSteps = 8;
inline constexpr int kExit = kSteps + 1;  // the step that a `State` is asked for at exit

// A number stands for the tensor's bits.
struct Value {
  Kind kind;
  std::string name;
  int bits;
};
using Values = std::vector<Value>;
using State = std::function<Values(int rank, int step)>;

class FakeRun {
 public:
  explicit FakeRun(Manifest manifest = {}) {
    folder_ = make_unique_folder(fs::temp_directory_path() / "traindiff-test-", "");
    fs::create_directories(layout::logs(folder_));
    manifest.complete = true;
    manifest.save(folder_);
  }
  FakeRun(const FakeRun&) = delete;
  FakeRun& operator=(const FakeRun&) = delete;
  ~FakeRun() { fs::remove_all(folder_); }

  // A process that takes the steps after `first` up to `last`.
  FakeRun& process(Place place, int first, int last, const State& state,
                   const std::string& note = "") {
    LogWriter log(layout::log(folder_, place));
    if (!note.empty()) log.note(note);
    std::map<std::string, uint32_t> ids;
    const auto write = [&](Moment moment, int step) {
      Snapshot snapshot{.moment = moment};
      for (const auto& [kind, name, bits] : state(place.rank, step)) {
        const Declaration tensor{name, kind, DType::kFloat64,
                                 name.ends_with("step") ? Shape{} : Shape{100}};
        if (moment.phase != Phase::kUpdate && kind < Kind::kParameter) continue;
        const auto [id, is_new] = ids.emplace(tensor.key(), ids.size());
        if (is_new) log.declare(tensor);
        Entry& entry =
            snapshot.entries.emplace_back(Entry{id->second, digest_of_text(std::to_string(bits))});
        if (tensor.is_setting()) entry.value = std::bit_cast<std::array<std::byte, 8>>(1.0 * bits);
      }
      log.snapshot(snapshot);
    };
    write({first, Phase::kInitial}, first);
    for (int step = first + 1; step <= last; ++step) write({step, Phase::kUpdate}, step);
    write({last, Phase::kFinal}, last == kSteps ? kExit : last);
    log.end();
    return *this;
  }

  FakeRun& ranks(int count, const State& state, const std::string& note = "") {
    for (int rank = 0; rank < count; ++rank) process({rank}, 0, kSteps, state, note);
    return *this;
  }

  Report against(const FakeRun& other) const {
    return commands::diff({.a = folder_, .b = other.folder_});
  }
  Report alone() const { return against(*this); }
  const fs::path& folder() const { return folder_; }

 private:
  fs::path folder_;
};

}  // namespace traindiff::testing
