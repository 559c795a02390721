// Generated from protocol/schema.yaml by `tools/dev format`.
#pragma once

#include "protocol/fields.hpp"

namespace traindiff::inline protocol::request {

// Fill new arrays with this byte.
struct Fill {
  static constexpr std::string_view kName = "fill";
  int64_t byte = 0;
  static void fields(auto& self, auto&& visit) { visit("byte", self.byte); }
};

// Note the lines that ask whether a file exists.
struct Asking {
  static constexpr std::string_view kName = "asking";
  static void fields(auto&, auto&&) {}
};

// Seed this global generator alone.
struct Seed {
  static constexpr std::string_view kName = "seed";
  std::string generator;
  static void fields(auto& self, auto&& visit) { visit("generator", self.generator); }
};

// Note the lines that draw from this generator. Unless `only_notes`, give each a stream of its own.
struct Draws {
  static constexpr std::string_view kName = "draws";
  std::string generator;
  bool only_notes = false;
  static void fields(auto& self, auto&& visit) {
    visit("generator", self.generator);
    visit("only_notes", self.only_notes);
  }
};

// Run threads in turns, and take the results of pools and tasks in order.
struct Ordered {
  static constexpr std::string_view kName = "ordered";
  static void fields(auto&, auto&&) {}
};

// Run the Python threads of libraries in turns too.
struct LibraryTurns {
  static constexpr std::string_view kName = "library-turns";
  static void fields(auto&, auto&&) {}
};

// Run the processes that the script starts in turns.
struct ProcessTurns {
  static constexpr std::string_view kName = "process-turns";
  static void fields(auto&, auto&&) {}
};

// Hold up threads, tasks and processes by chance.
struct Jostle {
  static constexpr std::string_view kName = "jostle";
  static void fields(auto&, auto&&) {}
};

// Make the seeds that are taken from the system repeat.
struct Entropy {
  static constexpr std::string_view kName = "entropy";
  static void fields(auto&, auto&&) {}
};

// Pass 0 for this argument where the user's code calls `call`, a module:name, without it.
struct Argument {
  static constexpr std::string_view kName = "argument";
  std::string call;
  std::string name;
  static void fields(auto& self, auto&& visit) {
    visit("call", self.call);
    visit("name", self.name);
  }
};

// Replace the seeds that are given at these lines.
struct FixedSeeds {
  static constexpr std::string_view kName = "fixed-seeds";
  std::vector<int64_t> sites;
  static void fields(auto& self, auto&& visit) { visit("sites", self.sites); }
};

// Start the clock at this second, and move it only when it is read, by `tick` seconds if given.
struct Clock {
  static constexpr std::string_view kName = "clock";
  int64_t start = 0;
  std::optional<int64_t> tick;
  static void fields(auto& self, auto&& visit) {
    visit("start", self.start);
    visit("tick", self.tick);
  }
};

// Give the script process and thread ids that repeat.
struct Pid {
  static constexpr std::string_view kName = "pid";
  static void fields(auto&, auto&&) {}
};

// Move objects to other addresses in every run.
struct Shake {
  static constexpr std::string_view kName = "shake";
  static void fields(auto&, auto&&) {}
};

// List folders in sorted order.
struct Listing {
  static constexpr std::string_view kName = "listing";
  bool reversed = false;
  static void fields(auto& self, auto&& visit) { visit("reversed", self.reversed); }
};

// Note the variables that are looked up.
struct VariableReads {
  static constexpr std::string_view kName = "variable-reads";
  static void fields(auto&, auto&&) {}
};

// Note the packages whose code runs after their import.
struct PackageCalls {
  static constexpr std::string_view kName = "package-calls";
  static void fields(auto&, auto&&) {}
};

// Start with empty caches of compiled and tuned kernels.
struct Cold {
  static constexpr std::string_view kName = "cold";
  static void fields(auto&, auto&&) {}
};

// Have Triton's autotuner take the first configuration that runs.
struct FirstConfiguration {
  static constexpr std::string_view kName = "first-configuration";
  static void fields(auto&, auto&&) {}
};

// Note what XLA's autotuning chooses.
struct XlaTunings {
  static constexpr std::string_view kName = "xla-tunings";
  static void fields(auto&, auto&&) {}
};

// Record batches and uses, and the layers and ops of these steps. Take the values that the launcher
// gives.
struct Inspect {
  static constexpr std::string_view kName = "inspect";
  int64_t first = 0;
  int64_t last = 0;
  static void fields(auto& self, auto&& visit) {
    visit("first", self.first);
    visit("last", self.last);
  }
};

// Record seeds, orders and draws. Replace the seeds whose keys are in `own` by those in `wanted`.
struct Align {
  static constexpr std::string_view kName = "align";
  std::vector<int64_t> own;
  std::vector<int64_t> wanted;
  static void fields(auto& self, auto&& visit) {
    visit("own", self.own);
    visit("wanted", self.wanted);
  }
};

// Compile with this backend, the script's own for "own", or not at all for "none". Leave the ops
// from the first number up to the second to eager PyTorch, and skip these passes.
struct Compiler {
  static constexpr std::string_view kName = "compiler";
  std::string backend;
  std::vector<int64_t> eager_ops;
  std::vector<int64_t> passes_off;
  static void fields(auto& self, auto&& visit) {
    visit("backend", self.backend);
    visit("eager_ops", self.eager_ops);
    visit("passes_off", self.passes_off);
  }
};

// Compute the forward and backward passes in float64.
struct Float64 {
  static constexpr std::string_view kName = "float64";
  static void fields(auto&, auto&&) {}
};

// Record the inputs of forward passes. If any steps are named, record the layers of the first list,
// the ops of the second, and no other's outputs. Take the values that the launcher gives.
struct Passes {
  static constexpr std::string_view kName = "passes";
  std::vector<int64_t> with_layers;
  std::vector<int64_t> with_ops;
  static void fields(auto& self, auto&& visit) {
    visit("with_layers", self.with_layers);
    visit("with_ops", self.with_ops);
  }
};

// Move the output of each layer by chance, by up to 2 to the power of -`bits` of itself.
struct Jitter {
  static constexpr std::string_view kName = "jitter";
  int64_t bits = 0;
  static void fields(auto& self, auto&& visit) { visit("bits", self.bits); }
};

// Run this call again with its rows varied in this way, and end. For call 0, vary the first calls
// in every way.
struct Rows {
  static constexpr std::string_view kName = "rows";
  int64_t call = 0;
  int64_t axis = 0;
  enum class Variant : uint8_t { kAgain, kAlone, kReordered, kBeside };
  friend constexpr auto spellings(Variant) {
    return std::array{"again", "alone", "reordered", "beside"};
  }
  Variant variant{};
  int64_t row = 0;
  bool with_ops = false;
  static void fields(auto& self, auto&& visit) {
    visit("call", self.call);
    visit("axis", self.axis);
    visit("variant", self.variant);
    visit("row", self.row);
    visit("with_ops", self.with_ops);
  }
};

// Keep the script from undoing this setting.
struct Hold {
  static constexpr std::string_view kName = "hold";
  enum class Setting : uint8_t { kAutotuning, kDeterministic, kThreads };
  friend constexpr auto spellings(Setting) {
    return std::array{"autotuning", "deterministic", "threads"};
  }
  Setting setting{};
  static void fields(auto& self, auto&& visit) { visit("setting", self.setting); }
};

// Run each op of this step several times.
struct Ops {
  static constexpr std::string_view kName = "ops";
  int64_t step = 0;
  static void fields(auto& self, auto&& visit) { visit("step", self.step); }
};

// Make the hashes of objects follow their order of use.
struct Identity {
  static constexpr std::string_view kName = "identity";
  int64_t salt = 0;
  bool replaces_id = false;
  static void fields(auto& self, auto&& visit) {
    visit("salt", self.salt);
    visit("replaces_id", self.replaces_id);
  }
};

// Watch the script's own generators, and who restores the global ones.
struct Resume {
  static constexpr std::string_view kName = "resume";
  static void fields(auto&, auto&&) {}
};

// Carry the state with these keys, or `everything`, from a process that saves to one that resumes,
// as that enters the `loop` at this line.
struct Carry {
  static constexpr std::string_view kName = "carry";
  int64_t loop = 0;
  bool everything = false;
  std::vector<int64_t> keys;
  static void fields(auto& self, auto&& visit) {
    visit("loop", self.loop);
    visit("everything", self.everything);
    visit("keys", self.keys);
  }
};

// Give back the values of the launcher's tape. If it `is_whole`, lines that are not on it read a
// clock that goes on from those that are.
struct Replay {
  static constexpr std::string_view kName = "replay";
  bool is_whole = false;
  static void fields(auto& self, auto&& visit) { visit("is_whole", self.is_whole); }
};

// Have the preloaded library answer native code that asks for this, with values that follow from
// `salt`. For `cores`, it answers that there is one.
struct Native {
  static constexpr std::string_view kName = "native";
  enum class Source : uint8_t { kEntropy, kClock, kPid, kCores };
  friend constexpr auto spellings(Source) { return std::array{"entropy", "clock", "pid", "cores"}; }
  Source source{};
  int64_t salt = 0;
  static void fields(auto& self, auto&& visit) {
    visit("source", self.source);
    visit("salt", self.salt);
  }
};

// Tell the preloaded library which line of the user's is running.
struct NativeLines {
  static constexpr std::string_view kName = "native-lines";
  static void fields(auto&, auto&&) {}
};

// Note the lines that use what this `request` has replaced, and let `vary` change this `aspect` of
// it.
struct Follow {
  static constexpr std::string_view kName = "follow";
  std::string request;
  std::string aspect;
  static void fields(auto& self, auto&& visit) {
    visit("request", self.request);
    visit("aspect", self.aspect);
  }
};

// Give other values at these lines.
struct Vary {
  static constexpr std::string_view kName = "vary";
  bool everywhere = false;
  std::vector<int64_t> sites;
  static void fields(auto& self, auto&& visit) {
    visit("everywhere", self.everywhere);
    visit("sites", self.sites);
  }
};

// Note what each statement reads and leaves, around this step. Runs `across_releases` of a library
// count only the numbers in its objects, whose other attributes come and go.
struct Statements {
  static constexpr std::string_view kName = "statements";
  int64_t step = 0;
  bool across_releases = false;
  static void fields(auto& self, auto&& visit) {
    visit("step", self.step);
    visit("across_releases", self.across_releases);
  }
};

}  // namespace traindiff::inline protocol::request
