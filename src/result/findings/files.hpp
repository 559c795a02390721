#pragma once

#include "result/findings/shared.hpp"
#include "tensor/tolerance.hpp"

// What can be found in checkpoints and other saved files.
namespace traindiff::inline result::finding {

// The labels of the two sides.
struct Sides {
  std::string a;
  std::string b;
};

// Headlines.

struct Compared {
  Sides sides;
};
struct CheckpointsAgree {
  Sides sides;
  std::optional<Tolerance> within;
  std::optional<uint64_t> checkpoints;
  uint64_t tensors = 0;
  uint64_t elements = 0;
  bool under_map = false;
};
struct FilesAgree {
  Sides sides;
  uint64_t files = 0;
};
// `first` has the names of the first pair, and `only_in` the side that alone has it.
struct SeriesDiffer {
  uint64_t different = 0;
  uint64_t total = 0;
  Sides first;
  std::string only_in;
};
struct NotAllDecoded {
  Sides sides;
};
struct NothingToCompare {};
struct CannotPairByValue {};

// What stands in the way of a verdict.

struct NoTensor {
  Sides sides;
};
struct NothingSelected {};
struct NoResult {};
struct Undecodable {
  std::string name;
  std::string label;
  std::string reason;
};
struct ToleranceNeedsValues {};
struct DoubtfulValue {
  std::string name;
  std::string file;
};
// `log` is "" for the command's output.
struct LoggedResultDiffers {
  std::string name;
  std::string log;
};
struct OnlyOneWrote {
  std::string file;
};
struct OtherOrder {
  std::string file;
  std::string key;
};
struct PatternUnmatched {
  std::string pattern;
  bool was_stopped = false;
  Names stale;
};
struct Unwatched : NameList {};
struct OldDigestDiffers {
  std::string file;
};
struct AmbiguousPair {
  Sides best;
  Sides rival;
};

// What differs and is excused.

struct Logs : NameList {};
struct Bookkeeping : NameList {};
// `name` is "" for all of the file.
struct ValueInFile {
  std::string name;
  std::string file;
};
struct BookkeepingInFiles {
  std::vector<ValueInFile> values;
};
struct Durations : NameList {};
struct FromLeftovers : NameList {};
struct OneSidedFiles : NameList {};
struct Renamed {
  std::vector<Sides> files;
};

// What a verdict leaves out.

struct Ignored : NameList {};
struct LeftOutByName : NameList {};
struct LeftOutByMap : NameList {};
struct LeftUndecoded {
  std::string name;
  std::string label;
  std::string reason;
};
struct OneSidedAttributes {
  std::string label;
  Names names;
};
struct OneSidedValues {
  std::string label;
  Names names;
};
struct IdleTensors : NameList {};
struct UnpairedCheckpoints {
  Names names;
  std::string label;
  bool are_copies = false;  // of a model that was compared; or else the other side has just one
};
struct OtherFiles : NameList {};
struct StaleFiles : NameList {};
struct NotInVersion1 : NameList {};
struct OldRecordingLacksFiles {};
struct OldHashListLacksFiles {};

// Notes and warnings.

// Each name, with the label of the side that has it.
struct LoneCheckpoints {
  std::vector<Sides> entries;
};
struct OnlyOneHas {
  std::string file;
  bool is_in_a = false;
};
struct FiledAs {
  Sides names;
};
struct TiedTensor {
  std::string name;
  std::string label;
  std::string partner;
};
struct HashListHasNoValues {};
struct WrapperIgnored {
  uint64_t names = 0;
  std::string prefix;
  std::string label;
};
struct NamesExchanged {
  Sides names;
};

using OfFiles =
    Types<Compared, CheckpointsAgree, FilesAgree, SeriesDiffer, NotAllDecoded, NothingToCompare,
          CannotPairByValue, NoTensor, NothingSelected, NoResult, Undecodable, ToleranceNeedsValues,
          DoubtfulValue, LoggedResultDiffers, OnlyOneWrote, OtherOrder, PatternUnmatched, Unwatched,
          OldDigestDiffers, AmbiguousPair, Logs, Bookkeeping, BookkeepingInFiles, Durations,
          FromLeftovers, OneSidedFiles, Ignored, LeftOutByName, LeftOutByMap, LeftUndecoded,
          OneSidedAttributes, OneSidedValues, IdleTensors, UnpairedCheckpoints, OtherFiles,
          StaleFiles, NotInVersion1, OldRecordingLacksFiles, OldHashListLacksFiles, Renamed,
          LoneCheckpoints, OnlyOneHas, FiledAs, TiedTensor, HashListHasNoValues, WrapperIgnored,
          NamesExchanged>;

}  // namespace traindiff::inline result::finding
