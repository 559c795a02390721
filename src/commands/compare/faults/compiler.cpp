#include "commands/compare/faults/compiler.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "causes/locators/place.hpp"
#include "commands/compare/faults/trace.hpp"
#include "commands/compare/signatures.hpp"
#include "launch/settings/secrets.hpp"
#include "launch/settings/setup.hpp"

namespace traindiff::commands::parity {
namespace {

// Each backend runs one more stage than the one before.
struct CompilerStage {
  const char* backend;
  const char* title;
};
constexpr std::array<CompilerStage, 4> kStages = {
    {{"eager", "Dynamo's graph capture"},
     {"aot_eager", "AOTAutograd"},
     {"aot_eager_decomp_partition", "the decompositions and the partitioner"},
     {"inductor", "Inductor"}}};

constexpr int kMostTrialsOfPasses = 16;

class CompilerSearch {
 public:
  CompilerSearch(Laboratory& laboratory, std::optional<Cause>& cause)
      : laboratory_(laboratory),
        b_(laboratory.study().b),
        cause_(cause),
        scope_{laboratory.study().judgement.first_outside->frame} {}

  void run() {
    if (!mends({"none"})) return;
    describe_compiler();
    find_stage();
    if (stage_ != kStages.data() && ops_) {
      if (stage_ == nullptr || stage_ >= &kStages[2]) find_pass();
      find_op();
    }
    const experiment::Proof proof =
        laboratory_.prove({.purpose = "unchanged"}, variation(mending_), *close_, scope_);
    if (!proof.holds) return;
    cause_->proved = true;
    cause_->line_confirmed = !mending_.eager_ops.empty() &&
                             mending_.eager_ops[1] - mending_.eager_ops[0] == 1 && has_line_of_op_;
    evidence_.push_back(about_proof(change_, proof));
    cause_->evidence = joined(evidence_, ". ");
  }

 private:
  static Variation variation(const request::Compiler& request) {
    std::string purpose =
        request.backend == "none" ? "not compiled" : "compiled with the backend " + request.backend;
    if (!request.eager_ops.empty())
      purpose +=
          fmt::format(", except ops {} to {}", request.eager_ops[0] + 1, request.eager_ops[1]);
    if (!request.passes_off.empty())
      purpose += ", without " + counted(request.passes_off.size(), "pass", "passes");
    return {.purpose = purpose, .requests = RequestList().add(request)};
  }

  // Nothing if B then fails. One that mends is the one to prove, until a narrower one does.
  std::optional<bool> tried(const request::Compiler& request) {
    std::unique_ptr<Trial> trial = laboratory_.run(variation(request), scope_);
    if (!trial) return std::nullopt;
    latest_ = trial->run->recording();
    if (!trial->study.is_close()) return false;
    close_ = std::move(trial);
    mending_ = request;
    return true;
  }
  bool mends(const request::Compiler& request) { return tried(request).value_or(false); }

  void describe_compiler() {
    cause_ = implementation_cause(
        "torch.compile changes the results", "Without torch.compile, B is close to A",
        "exclude that code with torch.compiler.disable, and report it to PyTorch");
    cause_->part = FaultyPart{.stage = FaultyPart::Stage::kCompiler, .step = scope_.last_step};
    change_ = "With torch.compile off";
    for (const note::Landmark& each : Trace(b_, 1).landmarks(Trace::What::kCompile)) {
      if (!each.stack.empty())
        causes::place_at(*cause_, Site::of(each.stack.front()), b_.recording());
    }
  }

  void find_stage() {
    const std::string own = b_.recording().first<note::Compiled>()->backend;
    const bool is_known =
        std::any_of(kStages.begin(), kStages.end(),
                    [&](const CompilerStage& each) { return each.backend == own; });
    for (const CompilerStage& stage : kStages) {
      const bool is_last = stage.backend == own || (!is_known && &stage != kStages.data());
      backend_ = is_last ? "own" : stage.backend;
      const std::optional<bool> is_close = tried({backend_});
      if (is_close == true && !is_last) change_ = fmt::format("With the backend {}", stage.backend);
      if (is_close != false && !is_last) continue;
      if (is_close == false) ops_ = latest_;
      // Our own backend may have changed what the compiler makes of it.
      if (is_close == true && mends({"none"})) change_ = "With torch.compile off";
      stage_ = is_last && !is_known ? nullptr : &stage;
      break;
    }
    const std::string title = stage_ == nullptr ? "the backend " + own : stage_->title;
    cause_->summary = "torch.compile changes the results, in " + title;
    cause_->part->names = {title};
    if (stage_ == kStages.data())
      cause_->fix =
          "look in the compiled code for Python state that changes between calls, which the "
          "compiler treats as constant";
  }

  using Passes = std::span<const note::CompilerPass>;

  // The compiler may fail without one that it needs, so a set that fails is split too.
  const note::CompilerPass* pass_at_fault(Passes passes, int& launches_left) {
    if (passes.empty() || launches_left-- <= 0) return nullptr;
    request::Compiler request{backend_};
    for (const note::CompilerPass& pass : passes) request.passes_off.push_back(pass.number);
    const std::optional<bool> is_close = tried(request);
    if (is_close == true) change_ = "With some of its passes off";
    if (is_close == false || passes.size() == 1) return is_close == true ? passes.data() : nullptr;
    const note::CompilerPass* found = pass_at_fault(passes.first(passes.size() / 2), launches_left);
    return found != nullptr ? found
                            : pass_at_fault(passes.subspan(passes.size() / 2), launches_left);
  }

  void find_pass() {
    std::vector<note::CompilerPass> passes = ops_->notes<note::CompilerPass>();
    // Inductor cannot do without its decompositions, and they have been tried already.
    std::erase_if(passes, [&](const note::CompilerPass& each) {
      return each.system == "decomposition" && stage_ != &kStages[2];
    });
    // Without any lowering nearly nothing is left of the compiler, so the passes are tried first.
    const size_t lowerings = std::stable_partition(passes.begin(), passes.end(),
                                                   [](const note::CompilerPass& each) {
                                                     return each.system != "lowerings";
                                                   }) -
                             passes.begin();
    int launches_left = kMostTrialsOfPasses;
    const note::CompilerPass* found = pass_at_fault(Passes(passes).first(lowerings), launches_left);
    if (found == nullptr) found = pass_at_fault(Passes(passes).subspan(lowerings), launches_left);
    if (found == nullptr) return;
    const std::string pass = fmt::format("{} ({})", found->name, found->system);
    change_ = "With " + pass + " off";
    cause_->summary += ", at " + pass;
    cause_->part->names.push_back(found->name);
    evidence_.push_back(change_ + ", B is close to A");
  }

  // The shortest run of first ops that must be left to eager PyTorch ends with the one at fault.
  void find_op() {
    const std::vector<note::GraphOp> ops = ops_->notes<note::GraphOp>();
    int64_t enough = std::ssize(ops);
    for (int64_t too_few = 0; enough - too_few > 1;) {
      const int64_t middle = (too_few + enough) / 2;
      (mends({backend_, {0, middle}}) ? enough : too_few) = middle;
    }
    if (ops.empty()) return;
    const note::GraphOp& op = ops[enough - 1];
    const fs::path wish = laboratory_.launcher().grafts() / "wants-script";
    write_file_atomically(wish, "");
    const bool is_alone = mends({backend_, {enough - 1, enough}});
    fs::remove(wish);
    if (!is_alone && mending_.eager_ops.empty()) return;
    change_ = fmt::format("With {}{} run in eager mode", is_alone ? "" : "the ops up to ", op.name);
    cause_->op = op.name;
    cause_->summary += ", at the op " + op.name;
    has_line_of_op_ = !op.stack.empty();
    if (has_line_of_op_) causes::place_at(*cause_, Site::of(op.stack.front()), b_.recording());
    if (op.name.find('.') != std::string::npos && !op.name.starts_with("aten."))
      cause_->fix =
          "check what this custom op declares: mutates_args, and the shapes and strides of its "
          "fake implementation; torch.library.opcheck tests them";
    keep_script();
  }

  void keep_script() {
    const std::optional<note::GraphScript> script = latest_->first<note::GraphScript>();
    const fs::path inputs = latest_->folder() / "graph-inputs.pt";
    if (!script || !fs::exists(inputs)) return;
    const fs::path path = laboratory_.launcher().folder() / "compiler_fault.py";
    fs::rename(inputs, fs::path(path).replace_extension(".pt"));
    write_file_atomically(path, launch::without_secrets(script->text, launch::current_environment(),
                                                        TextKind::kCode));
    cause_->part->script = path.string();
  }

  Laboratory& laboratory_;
  const FullRun& b_;
  std::optional<Cause>& cause_;
  Scope scope_;
  const CompilerStage* stage_ = nullptr;  // null for a backend of the script's own
  std::string backend_;
  std::optional<Recording> latest_;
  std::optional<Recording> ops_;  // a run that shows the fault, and lists the ops and passes
  std::unique_ptr<Trial> close_;
  request::Compiler mending_;
  std::string change_;  // that is, in words
  std::vector<std::string> evidence_;
  bool has_line_of_op_ = false;
};

}  // namespace

RequestList uncompiled() { return RequestList().add(request::Compiler{"none"}); }

void blame_compiler(Laboratory& laboratory, std::optional<Cause>& cause) {
  CompilerSearch(laboratory, cause).run();
}

}  // namespace traindiff::commands::parity
