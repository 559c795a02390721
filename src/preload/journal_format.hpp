#pragma once

#include <array>
#include <climits>
#include <cstdint>
#include <string_view>

// The file in which all the processes of one launch note what they do to files. It holds a header,
// a filter of names, a table of the files that the launch has touched, and then the events.
namespace traindiff::preload {

inline constexpr const char* kLedgerVariable = "TRAINDIFF_LEDGER";  // the journal's folder
inline constexpr const char* kAgentVariable = "TRAINDIFF_AGENT";    // the folder for PYTHONPATH
inline constexpr const char* kJournalName = "journal";

using PathBuffer = std::array<char, PATH_MAX>;

// What tells one version of a file from the next.
struct Stamp {
  int64_t size = 0;
  int64_t modified_ns = 0;

  bool operator==(const Stamp&) const = default;
};

// An event that changes something is written first, and taken back if the call fails. So after a
// kill, an event may describe a call that never happened.
enum class Act : uint8_t {
  kCreated,   // a file, a folder or, with its target in `other`, a symbolic link
  kLinked,    // a second name for the file at `other`
  kChanged,   // opened to be written; its old self is kept
  kAppended,  // with `extra` set, by a descriptor that was open already
  kRemoved,   // with `Event::kept`, its old self is kept; a symbolic link's is in `other`
  kRenamed,   // from `other`
  kExchanged,
  kModeChanged,   // or the owner
  kTimesChanged,  // `extra` is the new modification time, or 0
  kReopened,      // a file that needs no further keeping
  kWrote,         // `extra` appended bytes, which end at `stamp.size`
  kClosed,        // nobody is writing any more; `extra` is a hash of the file's last bytes
  kLeft,  // the launcher lets this file stay; with `extra` set, for rows that are not its own
  kRead,
  kLookedAt,
  kOtherProgram,     // the thread in `extra` is about to start one that this library cannot enter
  kTemporary,        // that thread has made a file that it may rename without libc
  kUnwatchedPython,  // one without the agent imported the package in `other`
  kCopied,  // `file` has come back in place of the one whose first event is at the offset `extra`
};

// Followed by the two paths. The status fields describe the file as it was before the call.
struct Event {
  Act act = Act::kRead;
  bool kept = false;       // the old self lies beside the journal, named after the event's offset
  bool truncates = false;  // for kChanged
  // For kAppended: the writes will not be seen one by one. For kWrote: its result was not seen,
  // and `accessed_ns` is a hash of its last kEndingOfWrite bytes, by which the launcher looks for
  // it.
  bool blind = false;
  uint16_t path_size = 0;
  uint16_t other_size = 0;
  uint32_t mode = 0;
  uint32_t owner = 0;
  uint32_t group = 0;
  uint64_t file = 0;  // see FileStatus::identity
  Stamp stamp;
  int64_t accessed_ns = 0;
  int64_t folder_modified_ns = 0;
  int64_t extra = 0;
};

inline constexpr int64_t kEndingOfWrite = 256;

struct Header {
  static constexpr uint64_t kMagic = 0x3172'6567'6465'6C74;

  uint64_t magic = kMagic;
  int64_t end = 0;          // of the last whole event
  int64_t undone_from = 0;  // 0, or the offset of the earliest event that has been undone
  int64_t restoring = 0;    // the event whose file is being rewritten by an undo
  int64_t answered = 0;     // the last request for a tracer that the launcher has dealt with
  int32_t keeps = 0;        // whether old selves are kept
  int32_t failure = 0;      // the errno of the first event that could not be noted or kept
  PathBuffer failed_path{};
  PathBuffer workspace{};  // traindiff's own files
};

// What the launch has done to one file so far.
struct Slot {
  enum class State : uint8_t { kUntouched, kMade, kSaved, kAppendedTo };

  uint64_t file = 0;
  Stamp stamp;  // when it was last closed
  State state = State::kUntouched;
  bool is_open = false;
  bool is_mapped = false;
};

inline constexpr int64_t kFilterOffset = 64 << 10;  // a multiple of every page size
inline constexpr int64_t kFilterBytes = 128 << 10;
inline constexpr int64_t kTableOffset = kFilterOffset + kFilterBytes;
inline constexpr int64_t kSlots = 1 << 18;
inline constexpr int64_t kEventsOffset = kTableOffset + kSlots * int64_t{sizeof(Slot)};

// FNV-1a.
constexpr uint64_t hash_of(std::string_view bytes) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001B3;
  return hash ^ hash >> 32U;
}

// The filter has a bit for the last name of each path that earlier launches left. Only a read of
// such a name costs more than a hash.
constexpr uint64_t filter_bit(std::string_view name) { return hash_of(name) % (kFilterBytes * 8); }

}  // namespace traindiff::preload
