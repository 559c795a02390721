#include "commands/compare/inference/search.hpp"

#include <algorithm>

#include "causes/locators/place.hpp"
#include "commands/compare/faults/laboratory.hpp"
#include "commands/compare/faults/settings.hpp"
#include "commands/compare/inference/blame.hpp"

namespace traindiff::commands::parity::inference {
namespace {

constexpr size_t kFurtherPasses =
    3;  // after the first that is off, in which the rest must be close too
constexpr size_t kMostPassesOfA = 32;
constexpr size_t kMostPassesWithOps = 8;
constexpr size_t kMostFaults = 4;
constexpr int kMostProbes = 8;
constexpr const char* kModelsOutput = "(model)";  // the key of its node

void add_step(std::vector<int64_t>& steps, int64_t step, size_t most = SIZE_MAX) {
  if (steps.size() < most && std::count(steps.begin(), steps.end(), step) == 0)
    steps.push_back(step);
}

std::vector<PartRow> rows_of(const Scene& scene, size_t faulty) {
  std::vector<PartRow> rows;
  const std::vector<Node>& nodes = scene.pass().nodes;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Scene::Anchor& anchor = scene.anchor(i);
    if (anchor.state == Scene::State::kUnknown ||
        (nodes[i].role != Node::Role::kOutput && i != faulty))
      continue;
    using State = PartRow::State;
    rows.push_back({anchor.key_in_a, nodes[i].key,
                    i == faulty                             ? State::kFaulty
                    : anchor.state == Scene::State::kAgrees ? State::kAgrees
                                                            : State::kDiffers,
                    anchor.share});
  }
  return rows;
}

}  // namespace

FaultSearch::Probe::Probe(Log run, const PassLog& a, const Pairing& plain,
                          const Allowance& allowance)
    : log(std::move(run)), pairing(a, *log, plain.readings()), judgement(pairing, allowance) {}

// The worst of the first pass that has any.
const Measured& FaultSearch::Probe::symptom() const {
  const Measured* worst = &judgement.all[judgement.outside.front()];
  for (const size_t i : judgement.outside) {
    const Measured& each = judgement.all[i];
    if (pairing.b.all[each.pair.b].pass == pairing.b.all[worst->pair.b].pass &&
        each.share > worst->share)
      worst = &each;
  }
  return *worst;
}

// Later passes take part only while A has all their inputs: once B has chosen another token, a
// transplant would change what it is given.
void FaultSearch::choose_passes(const UnitPair& witness, size_t further) {
  const size_t first = plain_.b.all[witness.b].pass;
  size_t end = first + 1 + further;
  for (size_t i = 0; i < plain_.b.all.size(); ++i) {
    if (!plain_.is_shared[1][i] && plain_.b.all[i].pass > first)
      end = std::min(end, plain_.b.all[i].pass);
  }
  add_step(traced_[0].with_ops, plain_.a.pass_of(witness.a).step);
  add_step(traced_[1].with_ops, plain_.b.pass_of(witness.b).step);
  for (size_t pass = first; pass < end; ++pass) {
    std::vector<int64_t> of_a = traced_[0].with_layers;
    for (const UnitPair& pair : plain_.pairs) {
      if (plain_.b.all[pair.b].pass != pass) continue;
      add_step(of_a, plain_.a.pass_of(pair.a).step);
      if (pass == first)
        add_step(traced_[0].with_ops, plain_.a.pass_of(pair.a).step,
                 further == 0 ? kMostPassesWithOps : 0);
    }
    if (pass >= plain_.b.log->passes().size() || (pass > first && of_a.size() > kMostPassesOfA))
      break;
    traced_[0].with_layers = std::move(of_a);
    add_step(traced_[1].with_layers, plain_.b.log->passes()[pass].step);
  }
}

void FaultSearch::trace() {
  a_ = sides_.run(Side::kA, {"traced", traced_[0]});
  b_ = std::make_unique<Probe>(sides_.run(Side::kB, {"traced", traced_[1]}), *a_, plain_,
                               allowance_);
}

std::unique_ptr<FaultSearch::Probe> FaultSearch::probe(const Grafts& grafts,
                                                       const std::string& purpose, bool with_ops) {
  write_grafts(sides_.grafts() / "grafts.values", b_->pairing, grafts);
  request::Passes traced = traced_[1];
  if (!with_ops) traced.with_ops.clear();
  return std::make_unique<Probe>(
      sides_.run(Side::kB, {.purpose = purpose, .traced = traced, .has_grafts = true}), *a_, plain_,
      allowance_);
}

Grafts FaultSearch::all_grafts(std::optional<size_t> without) const {
  Grafts all;
  for (size_t i = 0; i < faults_.size(); ++i) {
    if (i != without) all.add(faults_[i].grafts);
  }
  return all;
}

std::optional<Side> FaultSearch::find_hiding_side() const {
  const UnitPair witness = b_->symptom().pair;
  const auto returns_own = [](const Pass& pass) -> std::optional<bool> {
    const Node* node = pass.node(kModelsOutput);
    if (node == nullptr || !node->value) return std::nullopt;
    return std::any_of(pass.outputs.begin(), pass.outputs.end(),
                       [&](const Array& it) { return it.digest == node->value->digest; });
  };
  const std::optional<bool> in_a = returns_own(b_->pairing.a.pass_of(witness.a));
  const std::optional<bool> in_b = returns_own(b_->pairing.b.pass_of(witness.b));
  if (!in_a || !in_b || in_a == in_b ||
      !agree_throughout(b_->pairing, kModelsOutput, kModelsOutput, allowance_, noise_))
    return std::nullopt;
  return *in_a ? Side::kB : Side::kA;
}

bool FaultSearch::try_arguments() {
  const UnitPair witness = b_->symptom().pair;
  const Pairing& pairing = b_->pairing;
  for (const std::string& name : differing_arguments(pairing, pairing.b.all[witness.b].pass)) {
    const Grafts grafts{.arguments = {name}};
    if (!probe(grafts, "with A's " + name)->is_close()) continue;
    faults_.push_back({blame_argument(pairing.a.pass_of(witness.a), pairing.b.pass_of(witness.b),
                                      name, pairing, OwnLines(*a_, *b_->log)),
                       grafts});
    return true;
  }
  return false;
}

FaultSearch::Fault FaultSearch::fault_at(const Scene& scene, size_t node) const {
  const std::vector<Node>& nodes = scene.pass().nodes;
  Fault fault{.cause = blame_region(scene, node, allowance_, OwnLines(*a_, *scene.pairing().b.log)),
              .grafts = {{{nodes[node].key, scene.anchor(node).key_in_a}}},
              .key = nodes[node].key};
  for (const size_t i : scene.region_of(node).edge)
    fault.inputs.layers[nodes[i].key] = scene.anchor(i).key_in_a;
  for (size_t i = node + 1; i < nodes.size(); ++i) {
    if (scene.anchor(i).state == Scene::State::kDiffers &&
        nodes[i].value->digest != nodes[node].value->digest)
      fault.spoiled.push_back(nodes[i].key);
  }
  return fault;
}

// Whether two values come from the same code in two layers, or from layers with one wrong setting.
bool FaultSearch::is_same_fault(const Scene& scene, const Fault& known, const Node& node) {
  const Node* first = scene.pass().node(known.key);
  if (first == nullptr || first->role != node.role) return false;
  if (are_siblings(known.key, node.key) && first->stack == node.stack) return true;
  const note::Module* left = scene.pass().layer(first->layer);
  const note::Module* right = scene.pass().layer(node.layer);
  const Differences& settings = known.cause.part->settings;
  return node.role == Node::Role::kOutput && left != nullptr && right != nullptr &&
         left->kind == right->kind && !settings.empty() &&
         std::all_of(settings.begin(), settings.end(), [&](const FaultyPart::Setting& each) {
           return has_value_of_b(right->settings, each);
         });
}

// A later transplant may hide whether the last one is needed, so it is held to what it has mended.
void FaultSearch::note_mended(const Scene& scene) {
  Fault& last = faults_.back();
  const std::vector<Node>& nodes = scene.pass().nodes;
  const Node* grafted = scene.pass().node(last.key);
  for (size_t i = 0; i < nodes.size() && grafted != nullptr && grafted->value; ++i) {
    if (scene.anchor(i).state == Scene::State::kAgrees &&
        nodes[i].value->digest != grafted->value->digest &&
        !last.grafts.layers.contains(nodes[i].key) &&
        std::count(last.spoiled.begin(), last.spoiled.end(), nodes[i].key) > 0) {
      last.mended = {nodes[i].key, scene.anchor(i).key_in_a};
      return;
    }
  }
}

bool FaultSearch::is_mended(const Probe& run) const {
  return run.is_close() && std::all_of(faults_.begin(), faults_.end(), [&](const Fault& it) {
           return !it.mended || agree_throughout(run.pairing, it.mended->second, it.mended->first,
                                                 allowance_, noise_);
         });
}

bool FaultSearch::add_fault(const Probe& latest) {
  if (latest.judgement.outside.empty()) return false;
  const Scene scene(latest.pairing, latest.symptom(), allowance_, noise_);
  std::set<std::string> grafted;
  for (const auto& [key, key_in_a] : all_grafts().layers) grafted.insert(key);
  const std::optional<size_t> wrong = scene.first_wrong(grafted);
  if (!wrong) return false;
  const std::vector<Node>& nodes = scene.pass().nodes;
  const Node& node = nodes[*wrong];
  // To replace the output of a model of which nothing else is known would prove nothing.
  const Scene::Region region = scene.region_of(*wrong);
  if (node.layer.empty() && std::all_of(region.edge.begin(), region.edge.end(),
                                        [&](size_t i) { return nodes[i].layer.empty(); }))
    return false;
  const auto known = std::find_if(faults_.begin(), faults_.end(),
                                  [&](const Fault& it) { return is_same_fault(scene, it, node); });
  if (known != faults_.end()) {
    // It shows in a second layer, and so most likely in all that follow.
    if (known->grafts.layers.size() == 1)
      known->cause.summary += ", as in later layers of its kind";
    for (size_t i = *wrong; i < nodes.size(); ++i) {
      if (scene.anchor(i).state != Scene::State::kUnknown && is_same_fault(scene, *known, nodes[i]))
        known->grafts.layers[nodes[i].key] = scene.anchor(i).key_in_a;
    }
    add_once(known->cause.part->names, fault_at(scene, *wrong).cause.part->names.front());
    return true;
  }
  if (faults_.size() == kMostFaults) return false;
  if (faults_.empty()) {
    parts_ = rows_of(scene, *wrong);
  } else {
    note_mended(scene);
  }
  faults_.push_back(fault_at(scene, *wrong));
  return true;
}

// A layer may differ for a good reason that the next one undoes, as where B has folded the two. The
// later part then takes in the earlier.
void FaultSearch::drop_needless() {
  for (size_t i = 0; i + 1 < faults_.size();) {
    if (faults_[i].mended || !is_mended(*probe(all_grafts(i), "with fewer of A's values"))) {
      ++i;
      continue;
    }
    faults_.erase(faults_.begin() + static_cast<ptrdiff_t>(i));
    Grafts earlier;
    for (size_t j = 0; j < i; ++j) earlier.add(faults_[j].grafts);
    const std::unique_ptr<Probe> before =
        i == 0 ? nullptr : probe(earlier, "with A's values", true);
    const Probe& seen = before ? *before : *b_;
    if (seen.judgement.outside.empty()) continue;
    const Scene scene(seen.pairing, seen.symptom(), allowance_, noise_);
    const Node* node = scene.pass().node(faults_[i].key);
    if (node == nullptr || !node->value) continue;
    const auto number = static_cast<size_t>(node - scene.pass().nodes.data());
    const Fault wider = fault_at(scene, number);
    faults_[i].cause = wider.cause;
    faults_[i].inputs = wider.inputs;
    if (i == 0) parts_ = rows_of(scene, number);
  }
}

// The part is given A's inputs either way, so that one which only magnifies a difference is
// cleared.
void FaultSearch::prove(size_t index) {
  const experiment::Proof proof = prover_.prove(
      [&](bool with_fault) {
        Grafts grafts = with_fault ? all_grafts(index) : all_grafts();
        grafts.add(faults_[index].inputs);
        const std::unique_ptr<Probe> run =
            probe(grafts, with_fault ? "without A's values" : "with A's values");
        if (run->judgement.all.empty()) return experiment::RunOutcome::kUnclear;
        return is_mended(*run) ? experiment::RunOutcome::kUsual : experiment::RunOutcome::kOdd;
      },
      {1, 1});
  Cause& cause = faults_[index].cause;
  cause.proved = proof.holds;
  if (!proof.holds) return;
  const std::string outcome =
      about_proof(faults_.size() == 1 ? "With A's values substituted here"
                                      : "With A's values substituted here too",
                  proof);
  cause.evidence = cause.evidence.empty() ? outcome : outcome + ". " + cause.evidence;
}

void FaultSearch::run(const Measured& symptom) {
  choose_passes(symptom.pair, kFurtherPasses);
  trace();
  if (b_->judgement.outside.empty()) {
    Cause cause = blame_call(plain_.b.pass_of(symptom.pair.b), *plain_.b.log,
                             "the outputs differ only when traindiff does not record the layers; "
                             "recording them turns compilers off, so suspect the compiler",
                             "");
    causes::place_at(cause, Site::of(OwnLines(*a_, *b_->log).first([](const std::string& code) {
                       return code.find("compile") != std::string::npos ||
                              code.find("jit") != std::string::npos;
                     })),
                     b_->log->recording());
    if (b_->is_close()) faults_.push_back({std::move(cause)});
    return;
  }
  hiding_side_ = find_hiding_side();
  if (hiding_side_) return;
  if (try_arguments()) return prove(0);
  if (a_->has_layers() && b_->log->has_layers()) {
    const Log jittered =
        sides_.run(Side::kA, {"recording its layers, to measure its rounding noise",
                              {traced_[0].with_layers},
                              allowance_.jitter_bits()});
    noise_ = measure_layer_noise(Pairing(*a_, *jittered, {plain_.a.reading, plain_.a.reading}));
  }
  std::unique_ptr<Probe> latest;
  for (int probes = 0; probes < kMostProbes && add_fault(latest ? *latest : *b_); ++probes) {
    latest = probe(all_grafts(), "with A's values", true);
    if (!latest->is_close()) continue;
    drop_needless();
    for (size_t i = 0; i < faults_.size(); ++i) prove(i);
    return;
  }
  // The later ones rest on transplants that have mended nothing.
  faults_.resize(std::min<size_t>(faults_.size(), 1));
  if (faults_.empty())
    faults_.push_back({blame_call(
        plain_.b.pass_of(symptom.pair.b), *plain_.b.log,
        "B's model gives different outputs for the same input, and has no layers that match A's",
        "")});
}

// A batch with padding shows the most.
void FaultSearch::run_for_results() {
  const auto padding_at = [&](const UnitPair& pair) {
    const compare::Unit& unit = plain_.b.all[pair.b];
    const compare::Frame& frame = plain_.b.frames[unit.pass];
    return std::pair(unit.is_last && unit.position + 1 < frame.columns, frame.rows > 1);
  };
  choose_passes(*std::max_element(plain_.pairs.begin(), plain_.pairs.end(),
                                  [&](const UnitPair& left, const UnitPair& right) {
                                    return padding_at(left) < padding_at(right);
                                  }),
                0);
  trace();
  faults_.push_back({blame_results(b_->pairing, allowance_, OwnLines(*a_, *b_->log))});
}

void FaultSearch::add_to(Report& report) const {
  for (const Fault& fault : faults_) report.causes.push_back(fault.cause);
  report.parts = parts_;
}

}  // namespace traindiff::commands::parity::inference
