#pragma once

#include "preload/journal.hpp"

namespace traindiff::preload {

// A call to the system that is still to be made. It returns a negative number if it fails.
class Call {
 public:
  template <typename Function>
  Call(const Function& function)  // NOLINT(google-explicit-constructor)
      : function_(&function),
        invoke_([](const void* it) -> int { return (*static_cast<const Function*>(it))(); }) {}

  int operator()() const { return invoke_(function_); }

 private:
  const void* function_;
  int (*invoke_)(const void*);
};

// What the flags of open(2) amount to.
constexpr bool reads(int flags) {
  return (flags & O_ACCMODE) != O_WRONLY && (flags & (O_TRUNC | O_PATH)) == 0;
}
constexpr bool may_change(int flags) {
  return (flags & (O_ACCMODE | O_CREAT | O_TRUNC)) != 0 && (flags & (O_PATH | O_DIRECTORY)) == 0;
}

// `cp -p` and `mv` set a file's mode through this extended attribute.
constexpr bool sets_mode(const char* attribute) {
  return attribute != nullptr && std::string_view(attribute) == "system.posix_acl_access";
}

// Makes calls that change files, each after noting it and keeping what it would destroy. Where that
// is not possible, the call is not made: it fails with the same errno, and the launcher is told.
class Ledger {
 public:
  // Files in either folder are traindiff's own, and are not noted.
  constexpr Ledger(const char* folder, const char* workspace)
      : folder_(folder), workspace_(workspace) {}

  struct Opened {
    int result = -1;
    bool is_noted = false;
    bool reports_writes = false;  // the caller is to make each through `append`
  };
  // `sees_writes` promises that `append` can be called for this descriptor.
  Opened open(const Location& where, int flags, bool sees_writes, Call call) const;

  // A folder, a special file, or a symbolic link to `target`.
  int create(const Location& where, uint32_t type, const char* target, Call call) const;
  int link(const Location& from, const Location& to, Call call) const;
  int remove(const Location& where, Call call) const;
  int rename(const Location& from, const Location& to, unsigned flags, Call call) const;
  int change_attributes(const Location& where, Act act, Call call) const;

  // `call` writes up to `bytes`, and returns how many it wrote. `ending` is the last of them.
  int append(int descriptor, int64_t bytes, std::string_view ending, Call call) const;
  void lose_sight_of_writes(int descriptor) const;
  void mapped(int descriptor) const;

  // Notes the file as it now is, if nobody has it open for writing or the launch `has_ended`. Any
  // change after that is another program's.
  void settle(const char* path, bool has_ended) const;

  // Returns the offset of the event, or 0.
  int64_t note(Act act, const Location& where, const char* other = "", int64_t extra = 0) const;

 private:
  enum class Scope : uint8_t { kNoted, kNotNoted, kUnknown };

  Scope locate(const Location& where, PathBuffer& path) const;
  int refuse_or_call(const Location& where, Call call) const;

  const char* folder_;
  const char* workspace_;
};

}  // namespace traindiff::preload
