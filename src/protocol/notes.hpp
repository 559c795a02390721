// Generated from protocol/schema.yaml by `tools/dev format`.
#pragma once

#include "protocol/fields.hpp"

namespace traindiff::inline protocol::note {

// The agent has started in a Python process. `prefix` is its `sys.prefix`.
struct Python {
  static constexpr std::string_view kName = "python";
  std::optional<std::string> prefix;
  static void fields(auto& self, auto&& visit) { visit("prefix", self.prefix); }
};

// A program records through the C API.
struct Native {
  static constexpr std::string_view kName = "native";
  static void fields(auto&, auto&&) {}
};

// A Python process is about to record its first state.
struct Training {
  static constexpr std::string_view kName = "training";
  int64_t python_started_ns = 0;
  static void fields(auto& self, auto&& visit) {
    visit("python_started_ns", self.python_started_ns);
  }
};

// The process's place in a job. `source` is a framework, or the variable that held the rank.
struct Rank {
  static constexpr std::string_view kName = "rank";
  std::string source;
  int64_t rank = 0;
  int64_t world = 0;
  static void fields(auto& self, auto&& visit) {
    visit("source", self.source);
    visit("rank", self.rank);
    visit("world", self.world);
  }
};

// From the next snapshot on, these tensors should be equal on all ranks that give the same `group`,
// for the reason in `basis`. With an empty `group`, they may differ between ranks.
struct Replicas {
  static constexpr std::string_view kName = "replicas";
  std::string group;
  std::string basis;
  int64_t step = 0;
  Lines parameter;
  Lines buffer;
  Lines optimizer;
  static void fields(auto& self, auto&& visit) {
    visit("group", self.group);
    visit("basis", self.basis);
    visit("step", self.step);
    visit("parameter", self.parameter);
    visit("buffer", self.buffer);
    visit("optimizer", self.optimizer);
  }
};

// A step was taken without an exchange of gradients.
struct LocalSteps {
  static constexpr std::string_view kName = "local-steps";
  static void fields(auto&, auto&&) {}
};

// The process has made an optimizer.
struct Optimizer {
  static constexpr std::string_view kName = "optimizer";
  static void fields(auto&, auto&&) {}
};

// Something could not be read, so the runs cannot be called identical.
struct Skipped {
  static constexpr std::string_view kName = "skipped";
  std::string text;
  static void fields(auto& self, auto&& visit) { visit("text", self.text); }
};

// Something that the report should pass on.
struct Warning {
  static constexpr std::string_view kName = "warning";
  std::string text;
  static void fields(auto& self, auto&& visit) { visit("text", self.text); }
};

// The exception that ended the script.
struct Exception {
  static constexpr std::string_view kName = "exception";
  std::string name;
  Site at;
  static void fields(auto& self, auto&& visit) {
    visit("name", self.name);
    visit("", self.at);
  }
};

// The version of Python, of each imported package and of each loaded CUDA library.
struct Packages {
  static constexpr std::string_view kName = "packages";
  Entries entries;
  static void fields(auto& self, auto&& visit) { visit("", self.entries); }
};

// The versions and digests of the code that the run loaded, as the launcher found them.
struct Software {
  static constexpr std::string_view kName = "software";
  Entries entries;
  static void fields(auto& self, auto&& visit) { visit("", self.entries); }
};

// By this step, an installed package had been `loaded`, `named` by an import in the user's code, or
// `called` after its import. Calls are noted only on request.
struct PackageUse {
  static constexpr std::string_view kName = "package-use";
  std::string package;
  enum class Use : uint8_t { kLoaded, kNamed, kCalled };
  friend constexpr auto spellings(Use) { return std::array{"loaded", "named", "called"}; }
  Use use{};
  int64_t step = 0;
  static void fields(auto& self, auto&& visit) {
    visit("package", self.package);
    visit("use", self.use);
    visit("step", self.step);
  }
};

// The values of PyTorch's switches, and its number of threads.
struct Switches {
  static constexpr std::string_view kName = "switches";
  Entries entries;
  static void fields(auto& self, auto&& visit) { visit("", self.entries); }
};

// The script itself turns on PyTorch's deterministic mode.
struct AsksDeterministic {
  static constexpr std::string_view kName = "asks-deterministic";
  static void fields(auto&, auto&&) {}
};

// The training runs on a GPU, whose `name` is cuda or rocm.
struct Device {
  static constexpr std::string_view kName = "device";
  std::string name;
  static void fields(auto& self, auto&& visit) { visit("name", self.name); }
};

// A GPU whose tensors were hashed.
struct Gpu {
  static constexpr std::string_view kName = "gpu";
  std::string model;
  std::string sms;
  std::string capability;
  std::string driver_api;
  static void fields(auto& self, auto&& visit) {
    visit("model", self.model);
    visit("SMs", self.sms);
    visit("capability", self.capability);
    visit("driver API", self.driver_api);
  }
};

// Allocations on the GPU have failed.
struct GpuMemory {
  static constexpr std::string_view kName = "gpu-memory";
  int64_t failed_allocations = 0;
  static void fields(auto& self, auto&& visit) {
    visit("failed_allocations", self.failed_allocations);
  }
};

// The kinds of autograd node in a backward pass on a GPU.
struct GpuOps {
  static constexpr std::string_view kName = "gpu-ops";
  Words nodes;
  Site at;
  static void fields(auto& self, auto&& visit) {
    visit("nodes", self.nodes);
    visit("", self.at);
  }
};

// The kinds of autograd node in a backward pass on a CPU with several threads.
struct CpuOps {
  static constexpr std::string_view kName = "cpu-ops";
  Words nodes;
  static void fields(auto& self, auto&& visit) { visit("nodes", self.nodes); }
};

// The process has used a cache of compiled or tuned kernels.
struct KernelCache {
  static constexpr std::string_view kName = "kernel-cache";
  static void fields(auto&, auto&&) {}
};

// The process was given empty caches of kernels.
struct ColdStart {
  static constexpr std::string_view kName = "cold-start";
  static void fields(auto&, auto&&) {}
};

// A library has chosen by timing how to run a kernel on one kind of input, its `problem`.
struct Tuned {
  static constexpr std::string_view kName = "tuned";
  enum class Tuner : uint8_t { kTriton, kInductor, kTunableop, kXla };
  friend constexpr auto spellings(Tuner) {
    return std::array{"triton", "inductor", "tunableop", "xla"};
  }
  Tuner tuner{};
  std::string kernel;
  std::string problem;
  std::string choice;
  static void fields(auto& self, auto&& visit) {
    visit("tuner", self.tuner);
    visit("kernel", self.kernel);
    visit("problem", self.problem);
    visit("choice", self.choice);
  }
};

// A generator was seeded, at this time and in this process. `is_entropy` says that the seed came
// from the operating system.
struct Seed {
  static constexpr std::string_view kName = "seed";
  std::string generator;
  std::string value;
  int64_t time_ns = 0;
  int64_t pid = 0;
  std::optional<bool> is_entropy;
  Site at;
  static void fields(auto& self, auto&& visit) {
    visit("generator", self.generator);
    visit("value", self.value);
    visit("time_ns", self.time_ns);
    visit("pid", self.pid);
    visit("is_entropy", self.is_entropy);
    visit("", self.at);
  }
};

// The script drew from a global generator before seeding it, by `step` or else before this line.
// `pinned` says that the launcher had seeded it. `passes` counts the forward passes before any
// training. `in_worker` marks a task in a process that inherits no seed.
struct Unseeded {
  static constexpr std::string_view kName = "unseeded";
  std::string generator;
  std::optional<int64_t> step;
  bool pinned = false;
  std::optional<int64_t> passes;
  std::optional<bool> in_worker;
  Site at;
  static void fields(auto& self, auto&& visit) {
    visit("generator", self.generator);
    visit("step", self.step);
    visit("pinned", self.pinned);
    visit("passes", self.passes);
    visit("in_worker", self.in_worker);
    visit("", self.at);
  }
};

// A seed was taken from the operating system, perhaps inside a `library`. `argument` names the seed
// argument that the user's `call` left out.
struct Entropy {
  static constexpr std::string_view kName = "entropy";
  std::string source;
  std::optional<std::string> library;
  std::optional<std::string> call;
  std::optional<std::string> argument;
  Site at;
  static void fields(auto& self, auto&& visit) {
    visit("source", self.source);
    visit("library", self.library);
    visit("call", self.call);
    visit("argument", self.argument);
    visit("", self.at);
  }
};

// From this step on, the line got random values from `source`. They are stored for replay under
// `key`. `names_seed` says that the line mentions a seed or a generator. The other fields are as in
// `entropy`.
struct Chance {
  static constexpr std::string_view kName = "chance";
  int64_t key = 0;
  enum class Source : uint8_t { kGenerator, kEntropy, kClock, kPid, kHashes, kListing, kResults };
  friend constexpr auto spellings(Source) {
    return std::array{"generator", "entropy", "clock", "pid", "hashes", "listing", "results"};
  }
  Source source{};
  std::string detail;
  int64_t step = 0;
  bool names_seed = false;
  std::optional<std::string> library;
  std::optional<std::string> call;
  std::optional<std::string> argument;
  Site at;
  static void fields(auto& self, auto&& visit) {
    visit("key", self.key);
    visit("source", self.source);
    visit("detail", self.detail);
    visit("step", self.step);
    visit("names_seed", self.names_seed);
    visit("library", self.library);
    visit("call", self.call);
    visit("argument", self.argument);
    visit("", self.at);
  }
};

// A random value was not recorded, or could not be replayed.
struct Unreplayed {
  static constexpr std::string_view kName = "unreplayed";
  std::string what;
  Site at;
  static void fields(auto& self, auto&& visit) {
    visit("what", self.what);
    visit("", self.at);
  }
};

// The user's outermost loop around the first step.
struct Loop {
  static constexpr std::string_view kName = "loop";
  Site at;
  static void fields(auto& self, auto&& visit) { visit("", self.at); }
};

// A resumed process enters its loop with a value of `name` that differs from the one at the time of
// the save. The loop assigns it at this line.
struct Carriable {
  static constexpr std::string_view kName = "carriable";
  int64_t key = 0;
  std::string name;
  enum class Kind : uint8_t {
    kGradients,
    kBatch,
    kScaler,
    kGenerator,
    kWorker,
    kModel,
    kOptimizer,
    kSchedule,
    kState,
    kValue
  };
  friend constexpr auto spellings(Kind) {
    return std::array{"gradients", "batch",     "scaler",   "generator", "worker",
                      "model",     "optimizer", "schedule", "state",     "value"};
  }
  Kind kind{};
  Site at;
  static void fields(auto& self, auto&& visit) {
    visit("key", self.key);
    visit("name", self.name);
    visit("kind", self.kind);
    visit("", self.at);
  }
};

// The state of a global generator was restored.
struct Restores {
  static constexpr std::string_view kName = "restores";
  std::string generator;
  Site at;
  static void fields(auto& self, auto&& visit) {
    visit("generator", self.generator);
    visit("", self.at);
  }
};

// The line that made these parameters.
struct Made {
  static constexpr std::string_view kName = "made";
  Lines names;
  Site at;
  static void fields(auto& self, auto&& visit) {
    visit("names", self.names);
    visit("", self.at);
  }
};

// A checksum of the order in which an optimizer holds its parameters.
struct Order {
  static constexpr std::string_view kName = "order";
  int64_t digest = 0;
  Site at;
  static void fields(auto& self, auto&& visit) {
    visit("digest", self.digest);
    visit("", self.at);
  }
};

// The line that takes batches from a `DataLoader`.
struct Loader {
  static constexpr std::string_view kName = "loader";
  Site at;
  static void fields(auto& self, auto&& visit) { visit("", self.at); }
};

// The line relies on an order that Python does not promise. `objects` means a set of objects.
struct Unordered {
  static constexpr std::string_view kName = "unordered";
  enum class What : uint8_t { kSet, kObjects, kHash, kId, kListing };
  friend constexpr auto spellings(What) {
    return std::array{"set", "objects", "hash", "id", "listing"};
  }
  What what{};
  Site at;
  static void fields(auto& self, auto&& visit) {
    visit("what", self.what);
    visit("", self.at);
  }
};

// The line starts concurrent work, or asks for its results in any order.
struct Concurrency {
  static constexpr std::string_view kName = "concurrency";
  enum class What : uint8_t {
    kThread,
    kThreadPool,
    kProcess,
    kLibraryThreads,
    kTasks,
    kUnorderedResults
  };
  friend constexpr auto spellings(What) {
    return std::array{"a thread",
                      "a pool of threads",
                      "a process",
                      "a library's threads",
                      "tasks that wait for threads",
                      "unordered results"};
  }
  What what{};
  Site at;
  static void fields(auto& self, auto&& visit) {
    visit("what", self.what);
    visit("", self.at);
  }
};

// A thread or a process was started.
struct Worker {
  static constexpr std::string_view kName = "worker";
  int64_t number = 0;
  static void fields(auto& self, auto&& visit) { visit("number", self.number); }
};

// A file was read. `changed` is when it last changed, in nanoseconds.
struct Read {
  static constexpr std::string_view kName = "read";
  std::string path;
  int64_t changed = 0;
  int64_t size = 0;
  Site at;
  static void fields(auto& self, auto&& visit) {
    visit("path", self.path);
    visit("changed", self.changed);
    visit("size", self.size);
    visit("", self.at);
  }
};

// A file or a folder is about to be written. `changed` is -1 for a new one. A write `in_background`
// is another thread's, and has the line that handed it over.
struct Write {
  static constexpr std::string_view kName = "write";
  std::string path;
  int64_t changed = 0;
  std::optional<bool> in_background;
  Site at;
  static void fields(auto& self, auto&& visit) {
    visit("path", self.path);
    visit("changed", self.changed);
    visit("in_background", self.in_background);
    visit("", self.at);
  }
};

// The script asked whether a file exists.
struct Asked {
  static constexpr std::string_view kName = "asked";
  std::string path;
  Site at;
  static void fields(auto& self, auto&& visit) {
    visit("path", self.path);
    visit("", self.at);
  }
};

// The `logging` module writes this file.
struct LogFile {
  static constexpr std::string_view kName = "log-file";
  std::string path;
  static void fields(auto& self, auto&& visit) { visit("path", self.path); }
};

// The first eight digits of a UUID that Python made up.
struct Uuid {
  static constexpr std::string_view kName = "uuid";
  std::string start;
  static void fields(auto& self, auto&& visit) { visit("start", self.start); }
};

// The script set a variable, after these libraries had `started`.
struct Setenv {
  static constexpr std::string_view kName = "setenv";
  std::string name;
  bool changed = false;
  Words started;
  int64_t time_ns = 0;
  int64_t pid = 0;
  Site at;
  static void fields(auto& self, auto&& visit) {
    visit("name", self.name);
    visit("changed", self.changed);
    visit("started", self.started);
    visit("time_ns", self.time_ns);
    visit("pid", self.pid);
    visit("", self.at);
  }
};

// Python code looked up a variable.
struct Getenv {
  static constexpr std::string_view kName = "getenv";
  std::string name;
  static void fields(auto& self, auto&& visit) { visit("name", self.name); }
};

// A line that uses a value which an experiment follows, and the step at which it first did.
struct Source {
  static constexpr std::string_view kName = "source";
  std::string detail;
  int64_t step = 0;
  std::optional<std::string> library;
  std::optional<std::string> call;
  std::optional<std::string> argument;
  Site at;
  static void fields(auto& self, auto&& visit) {
    visit("detail", self.detail);
    visit("step", self.step);
    visit("library", self.library);
    visit("call", self.call);
    visit("argument", self.argument);
    visit("", self.at);
  }
};

// An op gave another output for the same inputs.
struct VaryingOp {
  static constexpr std::string_view kName = "varying-op";
  std::string op;
  std::optional<std::string> module;
  bool backward = false;
  std::optional<bool> trains;
  int64_t step = 0;
  Site at;
  static void fields(auto& self, auto&& visit) {
    visit("op", self.op);
    visit("module", self.module);
    visit("backward", self.backward);
    visit("trains", self.trains);
    visit("step", self.step);
    visit("", self.at);
  }
};

// A line that has rows in `statements`.
struct Statement {
  static constexpr std::string_view kName = "statement";
  Site at;
  static void fields(auto& self, auto&& visit) { visit("", self.at); }
};

// For each execution of a statement: its end time, site and occurrence, whether it updates or saves
// the state, checksums of what it reads and of what it leaves, and its start time.
struct Statements {
  static constexpr std::string_view kName = "statements";
  Lines rows;
  static void fields(auto& self, auto&& visit) { visit("rows", self.rows); }
};

// The first use of a parameter. PyTorch gives its `position` among the op's arguments; JAX gives
// the roles of its `axes`.
struct Use {
  static constexpr std::string_view kName = "use";
  std::string name;
  std::string op;
  std::optional<int64_t> position;
  std::optional<bool> transposed;
  std::optional<std::string> axes;
  std::optional<int64_t> loop;
  static void fields(auto& self, auto&& visit) {
    visit("name", self.name);
    visit("op", self.op);
    visit("position", self.position);
    visit("transposed", self.transposed);
    visit("axes", self.axes);
    visit("loop", self.loop);
  }
};

// An op of the first forward pass draws random numbers, after this layer.
struct RandomOp {
  static constexpr std::string_view kName = "random-op";
  std::string op;
  std::string after;
  static void fields(auto& self, auto&& visit) {
    visit("op", self.op);
    visit("after", self.after);
  }
};

// A loss was computed outside training.
struct Evaluation {
  static constexpr std::string_view kName = "evaluation";
  int64_t step = 0;
  std::string loss;
  int64_t index = 0;
  static void fields(auto& self, auto&& visit) {
    visit("step", self.step);
    visit("loss", self.loss);
    visit("index", self.index);
  }
};

// The parameters have a leading axis over this many devices.
struct Replicated {
  static constexpr std::string_view kName = "replicated";
  int64_t devices = 0;
  static void fields(auto& self, auto&& visit) { visit("devices", self.devices); }
};

// A gradient is taken inside a JAX loop.
struct JaxLoop {
  static constexpr std::string_view kName = "jax-loop";
  static void fields(auto&, auto&&) {}
};

// The values of this frozen parameter are not stored.
struct Withheld {
  static constexpr std::string_view kName = "withheld";
  std::string name;
  static void fields(auto& self, auto&& visit) { visit("name", self.name); }
};

// The rank's tensor of this name and `kind` is a box within a `whole`, or a `flat` run of its
// elements. The `partial` values of ranks add up.
struct Shard {
  static constexpr std::string_view kName = "shard";
  std::string name;
  int64_t kind = 0;
  int64_t rank = 0;
  Words whole;
  Words origin;
  bool flat = false;
  bool partial = false;
  static void fields(auto& self, auto&& visit) {
    visit("name", self.name);
    visit("kind", self.kind);
    visit("rank", self.rank);
    visit("whole", self.whole);
    visit("origin", self.origin);
    visit("flat", self.flat);
    visit("partial", self.partial);
  }
};

// A second module holds this parameter, where it would be called `alias`.
struct Tied {
  static constexpr std::string_view kName = "tied";
  std::string name;
  std::string alias;
  static void fields(auto& self, auto&& visit) {
    visit("name", self.name);
    visit("alias", self.alias);
  }
};

// The script computes in a narrower type than that of its weights.
struct Autocast {
  static constexpr std::string_view kName = "autocast";
  std::string dtype;
  static void fields(auto& self, auto&& visit) { visit("dtype", self.dtype); }
};

// The activation `name` is the input or output of one call of a layer. `member` is a rank or a
// device. The launcher can substitute another value under `key`.
struct LayerValue {
  static constexpr std::string_view kName = "layer-value";
  int64_t step = 0;
  int64_t rank = 0;
  int64_t member = 0;
  int64_t micro_batch = 0;
  std::string layer;
  std::string name;
  std::string key;
  static void fields(auto& self, auto&& visit) {
    visit("step", self.step);
    visit("rank", self.rank);
    visit("member", self.member);
    visit("micro_batch", self.micro_batch);
    visit("layer", self.layer);
    visit("name", self.name);
    visit("key", self.key);
  }
};

// A module's class, its attributes that are plain values, and the user's lines that made it. A
// `stack` has the innermost line first. `weights` are the count, sum and sum of squares of its own
// parameters.
struct Module {
  static constexpr std::string_view kName = "module";
  int64_t step = 0;
  std::string name;
  std::string kind;
  bool is_library = false;
  Lines settings;
  Lines stack;
  Words weights;
  static void fields(auto& self, auto&& visit) {
    visit("step", self.step);
    visit("name", self.name);
    visit("kind", self.kind);
    visit("is_library", self.is_library);
    visit("settings", self.settings);
    visit("stack", self.stack);
    visit("weights", self.weights);
  }
};

// All the runs, in one step, of one op at one place in the code; or a layer's value or a loss that
// they lead to. `depth` counts the lines of `stack` that lie within the model. `moments` are the
// count, sum, absolute sum and sum of squares of its results.
struct Op {
  static constexpr std::string_view kName = "op";
  int64_t step = 0;
  int64_t rank = 0;
  int64_t id = 0;
  enum class Role : uint8_t { kForward, kValue, kLoss, kGradients };
  friend constexpr auto spellings(Role) {
    return std::array{"forward", "value", "loss", "gradients"};
  }
  Role role{};
  std::string name;
  std::optional<std::string> module;
  Words inputs;
  Lines arguments;
  Lines stack;
  int64_t depth = 0;
  std::string library;
  Lines checkpoint;
  std::string dtype;
  Words moments;
  static void fields(auto& self, auto&& visit) {
    visit("step", self.step);
    visit("rank", self.rank);
    visit("id", self.id);
    visit("role", self.role);
    visit("name", self.name);
    visit("module", self.module);
    visit("inputs", self.inputs);
    visit("arguments", self.arguments);
    visit("stack", self.stack);
    visit("depth", self.depth);
    visit("library", self.library);
    visit("checkpoint", self.checkpoint);
    visit("dtype", self.dtype);
    visit("moments", self.moments);
  }
};

// An optimizer's settings for these parameters, from this step on.
struct Group {
  static constexpr std::string_view kName = "group";
  int64_t step = 0;
  std::string optimizer;
  Lines names;
  Lines settings;
  Lines stack;
  static void fields(auto& self, auto&& visit) {
    visit("step", self.step);
    visit("optimizer", self.optimizer);
    visit("names", self.names);
    visit("settings", self.settings);
    visit("stack", self.stack);
  }
};

// A line that does a standard part of a step, such as clipping the gradients.
struct Landmark {
  static constexpr std::string_view kName = "landmark";
  enum class What : uint8_t {
    kBackward,
    kClear,
    kClip,
    kCollective,
    kCompile,
    kLog,
    kMode,
    kSchedule,
    kScheduleStep,
    kUpdate
  };
  friend constexpr auto spellings(What) {
    return std::array{"backward", "clear", "clip",     "collective",    "compile",
                      "log",      "mode",  "schedule", "schedule-step", "update"};
  }
  What what{};
  Lines settings;
  Lines stack;
  static void fields(auto& self, auto&& visit) {
    visit("what", self.what);
    visit("settings", self.settings);
    visit("stack", self.stack);
  }
};

// In this step, checkpointed code gave other values or drew other numbers when run again.
struct Recomputed {
  static constexpr std::string_view kName = "recomputed";
  int64_t step = 0;
  static void fields(auto& self, auto&& visit) { visit("step", self.step); }
};

// The activation `name` holds random numbers of this `family`. A `unit` is one place in the code,
// and which of its draws in a micro-batch this is.
struct Draw {
  static constexpr std::string_view kName = "draw";
  int64_t step = 0;
  int64_t rank = 0;
  int64_t member = 0;
  int64_t micro_batch = 0;
  std::string unit;
  std::string family;
  std::string module;
  std::string name;
  bool is_given = false;
  static void fields(auto& self, auto&& visit) {
    visit("step", self.step);
    visit("rank", self.rank);
    visit("member", self.member);
    visit("micro_batch", self.micro_batch);
    visit("unit", self.unit);
    visit("family", self.family);
    visit("module", self.module);
    visit("name", self.name);
    visit("is_given", self.is_given);
  }
};

// The script gave a seed to a generator. `key` identifies the seed and its line.
struct Seeded {
  static constexpr std::string_view kName = "seeded";
  std::string generator;
  int64_t value = 0;
  int64_t key = 0;
  int64_t rank = 0;
  static void fields(auto& self, auto&& visit) {
    visit("generator", self.generator);
    visit("value", self.value);
    visit("key", self.key);
    visit("rank", self.rank);
  }
};

// The indices that a loader's own sampler chose for a batch.
struct Examples {
  static constexpr std::string_view kName = "examples";
  int64_t rank = 0;
  int64_t loader = 0;
  int64_t epoch = 0;
  int64_t batch = 0;
  Words indices;
  static void fields(auto& self, auto&& visit) {
    visit("rank", self.rank);
    visit("loader", self.loader);
    visit("epoch", self.epoch);
    visit("batch", self.batch);
    visit("indices", self.indices);
  }
};

// The activation `name` is this `field` of a batch that was trained on.
struct Fetched {
  static constexpr std::string_view kName = "fetched";
  int64_t step = 0;
  int64_t rank = 0;
  int64_t loader = 0;
  int64_t epoch = 0;
  int64_t batch = 0;
  std::string field;
  std::string name;
  static void fields(auto& self, auto&& visit) {
    visit("step", self.step);
    visit("rank", self.rank);
    visit("loader", self.loader);
    visit("epoch", self.epoch);
    visit("batch", self.batch);
    visit("field", self.field);
    visit("name", self.name);
  }
};

// A data set or a collating function draws random numbers.
struct RandomFetch {
  static constexpr std::string_view kName = "random-fetch";
  static void fields(auto&, auto&&) {}
};

// Code that `torch.compile` made with this backend has run.
struct Compiled {
  static constexpr std::string_view kName = "compiled";
  std::string backend;
  static void fields(auto& self, auto&& visit) { visit("backend", self.backend); }
};

// An op of a graph that was handed to the compiler.
struct GraphOp {
  static constexpr std::string_view kName = "graph-op";
  int64_t number = 0;
  std::string name;
  Lines stack;
  static void fields(auto& self, auto&& visit) {
    visit("number", self.number);
    visit("name", self.name);
    visit("stack", self.stack);
  }
};

// A pass, decomposition or lowering that the compiler can do without.
struct CompilerPass {
  static constexpr std::string_view kName = "compiler-pass";
  int64_t number = 0;
  std::string system;
  std::string name;
  static void fields(auto& self, auto&& visit) {
    visit("number", self.number);
    visit("system", self.system);
    visit("name", self.name);
  }
};

// A script that runs the graph around the suspected op, both compiled and uncompiled.
struct GraphScript {
  static constexpr std::string_view kName = "graph-script";
  std::string text;
  static void fields(auto& self, auto&& visit) { visit("text", self.text); }
};

// The process has called a model outside any training.
struct CallsModel {
  static constexpr std::string_view kName = "calls-model";
  static void fields(auto&, auto&&) {}
};

// A checksum of what a model gave in a thread or a worker, whose calls have no fixed order.
struct Outputs {
  static constexpr std::string_view kName = "outputs";
  std::string model;
  std::string digest;
  static void fields(auto& self, auto&& visit) {
    visit("model", self.model);
    visit("digest", self.digest);
  }
};

// The next snapshot is of this call of a model. Unless `continues` is 0, the call is given the
// cache that that step left. `precision` is the narrowest type that the model computes in.
struct ForwardPass {
  static constexpr std::string_view kName = "forward-pass";
  int64_t step = 0;
  std::string model;
  int64_t continues = 0;
  std::string precision;
  bool may_be_time_major = false;
  bool has_layers = false;
  Lines stack;
  static void fields(auto& self, auto&& visit) {
    visit("step", self.step);
    visit("model", self.model);
    visit("continues", self.continues);
    visit("precision", self.precision);
    visit("may_be_time_major", self.may_be_time_major);
    visit("has_layers", self.has_layers);
    visit("stack", self.stack);
  }
};

// In the next snapshot, the activation `key` is a layer's input or output, or the result of an op
// in the layer or `after` the model. `inputs` are the numbers of the nodes that it is made from.
struct Node {
  static constexpr std::string_view kName = "node";
  int64_t step = 0;
  int64_t id = 0;
  enum class Role : uint8_t { kInput, kOutput, kOp, kAfter };
  friend constexpr auto spellings(Role) { return std::array{"input", "output", "op", "after"}; }
  Role role{};
  std::string key;
  std::string layer;
  std::string op;
  Words inputs;
  Lines stack;
  bool is_view = false;
  bool is_random = false;
  static void fields(auto& self, auto&& visit) {
    visit("step", self.step);
    visit("id", self.id);
    visit("role", self.role);
    visit("key", self.key);
    visit("layer", self.layer);
    visit("op", self.op);
    visit("inputs", self.inputs);
    visit("stack", self.stack);
    visit("is_view", self.is_view);
    visit("is_random", self.is_random);
  }
};

// The next snapshot repeats the script's `call` with only these `rows` along `axis`. -1 stands for
// a row from elsewhere.
struct VariedRows {
  static constexpr std::string_view kName = "varied-rows";
  int64_t step = 0;
  int64_t call = 0;
  int64_t axis = 0;
  enum class Variant : uint8_t { kOwn, kAgain, kAlone, kReordered, kBeside };
  friend constexpr auto spellings(Variant) {
    return std::array{"own", "again", "alone", "reordered", "beside"};
  }
  Variant variant{};
  Words rows;
  static void fields(auto& self, auto&& visit) {
    visit("step", self.step);
    visit("call", self.call);
    visit("axis", self.axis);
    visit("variant", self.variant);
    visit("rows", self.rows);
  }
};

}  // namespace traindiff::inline protocol::note
