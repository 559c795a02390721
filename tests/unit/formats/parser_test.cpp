#include <algorithm>
#include <random>

#include "base/error.hpp"
#include "catch.hpp"
#include "formats/checkpoint.hpp"
#include "formats/naming.hpp"
#include "formats/survey.hpp"
#include "formats/values/any_file.hpp"
#include "targets.hpp"
#include "tensor/file.hpp"

using namespace traindiff;

namespace {

std::string mutated(std::string input, std::mt19937& random) {
  for (size_t edits = 1 + random() % 3; edits > 0; --edits) {
    const size_t at = random() % input.size();
    const size_t kind = random() % 8;
    if (kind == 0) input.resize(at + 1);
    if (kind == 1) input.insert(at, input.substr(random() % input.size(), 8));
    if (kind == 2) input.replace(at, 8, std::min<size_t>(8, input.size() - at), '\xFF');
    if (kind > 2) input[at] = static_cast<char>(kind > 5 ? random() : input[at] + 1);
  }
  return input;
}

}  // namespace

// `tools/dev fuzz` runs the same targets for much longer, guided by coverage.
TEST_CASE("every parser reads its seeds, and reads or refuses mutations of them") {
  for (const fuzz::Target& target : fuzz::targets()) {
    CAPTURE(target.name);
    const std::vector<std::string> seeds = target.seeds();
    REQUIRE_FALSE(seeds.empty());
    for (const std::string& seed : seeds) CHECK_NOTHROW(target.parse(seed));
    std::mt19937 random(0);
    size_t refused = 0;
    for (size_t i = 0; i < 1000; ++i) {
      try {
        target.parse(mutated(seeds[i % seeds.size()], random));
      } catch (const Error&) {
        ++refused;
      }
    }
    CHECK((refused == 0) == target.takes_anything);
  }
}

TEST_CASE("the step in a checkpoint's name") {
  const auto [name, step] = GENERATE(table<std::string, int64_t>({
      {"checkpoint-500/rng_state_3.pth", 500},
      {"checkpoint-500/model-00002-of-00003.safetensors", 500},
      {"lightning_logs/version_2/checkpoints/epoch=3-step=40-v1.ckpt", 40},
      {"weights.07-0.31.h5", 7},
      {"1200/default", 1200},
      {"ckpt-12.index", 12},
      {"global_step30/mp_rank_00_model_states.pt", 30},
      {"model7.pt", 7},
      {"resnet50_final.pt", -1},
      {"model.h5", -1},
      {"seed_3/best_0.93.pt", -1},
  }));
  CAPTURE(name);
  CHECK(formats::step_in_name(name).value_or(-1) == step);
}

TEST_CASE("checkpoints are ordered by step") {
  const std::vector<std::string> ordered = {"init.pt",     "model_9.pt", "optimizer_9.pt",
                                            "model_10.pt", "best.pt",    "final.pt"};
  std::vector<std::string> names(ordered.rbegin(), ordered.rend());
  std::sort(names.begin(), names.end(), formats::comes_before);
  CHECK(names == ordered);
}

TEST_CASE("a checkpoint that is found lists the files that belong to it, and no others") {
  const auto [folder, files] = GENERATE(table<std::string, size_t>({
      {"transformers-folder/a", 4},
      {"tensorflow-checkpoint/a", 2},
      {"dcp-two-ranks/a", 3},
      {"onnx-external", 2},
  }));
  CAPTURE(folder);
  const fs::path corpus = fs::path(TRAINDIFF_TEST_DATA) / "checkpoints";
  CHECK(formats::survey_folder(corpus / folder).checkpoints.at(0).files.size() == files);
}

TEST_CASE("of a database, only what is stored is read") {
  const fs::path file = fs::path(TRAINDIFF_TEST_DATA) / "seeds" / "epochs.db";
  std::vector<std::string> names;
  for (const formats::PlainValue& value :
       formats::values_of_file({open_source(file), "epochs.db"}, {}))
    names.push_back(value.name);
  CHECK(names == std::vector<std::string>{"epochs.*.loss", "epochs.*.note"});
}
