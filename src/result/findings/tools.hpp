#pragma once

#include "result/findings/shared.hpp"

// What can be found by `suite` and `doctor`.
namespace traindiff::inline result::finding {

struct SuiteTally {
  uint64_t passed = 0;
  uint64_t entries = 0;
  Names failed;
};
struct EntriesWithoutVerdict : NameList {};
struct EntriesInterrupted : NameList {};
struct DoctorTally {
  uint64_t findings = 0;
  int64_t repeated = 0;
  int64_t varied = 0;
  int64_t skipped = 0;
  int64_t failed = 0;
  bool has_gpu = false;
};
struct Advised {
  std::string kind;
  std::string problem;
  std::string advice;
};
struct ProbedGpu {
  std::string name;
};
struct SensitiveProbes {
  Names names;
  std::string varied;
};
struct SkippedProbes {
  Names names;
  std::string reason;
};
struct ProbeFailed {
  std::string name;
  std::string reason;
};
struct ProbeVaries {
  std::string name;
  uint64_t results = 0;
  int64_t runs = 0;
};
struct ProbeDidNotVary {
  std::string name;
};

using OfTools =
    Types<SuiteTally, EntriesWithoutVerdict, EntriesInterrupted, DoctorTally, Advised, ProbedGpu,
          SensitiveProbes, SkippedProbes, ProbeFailed, ProbeVaries, ProbeDidNotVary>;

}  // namespace traindiff::inline result::finding
