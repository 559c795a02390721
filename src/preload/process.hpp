#pragma once

#include <atomic>
#include <cerrno>

#include "preload/ledger.hpp"

// What the hooks of one process share.
namespace traindiff::preload {

// Within it, the hooks stand aside: they would otherwise see the ledger's own calls.
class Inside {
 public:
  Inside();
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;
  ~Inside();

  // Null if this call is not to be noted.
  const Ledger* ledger() const { return ledger_; }

 private:
  const Ledger* ledger_ = nullptr;
};

// Runs `noted(ledger)`, or else `call`. A call that succeeds leaves errno as it was.
template <typename Noted>
int through_ledger(Call call, const Noted& noted) {
  const int number = errno;
  const Inside inside;
  const int result = inside.ledger() != nullptr ? noted(*inside.ledger()) : call();
  if (result >= 0) errno = number;
  return result;
}

// For what is noted beside a call, whose errno must survive.
template <typename Noting>
void tell_ledger(const Noting& noting) {
  const int number = errno;
  if (const Inside inside; inside.ledger() != nullptr) noting(*inside.ledger());
  errno = number;
}

// Notes the event, and waits until the launcher traces this thread; or, where it cannot, until it
// has listed the working folder.
void ask_for_tracer(const Ledger& noting, Act act, const Location& where);

// What this process was started with and its children need, as NAME=VALUE, and then null.
const char* const* inherited_variables();
const char* agent_folder();

// Both are on the path of every read, so they call the system only for a name that matters.
void note_read(int folder, const char* path);
void note_look(int folder, const char* path);

enum class Use : uint8_t { kOther, kWriting, kAppending };  // the last reports each write

inline constexpr int kMostDescriptors = 16384;
inline std::array<std::atomic<Use>, kMostDescriptors> uses;

inline Use use_of(int descriptor) {
  if (descriptor < 0 || descriptor >= kMostDescriptors) return Use::kOther;
  return uses[descriptor].load(std::memory_order_relaxed);
}

void change_use(int descriptor, Use use);

inline void set_use(int descriptor, Use use) {
  if (use_of(descriptor) != use) change_use(descriptor, use);
}

}  // namespace traindiff::preload
