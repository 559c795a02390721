#include "causes/causes.hpp"

#include <algorithm>
#include <array>
#include <fstream>

#include "base/text.hpp"
#include "launch/settings/secrets.hpp"
#include "launch/settings/setup.hpp"

namespace traindiff {
namespace {

struct Wording {
  std::string_view id;
  std::string_view summary;
  std::string_view fix;
};

constexpr auto kWordings = std::to_array<Wording>({
    {"unseeded-rng", " is used before it is seeded", ""},
    {"os-entropy", "a generator is seeded from the system", ""},
    {"clock", "the clock reaches the training", "seed = 0  # a constant, in place of the time"},
    {"pid", "the process id reaches the training",
     "seed = 0  # a constant, or the rank or worker id, in place of the pid"},
    {"hash-seed", "the hashes of strings change with each process, and so does the order of sets",
     "sorted(the_set)  # or start the command with PYTHONHASHSEED=0"},
    {"address-order", "an order follows memory addresses, as in a set of objects",
     "list(dict.fromkeys(items))  # keeps the order, in place of set(items)"},
    {"directory-order", "files are used in the order in which the file system lists them",
     "sorted(os.listdir(folder))  # likewise glob, iterdir, scandir and walk"},
    {"uninitialised-memory", "memory is read before it is written",
     "torch.zeros(...)  # or np.zeros, or nn.init: in place of empty(...) and Tensor(...)"},
    {"parallel-kernel", "a multi-threaded kernel adds in a varying order",
     "torch.use_deterministic_algorithms(True)"},
    {"race", "threads or workers run in a varying order",
     "take results in the order of submission, and give each thread its own generator"},
    {"leftover-file", "a file that one run leaves changes the next",
     "remove the file between runs, or make the same random draws with and without it"},
    {"algorithm-choice", "cuDNN chooses its algorithms by timing them",
     "torch.backends.cudnn.benchmark = False"},
    {"environment", "the runs had different settings", ""},
    {"software", "the runs loaded different software", "install the same versions for both"},
    {"hardware", "the runs had different hardware", "compare runs from one kind of machine"},
    {"lost-state", "the resumed run has lost state", "save it in the checkpoint, and restore it"},
    {"replica-drift", "the ranks' replicas of a tensor have drifted apart",
     "dist.all_reduce(value)  # first, so that every rank makes the same edit; or broadcast after"},
    {"implementation", "the runs had different commands", ""},
});

std::string seeding_fix(std::string_view generator) {
  const char* call = generator == "torch"        ? "torch.manual_seed(0)"
                     : generator == "tensorflow" ? "tf.random.set_seed(0)"
                     : generator == "numpy"      ? "np.random.seed(0)"
                                                 : "random.seed(0)";
  return std::string(call) + "  # before the first draw";
}

std::string entropy_fix(std::string_view source) {
  if (source == "numpy") return "np.random.default_rng(0)  # a seed, in place of None";
  if (source.starts_with("torch")) return "torch.manual_seed(0)  # in place of seed()";
  if (source.starts_with("random")) return "random.Random(0)  # a seed, in place of None";
  return "seed = 0  # a constant, in place of bytes from the system";
}

}  // namespace

std::string generator_phrase(std::string_view generator) {
  const char* owner = generator == "torch"        ? "PyTorch"
                      : generator == "tensorflow" ? "TensorFlow"
                      : generator == "numpy"      ? "NumPy"
                                                  : "Python";
  return std::string(owner) + "'s global generator";
}

Cause make_cause(std::string_view id, std::string evidence, std::string_view generator) {
  const auto* wording = std::find_if(kWordings.begin(), kWordings.end(),
                                     [&](const Wording& each) { return each.id == id; });
  Cause cause{.id = std::string(id), .evidence = std::move(evidence)};
  if (wording == kWordings.end()) throw std::logic_error("no wording for the cause " + cause.id);
  cause.summary = wording->summary;
  cause.fix = wording->fix;
  if (id == "unseeded-rng") {
    cause.summary.insert(0, generator_phrase(generator));
    cause.fix = seeding_fix(generator);
  } else if (id == "os-entropy") {
    cause.fix = entropy_fix(generator);
  }
  return cause;
}

std::string source_line(const Recording& recording, const std::string& file, int line) {
  const fs::path path = fs::path(recording.manifest().directory) / file;
  if (std::error_code ignored; path.extension() != ".py" || !fs::is_regular_file(path, ignored)) {
    return "";
  }
  std::ifstream source(path);
  std::string text;
  for (int number = 1; number <= line; ++number) {
    if (!std::getline(source, text)) return "";
  }
  return without_secrets(std::string(trimmed(text)), current_environment(), TextKind::kCode);
}

void confirm_at(Cause& cause, const Note& note, const Recording& recording) {
  place_at(cause, note, recording);
  cause.line_confirmed = !note["file"].empty();
}

void place_at(Cause& cause, const Note& note, const Recording& recording) {
  if (note["file"].empty()) return;
  cause.line_confirmed = false;
  cause.file = note["file"];
  cause.line = static_cast<int>(note.integer("line").value_or(0));
  cause.source = source_line(recording, cause.file, cause.line);
}

}  // namespace traindiff
