#include "commands/compare/faults/places.hpp"

#include <algorithm>

#include "causes/locators/place.hpp"

namespace traindiff::commands::parity {
namespace {

constexpr int kLongestConstructor = 80;  // lines
constexpr int64_t kNearby = 150;

}  // namespace

bool is_plumbing(const Op& op) {
  static const std::vector<std::string> kNames = split(
      "add iadd radd broadcast_in_dim clone contiguous convert_element_type custom_jvp_call data "
      "flatten getitem move pvary relu reshape split squeeze to unsqueeze view view_as chunk",
      ' ');
  return std::find(kNames.begin(), kNames.end(), op.name) != kNames.end();
}

Ops unlike(const Ops& ops, const Ops& others) {
  std::set<std::string> known;
  for (const Op* other : others) known.insert(other->signature());
  Ops found = ops;
  std::erase_if(found, [&](const Op* op) { return known.contains(op->signature()); });
  return found;
}

std::string Places::in_stack(const Lines& stack) const {
  const auto own = std::find_if(stack.begin(), stack.end(),
                                [&](const std::string& line) { return !is_shared(line); });
  // The outermost only starts the program.
  const bool is_start = stack.size() > 1 && own == stack.end() - 1;
  return stack.empty() ? "" : own == stack.end() || is_start ? stack.front() : *own;
}

std::string Places::of_landmark(Trace::What what) const {
  const std::vector<note::Landmark> all = own_.landmarks(what);
  for (const note::Landmark& each : all) {
    if (!each.stack.empty() && !is_shared(each.stack.front())) return each.stack.front();
  }
  return all.empty() || all.back().stack.empty() ? "" : all.back().stack.front();
}

std::string Places::of_module(const note::Module& module, const Differences& settings) const {
  Lines stack = module.stack;
  std::string assignment;
  while (!stack.empty() && own_.text_of(stack.front()).find("__init__") != std::string::npos) {
    Site site = Site::of(stack.front());
    for (int i = 0; i < kLongestConstructor && assignment.empty(); ++i, ++site.line) {
      const std::string text = own_.text_of(site.text());
      if (text.starts_with("def ")) break;
      for (const FaultyPart::Setting& setting : settings) {
        const size_t at = text.find("self." + setting.name);
        if (at != std::string::npos && text.find('=', at) != std::string::npos)
          assignment = site.text();
      }
    }
    stack.erase(stack.begin());
  }
  if (assignment.empty()) return in_stack(stack);
  // A constructor that both sides share is given the setting by its caller.
  const bool is_passed =
      !stack.empty() &&
      (Site::of(assignment).file != Site::of(stack.back()).file || !is_shared(stack.front()));
  return is_passed ? in_stack(stack) : assignment;
}

const Op* Places::likeliest(const Ops& suspects, const Ops& counterparts) const {
  const Ops novel = unlike(suspects, counterparts);
  const bool ends_outside = !suspects.empty() && !suspects.back()->module;
  const auto weight = [&](const Op* op) {
    const bool is_own = !op->stack.empty() && !is_shared(op->stack.front());
    const bool is_novel = std::find(novel.begin(), novel.end(), op) != novel.end();
    // Where values are known, the first that is wrong says more than any likeness of names.
    // Where they are not, what prepares a model's call, such as its keys, is the least likely.
    return std::tuple(is_own, !is_plumbing(*op), op->module || !op->sums.empty() || ends_outside,
                      is_novel || (is_own && !op->sums.empty()));
  };
  const auto best =
      std::max_element(suspects.begin(), suspects.end(),
                       [&](const Op* x, const Op* y) { return weight(x) < weight(y); });
  return best == suspects.end() ? nullptr : *best;
}

std::string Places::of_op(const Op& op) const {
  const note::Module* module = op.module ? own_.module(*op.module) : nullptr;
  const bool is_of_library = module != nullptr && module->is_library && !module->stack.empty();
  if (is_of_library && (op.depth == 0 || !is_shared(module->stack.front())))
    return of_module(*module);
  // Around a model, every line may differ without a reason.
  Lines stack = op.stack;
  if (op.module)
    stack.resize(std::clamp<size_t>(op.depth, std::min<size_t>(stack.size(), 1), stack.size()));
  const auto own = std::find_if(stack.begin(), stack.end(),
                                [&](const std::string& line) { return !is_shared(line); });
  if (own != stack.end()) return op.module ? *own : in_stack(stack);
  if (module != nullptr && !module->stack.empty() && !is_shared(of_module(*module)))
    return of_module(*module);
  // The code is the same on both sides, so what differs is how this side's script sets it up.
  const note::Module* model = own_.module("");
  const bool is_in_script =
      stack.empty() || Site::of(stack.front()).file == Site::of(op.stack.back()).file;
  if (model != nullptr && op.module && !is_in_script && !model->stack.empty())
    return of_module(*model);
  return stack.empty() ? "" : stack.front();
}

void place(Fault& fault, const Scene& scene, const std::string& in_b, const std::string& in_a) {
  causes::place_at(fault.cause, Site::of(in_b), scene.study.b.recording());
  if (!in_b.empty()) fault.lines.insert(in_b);
  const Cause beside = causes::placed({}, Site::of(in_a), scene.study.a.recording());
  fault.part().file_in_a = beside.file;
  fault.part().line_in_a = beside.line;
  fault.part().source_in_a = beside.source;
}

void move_to_setting(Fault& fault, const Scene& scene) {
  const Cause& cause = fault.cause;
  const Differences& settings = fault.part().settings;
  if (fault.is_one_line || cause.line == 0 || settings.size() != 1 ||
      mentions(cause.source, settings.front()))
    return;
  // If A gives B's value to other tensors, the fault is in the choice of those that get it.
  for (const note::Group& group : scene.study.a.recording().notes<note::Group>()) {
    if (group.step <= fault.part().step && has_value_of_b(group.settings, settings.front())) return;
  }
  std::vector<Site> found;
  for (Site site{cause.file, std::max<int64_t>(cause.line - kNearby, 1)};
       site.line < cause.line + kNearby; ++site.line) {
    if (spells_out(scene.b.text_of(site.text()), settings.front())) found.push_back(site);
  }
  if (found.size() == 1) causes::place_at(fault.cause, found.front(), scene.study.b.recording());
}

}  // namespace traindiff::commands::parity
