#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "causes/evidence/conditions.hpp"
#include "tensor/tensor.hpp"
#include "workspace/saved_files.hpp"

namespace traindiff::baselines {

// What is kept of a run to compare later ones with. The verdict rests on the digests of each step
// and kind, and on those of bystanders; the rest only says where runs part, and why.
struct Baseline {
  // Lengths in characters of six bits.
  static constexpr size_t kKindDigestLength = 16;
  static constexpr size_t kFinalDigestLength = 11;
  static constexpr size_t kMarkLength = 3;
  static constexpr std::string_view kNoMark = "...";

  struct Statistics {
    double mean = 0;
    double rms = 0;
  };

  // A tensor that is listed by name.
  struct Item {
    Declaration tensor;
    std::string final_digest;  // "" if the final state does not hold it
    std::optional<Statistics> statistics;
    std::function<std::optional<Tensor>()> final_values;  // only in the summary of a recording
  };

  struct Step {
    Moment moment;
    std::map<Kind, std::string> digests;
    std::string loss;
    std::string marks;  // a short digest for each item that is not a bystander; or ""

    // "" where the step has none for that item.
    std::string_view mark(size_t item) const;
  };

  // One training, or one file that the run wrote.
  struct Part {
    int rank = 0;
    std::string file;
    int64_t updates = 0;
    std::vector<Item> items;  // bystanders last
    std::vector<Step> steps;
    std::map<Kind, std::string> final_digests;
  };

  // How much is said about single tensors.
  struct Detail {
    std::set<Kind> kinds;
    int64_t stride = 1;  // steps between marks, after the first few
  };

  causes::Conditions conditions;
  std::optional<int64_t> step_limit;  // where it did stop the run
  int64_t every = 1;
  std::vector<std::string> artifacts;
  Detail detail;
  std::vector<Part> parts;
  std::map<std::string, std::string> loose_outputs;  // see Recording
  // Version 1 has only the files that are among `parts`, and no forward passes.
  bool covers_files = true;
  std::vector<workspace::SavedFile> saved;
  std::vector<std::string> ignored;
  std::set<std::string> durations;

  int64_t steps() const;
  bool has_trained() const;
};

// Covers the name, kind, dtype and shape as well as the values' `digest`.
std::string final_digest_of(const Declaration& tensor, const Digest& digest);

// A baseline is shared and compared across machines, so it leaves out the user's other variables.
causes::Conditions shareable_conditions(const Recording& run);

// It says as much as keeps a file small.
Baseline summarise(const Recording& run, const std::set<std::string>& durations);

// To compare with `stored`.
Baseline summarise_like(const Baseline& stored, const Recording& run);

// Reads the item's values, if the run has stored them.
void add_statistics(Baseline::Item& item);

// The first `length` characters of a digest in URL-safe base64.
std::string digest_text(const Digest& digest, size_t length);

}  // namespace traindiff::baselines
