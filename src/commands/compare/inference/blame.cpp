#include "commands/compare/inference/blame.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <regex>

#include "causes/definition.hpp"
#include "causes/locators/place.hpp"
#include "commands/compare/faults/settings.hpp"
#include "commands/compare/inference/suspect_ops.hpp"

namespace traindiff::commands::parity::inference {
namespace {

constexpr size_t kMostWitnesses = 8;

std::string innermost(const Lines& stack) { return stack.empty() ? "" : stack.front(); }

std::string first_of(std::initializer_list<std::string> lines) {
  const auto* found = std::find_if(lines.begin(), lines.end(),
                                   [](const std::string& line) { return !line.empty(); });
  return found == lines.end() ? "" : *found;
}

Cause new_fault(const Pass& pass, std::string summary, std::string fix) {
  Cause cause = causes::worded(causes::new_cause(CauseId::kImplementation), std::move(summary),
                               std::move(fix));
  cause.part = FaultyPart{.step = pass.step};
  return cause;
}

void place(Cause& cause, const Pairing& pairing, const std::string& in_b, const std::string& in_a) {
  causes::place_at(cause, Site::of(in_b), pairing.b.log->recording());
  const Cause beside = causes::placed({}, Site::of(in_a), pairing.a.log->recording());
  std::tie(cause.part->file_in_a, cause.part->line_in_a, cause.part->source_in_a) =
      std::tie(beside.file, beside.line, beside.source);
}

std::string phrase_for(const Node& node) {
  if (node.layer.empty())
    return node.role == Node::Role::kInput ? "the model's input" : "the model's output";
  return (node.role == Node::Role::kInput ? "the input of " : "the output of ") + node.layer;
}

// The last part of a dotted name that is no number.
std::string word_for(const std::string& layer) {
  const std::vector<std::string> parts = split(layer, '.');
  const auto word = std::find_if(parts.rbegin(), parts.rend(), [](const std::string& part) {
    return part.find_first_not_of("0123456789") != std::string::npos;
  });
  return word == parts.rend() ? "" : *word;
}

class RegionBlame {
 public:
  RegionBlame(const Scene& scene, size_t node, const Allowance& allowance, const OwnLines& own)
      : scene_(scene),
        pass_(scene.pass()),
        end_(pass_.nodes[node]),
        anchor_(scene.anchor(node)),
        region_(scene.region_of(node)),
        own_(own),
        epsilon_(allowance.epsilon()) {
    const double tolerance =
        std::min(8 * allowance.limit_for(allowance.usual_noise()), anchor_.share / 8);
    suspects_ = suspect_ops(scene.pairing(), {&scene.witness(), 1}, region_.nodes, tolerance);
    if (!suspects_.empty()) add_once(layers_, suspects_.front()->layer);
    add_once(layers_, end_.layer);
    for (const size_t i : region_.nodes) add_once(layers_, pass_.nodes[i].layer);
  }

  Cause cause() {
    Cause cause = new_fault(pass_, summary(), "");
    FaultyPart& part = *cause.part;
    const bool ends_layer = end_.role == Node::Role::kOutput;
    if (ends_layer) add_once(part.names, end_.layer);
    if (!suspects_.empty()) add_once(part.names, suspects_.front()->layer);
    std::erase(part.names, "");
    if (part.names.empty()) part.names = {end_.layer.empty() ? pass_.model : end_.layer};
    const Node* in_a = scene_.pass_of_a().node(anchor_.key_in_a);
    const std::string of_op = line_of_op(cause);
    const std::string of_layer = line_of_layer(cause);
    const std::string nearest =
        innermost(suspects_.empty() ? end_.stack : suspects_.front()->stack);
    // A setting or a weight that differs says more than the op that uses it.
    const bool is_about_layer =
        !own_.among({&of_layer, 1}).empty() && (suspects_.empty() || !suspects_.front()->is_random);
    place(cause, scene_.pairing(),
          first_of({is_about_layer ? of_layer : of_op, of_layer, line_in_region(),
                    own_.is_in_own_file(nearest) && is_in_model(nearest) ? nearest : "",
                    own_.among(pass_.stack), nearest}),
          in_a == nullptr ? "" : innermost(in_a->stack));
    if (cause.evidence.empty() && is_padded())
      cause.evidence = "It looks as if the padding values leak into it";
    return cause;
  }

 private:
  std::string summary() const {
    const std::vector<Node>& nodes = pass_.nodes;
    const auto is_within = [&](size_t i) {
      return nodes[i].layer == end_.layer || nodes[i].layer.starts_with(end_.layer + ".");
    };
    // With no input that is seen to agree, as for an embedding, it may have been given another.
    const bool is_one_layer = end_.role == Node::Role::kOutput && !end_.layer.empty() &&
                              !region_.edge.empty() &&
                              std::all_of(region_.nodes.begin(), region_.nodes.end(), is_within);
    const note::Module* module = pass_.layer(end_.layer);
    if (is_one_layer && module != nullptr)
      return fmt::format("module {} ({}) gives different results from the same inputs", end_.layer,
                         module->kind);
    const std::string start =
        region_.edge.empty() ? "the call" : phrase_for(nodes[region_.edge.back()]);
    return fmt::format("the code from {} to {} gives different results{}", start, phrase_for(end_),
                       region_.edge.empty() ? "" : " from the same values");
  }

  bool is_padded() const {
    const compare::Units& units = scene_.pairing().b;
    const size_t own = scene_.witness().b;
    const auto in_row =
        std::count_if(units.all.begin(), units.all.end(), [&](const compare::Unit& it) {
          return it.pass == units.all[own].pass && it.row == units.all[own].row;
        });
    return in_row < units.frames[units.all[own].pass].columns &&
           compare::mask_input(pass_) == nullptr;
  }

  bool is_in_model(const std::string& line) const {
    return std::count(pass_.stack.begin(), pass_.stack.end(), line) == 0;
  }

  // The innermost of the node's lines within the model that is B's own.
  std::string own_line_of(const Node& node) const {
    return own_.among(
        {node.stack.data(), node.stack.size() - std::min(node.stack.size(), pass_.stack.size())});
  }

  // B's own code may only choose or move values for the op that goes wrong. Where ops are not seen,
  // it is what follows the last layer that agrees.
  std::string line_in_region() const {
    std::vector<std::string> lines;
    for (const size_t i : region_.nodes) {
      if (!suspects_.empty() && &pass_.nodes[i] == suspects_.front()) break;
      if (std::string line = own_line_of(pass_.nodes[i]);
          !line.empty() && !pass_.nodes[i].is_of_layer())
        lines.push_back(std::move(line));
    }
    if (!lines.empty()) return suspects_.empty() ? lines.front() : lines.back();
    const Site last =
        Site::of(region_.edge.empty() ? "" : own_line_of(pass_.nodes[region_.edge.back()]));
    const Site end = Site::of(own_line_of(end_));
    const bool has_lines_between = last && last.file == end.file && last.line + 1 < end.line;
    return has_lines_between ? own_.after(last.text()) : first_of({end.text(), last.text()});
  }

  bool has_op(const std::function<bool(const Node&)>& suits) const {
    return std::any_of(region_.nodes.begin(), region_.nodes.end(),
                       [&](size_t i) { return suits(pass_.nodes[i]); });
  }

  std::string line_of_op(Cause& cause) const {
    if (suspects_.empty()) return "";
    const Node* chosen = suspects_.front();
    std::string line;
    for (const Node* op : suspects_) {
      line = own_line_of(*op);
      if (line.empty()) continue;
      chosen = op;
      break;
    }
    cause.op = chosen->op;
    const Node& first = *suspects_.front();
    if (first.is_random) {
      cause.evidence = fmt::format("It looks as if {} draws random numbers",
                                   first.layer.empty() ? "the model" : first.layer);
      const note::Module* module = pass_.layer(first.layer);
      if (module != nullptr &&
          std::count(module->settings.begin(), module->settings.end(), "training=True") > 0)
        cause.fix = "model.eval()  # after the last layer has been added";
    } else if (!first.layer.empty() && first.layer != end_.layer) {
      cause.evidence = "It looks as if it begins in " + first.layer;
    }
    return line;
  }

  const note::Module* twin_of(const std::string& layer) const {
    for (const size_t i : region_.nodes) {
      const Node* in_a = pass_.nodes[i].layer == layer
                             ? scene_.pass_of_a().node(scene_.anchor(i).key_in_a)
                             : nullptr;
      if (in_a != nullptr && in_a->role == pass_.nodes[i].role && in_a->role == Node::Role::kOutput)
        return scene_.pass_of_a().layer(in_a->layer);
    }
    return scene_.pass_of_a().layer(layer);
  }

  Differences settings_that_differ(const note::Module& in_a, const note::Module& in_b) const {
    Differences settings = in_a.kind == in_b.kind
                               ? differing_settings(in_a.settings, in_b.settings)
                               : differing_across_frameworks(in_a.settings, in_b.settings);
    const bool has_modes = has_op([](const Node& it) {
      return it.is_random || it.op.find("batch_norm") != std::string::npos;
    });
    std::erase_if(settings, [&](const FaultyPart::Setting& each) {
      return each.name == "name" || (each.name == "training" && !has_modes);
    });
    return settings;
  }

  std::string line_of_weights(const std::string& layer) const {
    static const std::regex kEdit(R"(\.(weight|bias|kernel)\b[\w.\[\]:, ]*([-+*/]?=[^=]|_\())");
    const std::string word = word_for(layer);
    const std::string of_layer = own_.first([&](const std::string& code) {
      return code.find(word) != std::string::npos && std::regex_search(code, kEdit);
    });
    const std::string edit =
        own_.first([](const std::string& code) { return std::regex_search(code, kEdit); });
    return first_of({of_layer, edit, own_.with_word(word)});
  }

  std::string line_of_layer(Cause& cause) const {
    for (const std::string& name : layers_) {
      const note::Module* in_b = pass_.layer(name);
      const note::Module* in_a = twin_of(name);
      if (in_a == nullptr || in_b == nullptr ||
          (name == end_.layer && end_.role == Node::Role::kInput))
        continue;
      const Differences settings = settings_that_differ(*in_a, *in_b);
      // A has none of its own where it keeps an adapter that B has merged.
      const bool has_other_weights = !compare::have_same_weights(*in_a, *in_b, epsilon_)
                                          .value_or(in_b->weights.empty() || !in_b->is_library);
      const bool is_replaced = in_a->kind != in_b->kind && in_b->is_library;
      if (settings.empty() && !has_other_weights && !is_replaced) continue;
      cause.part->settings = settings;
      if (has_other_weights) cause.evidence = "It looks as if " + name + " has different weights";
      const std::string of_setting = own_.first([&](const std::string& code) {
        return std::any_of(settings.begin(), settings.end(), [&](const FaultyPart::Setting& each) {
          return mentions(code, each) ||
                 (each.name == "training" && code.find(".train(") != std::string::npos);
        });
      });
      return first_of({of_setting, has_other_weights ? line_of_weights(name) : "",
                       own_.among(in_b->stack), own_.with_word(word_for(name)),
                       innermost(in_b->stack)});
    }
    return "";
  }

  const Scene& scene_;
  const Pass& pass_;
  const Node& end_;
  const Scene::Anchor& anchor_;
  Scene::Region region_;
  const OwnLines& own_;
  double epsilon_;
  std::vector<const Node*> suspects_;
  std::vector<std::string> layers_;  // that the region runs through, the likeliest first
};

}  // namespace

Cause blame_region(const Scene& scene, size_t node, const Allowance& allowance,
                   const OwnLines& own) {
  return RegionBlame(scene, node, allowance, own).cause();
}

Cause blame_argument(const Pass& in_a, const Pass& in_b, const std::string& name,
                     const Pairing& pairing, const OwnLines& own) {
  const Array* mask = compare::mask_input(in_b);
  const bool is_mask = mask != nullptr && mask->name == name;
  Cause cause =
      new_fault(in_b,
                fmt::format(fmt::runtime(is_mask ? "B's {} does not mask its padding"
                                                 : "B gives its model different values for {}"),
                            name),
                "");
  cause.part->names = {name};
  place(cause, pairing, first_of({own.with_word(name), innermost(in_b.stack)}),
        innermost(in_a.stack));
  return cause;
}

Cause blame_call(const Pass& in_b, const PassLog& b, std::string summary, std::string fix) {
  return causes::placed(new_fault(in_b, std::move(summary), std::move(fix)),
                        Site::of(innermost(in_b.stack)), b.recording());
}

Cause blame_results(const Pairing& pairing, const Allowance& allowance, const OwnLines& own) {
  std::vector<UnitPair> witnesses;
  std::copy_if(pairing.pairs.begin(), pairing.pairs.end(), std::back_inserter(witnesses),
               [&](const UnitPair& pair) { return pairing.b.all[pair.b].is_last; });
  witnesses.resize(std::min(witnesses.size(), kMostWitnesses));
  const Pass& pass =
      witnesses.empty() ? pairing.b.log->passes().back() : pairing.b.pass_of(witnesses.front().b);
  std::vector<size_t> after;
  for (size_t i = 0; i < pass.nodes.size() && !witnesses.empty(); ++i) {
    if (pass.nodes[i].role == Node::Role::kAfter) after.push_back(i);
  }
  const std::vector<const Node*> suspects =
      after.empty() ? std::vector<const Node*>()
                    : suspect_ops(pairing, witnesses, after,
                                  8 * allowance.limit_for(allowance.usual_noise()));
  Cause cause =
      new_fault(pass, "the code after the model gives different results from the same outputs", "");
  std::string line;
  for (auto op = suspects.begin(); op != suspects.end() && line.empty(); ++op) {
    line = own.among({(*op)->stack.data(), std::min<size_t>((*op)->stack.size(), 1)});
    if (!line.empty()) cause.op = (*op)->op;
  }
  place(cause, pairing,
        first_of({line, suspects.empty() ? "" : innermost(suspects.front()->stack),
                  own.after(innermost(pass.stack)), innermost(pass.stack)}),
        "");
  return cause;
}

}  // namespace traindiff::commands::parity::inference
