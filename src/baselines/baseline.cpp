#include "baselines/baseline.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include "baselines/saved_summary.hpp"
#include "compare/runs/chains.hpp"
#include "compare/runs/recording_values.hpp"
#include "formats/hash_list.hpp"
#include "formats/naming.hpp"
#include "formats/reading.hpp"
#include "launch/settings/knobs.hpp"
#include "tensor/numbers.hpp"

namespace traindiff::baselines {
namespace {

// In the order in which they are worth listing by name. The first two always are.
constexpr std::array kKindsByWorth = {Kind::kParameter, Kind::kLoss,      Kind::kOutput,
                                      Kind::kFile,      Kind::kBuffer,    Kind::kGradient,
                                      Kind::kOptimizer, Kind::kActivation};
constexpr size_t kMostItems = 1000;
constexpr int64_t kMostMarks = 200'000;
constexpr int64_t kStepsAlwaysMarked = 16;

Digest identity_of(const Declaration& tensor) {
  return digest_of_text(
      fmt::format("{}{} {}", dtype_name(tensor.dtype), shape_text(tensor.shape), tensor.key()));
}

Digest combined(const Digest& identity, const Digest& values) {
  return digest_of_chunk_hashes(std::array{identity.high, identity.low, values.high, values.low});
}

// Sums do not depend on the order of the tensors, which can follow addresses.
class KindSums {
 public:
  void add(Kind kind, const Digest& digest) {
    std::optional<Digest>& sum = sums_[static_cast<size_t>(kind)];
    sum = {sum.value_or(Digest()).high + digest.high, sum.value_or(Digest()).low + digest.low};
  }

  std::map<Kind, std::string> texts() const {
    std::map<Kind, std::string> texts;
    for (size_t kind = 0; kind < sums_.size(); ++kind) {
      if (!sums_[kind]) continue;
      texts[static_cast<Kind>(kind)] = digest_text(*sums_[kind], Baseline::kKindDigestLength);
    }
    return texts;
  }

 private:
  std::array<std::optional<Digest>, kKindNames.size()> sums_;
};

// Each tensor of the training state once, as it was last seen.
std::vector<Baseline::Item> items_of(const Recording& run, const compare::Chain& chain) {
  std::vector<Baseline::Item> items;
  std::map<std::string, size_t> numbers;
  std::vector<std::optional<size_t>> number_of_id;
  const auto values = std::make_shared<compare::RecordedValues>(run);
  Place place;
  for (compare::ChainReader reader(run, chain); reader.advance();) {
    if (std::exchange(place, reader.place()) != place) number_of_id.clear();
    number_of_id.resize(reader.declarations().size());
    const Moment moment = reader.snapshot().moment;
    const bool is_final = moment.phase == Phase::kFinal && !reader.has_later_updates();
    for (const Entry& entry : reader.snapshot().entries) {
      const Declaration& tensor = reader.declarations()[entry.id];
      if (!is_training_state(tensor.kind) ||
          (tensor.bystander && (!is_final || tensor.is_evaluation())))
        continue;
      if (number_of_id[entry.id] && !is_final) continue;
      const size_t number = numbers.try_emplace(tensor.key(), items.size()).first->second;
      number_of_id[entry.id] = number;
      if (number == items.size()) items.push_back({tensor});
      if (!is_final) continue;
      const compare::Sighting seen{place, moment, tensor, entry};
      items[number] = {.tensor = tensor,
                       .final_digest = final_digest_of(tensor, entry.digest),
                       .final_values = [values, seen] { return values->find(seen); }};
    }
  }
  return items;
}

void keep_listed(Baseline::Part& part, const Baseline::Detail& detail) {
  std::erase_if(part.items, [&](const Baseline::Item& item) {
    return !item.tensor.bystander && !detail.kinds.contains(item.tensor.kind);
  });
  const auto order = [](const Baseline::Item& item) {
    return std::pair(item.tensor.bystander,
                     std::find(kKindsByWorth.begin(), kKindsByWorth.end(), item.tensor.kind));
  };
  std::stable_sort(part.items.begin(), part.items.end(),
                   [&](const auto& left, const auto& right) { return order(left) < order(right); });
}

void add_steps(Baseline::Part& part, const Recording& run, const compare::Chain& chain,
               int64_t stride, bool with_outputs) {
  std::map<std::string, size_t> marked;
  for (const Baseline::Item& item : part.items) {
    if (!item.tensor.bystander) marked.emplace(item.tensor.key(), marked.size());
  }
  std::vector<std::pair<Digest, std::optional<size_t>>> known;  // by id
  KindSums final_sums;
  Place place;
  for (compare::ChainReader reader(run, chain); reader.advance();) {
    if (std::exchange(place, reader.place()) != place) known.clear();
    for (size_t id = known.size(); id < reader.declarations().size(); ++id) {
      const Declaration& tensor = reader.declarations()[id];
      const auto item = marked.find(tensor.key());
      known.emplace_back(identity_of(tensor),
                         item == marked.end() ? std::nullopt : std::optional(item->second));
    }
    Baseline::Step step{reader.aligned_moment()};
    const bool is_final = step.moment.phase == Phase::kFinal && !reader.has_later_updates();
    if (!is_final && (step.moment.step <= kStepsAlwaysMarked || step.moment.step % stride == 0)) {
      step.marks.assign(marked.size() * Baseline::kMarkLength, Baseline::kNoMark[0]);
    }
    KindSums sums;
    for (const Entry& entry : reader.snapshot().entries) {
      const Declaration& tensor = reader.declarations()[entry.id];
      if (tensor.bystander || tensor.kind == Kind::kGenerator ||
          (tensor.kind == Kind::kOutput && !with_outputs))
        continue;
      const auto& [identity, item] = known[entry.id];
      const Digest digest = combined(identity, entry.digest);
      (is_final ? final_sums : sums).add(tensor.kind, digest);
      if (item && !step.marks.empty()) {
        step.marks.replace(*item * Baseline::kMarkLength, Baseline::kMarkLength,
                           digest_text(digest, Baseline::kMarkLength));
      }
      if (entry.value && step.loss.empty() && element_count(tensor.shape) == 1 &&
          tensor.byte_size() <= entry.value->size()) {
        step.loss = element_text(tensor.dtype, entry.value->data());
      }
    }
    step.marks.erase(step.marks.find_last_not_of(Baseline::kNoMark) + 1);
    step.digests = sums.texts();
    if (!is_final) part.steps.push_back(std::move(step));
  }
  part.final_digests = final_sums.texts();
}

std::optional<Tensor> stored_values(const workspace::SavedFile& file,
                                    std::optional<formats::Checkpoint>& opened,
                                    const std::string& name) {
  if (file.copy.empty()) return std::nullopt;
  if (!opened)
    opened = file.is_checkpoint ? formats::read_checkpoint(file.copy)
                                : workspace::checkpoint_of_bytes(file.copy);
  for (const auto* tensors : {&opened->tensors, &opened->attributes}) {
    for (const Tensor& tensor : *tensors) {
      if (tensor.name == name) return tensor;
    }
  }
  return std::nullopt;
}

std::string part_name(const workspace::SavedFile& file) {
  return file.name.starts_with('/') ? "outside" + file.key : file.key;
}

Baseline::Part part_of_file(workspace::SavedFile saved, bool with_durations) {
  const auto file = std::make_shared<workspace::SavedFile>(std::move(saved));
  const auto opened = std::make_shared<std::optional<formats::Checkpoint>>();
  std::vector<Tensor> tensors = file->content.tensors;
  tensors.insert(tensors.end(), file->content.attributes.begin(), file->content.attributes.end());
  if (with_durations) tensors.insert(tensors.end(), file->timed.begin(), file->timed.end());
  Baseline::Part part{.file = part_name(*file)};
  KindSums sums;
  for (const Tensor& tensor : tensors) {
    const Declaration declared{file->is_checkpoint ? tensor.name : "bytes", Kind::kFile,
                               tensor.dtype, tensor.shape};
    const Digest digest = tensor.stored_digest.value();
    sums.add(Kind::kFile, combined(identity_of(declared), digest));
    part.items.push_back({.tensor = declared,
                          .final_digest = final_digest_of(declared, digest),
                          .final_values = [file, opened, name = tensor.name] {
                            return stored_values(*file, *opened, name);
                          }});
  }
  part.final_digests = sums.texts();
  return part;
}

Baseline::Detail affordable_detail(const Baseline& baseline) {
  Baseline::Detail detail;
  std::map<Kind, size_t> counts;
  for (const Baseline::Part& part : baseline.parts) {
    for (const Baseline::Item& item : part.items) ++counts[item.tensor.kind];
  }
  size_t items = 0;
  for (const Kind kind : kKindsByWorth) {
    const bool is_needed = kind == Kind::kParameter || kind == Kind::kLoss ||
                           (kind == Kind::kFile && !baseline.has_trained());
    if (!is_needed && items + counts[kind] > kMostItems) continue;
    detail.kinds.insert(kind);
    items += counts[kind];
  }
  detail.stride = static_cast<int64_t>(items) * baseline.steps() / kMostMarks + 1;
  return detail;
}

// To version 1, a file in a format that it could not read was no checkpoint: it held the file's
// bytes, or nothing.
void see_as_version_1(const Baseline& stored, std::vector<workspace::SavedFile>& files) {
  for (workspace::SavedFile& file : files) {
    if (!file.is_named || !file.is_checkpoint || file.copy.empty() ||
        formats::is_listed_by_version_1(formats::read_checkpoint(file.copy)))
      continue;
    file.is_checkpoint = false;
    file.is_named = std::any_of(stored.parts.begin(), stored.parts.end(),
                                [&](const auto& part) { return part.file == part_name(file); });
    if (!file.is_named) continue;
    file.content = workspace::summary_of(workspace::checkpoint_of_bytes(file.copy), {});
  }
}

// `like` is the baseline that the summary is to be held against, if there is one.
Baseline summary_of(const Recording& run, const Baseline* like,
                    const std::set<std::string>& durations) {
  const bool covers_files = like == nullptr || like->covers_files;
  Baseline baseline{.conditions = shareable_conditions(run),
                    .artifacts = run.manifest().artifacts.patterns,
                    .saved = saved_summary(run, durations),
                    .ignored = run.manifest().artifacts.ignored,
                    .durations = durations};
  for (const auto& [name, sum] : run.loose_outputs()) {
    if (!run.manifest().outcome.stopped)
      baseline.loose_outputs[name] = digest_text(sum, Baseline::kKindDigestLength);
  }
  std::vector<compare::Chain> chains;
  for (const compare::ChainPair& pair : compare::pair_chains(run, run)) chains.push_back(pair.a);
  // Trainings that ran at once took their lanes by chance.
  std::stable_sort(
      chains.begin(), chains.end(), [](const compare::Chain& left, const compare::Chain& right) {
        return std::tie(left[0]->place.rank, left[0]->initial_state, left[0]->all_state) <
               std::tie(right[0]->place.rank, right[0]->initial_state, right[0]->all_state);
      });
  for (const compare::Chain& chain : chains) {
    Baseline::Part part{.rank = chain[0]->place.rank, .items = items_of(run, chain)};
    part.updates = compare::length_of(chain);
    baseline.parts.push_back(std::move(part));
  }
  // The files that the verdict mainly rests on are listed tensor by tensor.
  std::vector<workspace::SavedFile> files = workspace::saved_files_of(run);
  if (!covers_files) see_as_version_1(*like, files);
  std::erase_if(files, [&](const workspace::SavedFile& file) {
    return !file.is_named && !(file.is_checkpoint && !file.is_cached && !run.has_trained() &&
                               baseline.artifacts.empty());
  });
  std::stable_sort(files.begin(), files.end(), [](auto& left, auto& right) {
    return formats::comes_before(left.name, right.name);
  });
  for (workspace::SavedFile& file : files)
    baseline.parts.push_back(part_of_file(std::move(file), !covers_files));
  baseline.detail = like != nullptr ? like->detail : affordable_detail(baseline);
  for (size_t i = 0; i < baseline.parts.size(); ++i) {
    keep_listed(baseline.parts[i], baseline.detail);
    if (i < chains.size())
      add_steps(baseline.parts[i], run, chains[i], baseline.detail.stride, covers_files);
  }
  return baseline;
}

}  // namespace

causes::Conditions shareable_conditions(const Recording& run) {
  constexpr auto kLibraries = std::to_array<std::string_view>(
      {"CUDA_", "CUBLAS", "CUDNN_", "NCCL_", "OMP_", "KMP_", "MKL_", "ONEDNN_", "DNNL_", "TORCH",
       "PYTORCH_", "JAX_", "XLA_", "TF_", "KERAS_", "NVTE_", "TRITON_"});
  const Manifest& manifest = run.manifest();
  causes::Conditions conditions = causes::conditions_of(run);
  std::erase_if(conditions.settings, [&](const auto& setting) {
    const std::string& name = setting.first;
    const bool steers_library =
        !setting.second.starts_with('/') &&
        std::any_of(kLibraries.begin(), kLibraries.end(),
                    [&](std::string_view prefix) { return name.starts_with(prefix); });
    return manifest.environment.contains(name) && !manifest.pinned.contains(name) &&
           launch::find_knob(name) == nullptr && !steers_library;
  });
  conditions.settings["--profile"] = manifest.profile;
  return conditions;
}

std::string_view Baseline::Step::mark(size_t item) const {
  if ((item + 1) * kMarkLength > marks.size()) return {};
  const std::string_view found = std::string_view(marks).substr(item * kMarkLength, kMarkLength);
  return found == kNoMark ? "" : found;
}

int64_t Baseline::steps() const {
  int64_t most = 0;
  for (const Part& part : parts) most = std::max(most, part.updates);
  return most;
}

// Forward passes and fits have no state to start from.
bool Baseline::has_trained() const {
  return std::any_of(parts.begin(), parts.end(), [](const Part& part) {
    return part.updates > 0 && !part.steps.empty() &&
           part.steps.front().moment.phase == Phase::kInitial;
  });
}

std::string digest_text(const Digest& digest, size_t length) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  std::string text;
  for (Digest rest = digest; text.size() < length;
       rest = {rest.high << 6U | rest.low >> 58U, rest.low << 6U}) {
    text += kDigits[rest.high >> 58U];
  }
  return text;
}

std::string final_digest_of(const Declaration& tensor, const Digest& digest) {
  return digest_text(combined(identity_of(tensor), digest), Baseline::kFinalDigestLength);
}

Baseline summarise(const Recording& run, const std::set<std::string>& durations) {
  return summary_of(run, nullptr, durations);
}

Baseline summarise_like(const Baseline& stored, const Recording& run) {
  return summary_of(stored.covers_files ? run : run.without_passes(), &stored, stored.durations);
}

// In one thread and in order, so that equal values give equal figures.
void add_statistics(Baseline::Item& item) {
  constexpr uint64_t kBlockElements = 1U << 16U;
  const std::optional<Tensor> tensor = item.final_values ? item.final_values() : std::nullopt;
  const uint64_t elements = tensor && tensor->values ? element_count(tensor->shape) : 0;
  if (elements == 0) return;
  const size_t size = dtype_size(tensor->dtype);
  const int parts = encoding_of(tensor->dtype).parts;
  const Reader read = tensor->values->open();
  std::vector<std::byte> bytes;
  std::vector<double> numbers;
  double sum = 0;
  double squares = 0;
  for (uint64_t first = 0; first < elements; first += kBlockElements) {
    const uint64_t count = std::min(kBlockElements, elements - first);
    bytes.resize(count * size);
    numbers.resize(count * parts);
    read(first * size, bytes);
    decode_numbers(tensor->dtype, bytes, numbers.data());
    for (const double number : numbers) {
      sum += number;
      squares += number * number;
    }
  }
  const auto total = static_cast<double>(elements * parts);
  item.statistics = {sum / total, std::sqrt(squares / total)};
}

}  // namespace traindiff::baselines
