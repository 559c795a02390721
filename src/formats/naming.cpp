#include "formats/naming.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <span>
#include <string_view>
#include <tuple>
#include <vector>

#include "base/files.hpp"
#include "base/text.hpp"
#include "formats/packing/compressed.hpp"
#include "formats/shards.hpp"

namespace traindiff::formats {
namespace {

constexpr auto kCheckpointExtensions = std::to_array<std::string_view>(
    {".safetensors", ".pt", ".pth", ".ckpt", ".npz", ".npy", ".gguf", ".onnx", ".h5", ".msgpack",
     ".keras", ".nemo", ".eqx"});
constexpr auto kOtherExtensions = std::to_array<std::string_view>(
    {".json", ".index", ".bin", ".pkl", ".pickle", ".hdf5", ".weights", ".ot", ".tar", ".pt2",
     ".flax", ".joblib", ".ubj", ".zarr"});

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_one_of(std::string_view word, std::span<const std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

struct Number {
  std::string before;  // the text since the previous number
  int64_t value = 0;
};

// A last entry, with the value -1, holds the text after the last number.
std::vector<Number> numbers_in(std::string_view text) {
  std::vector<Number> numbers;
  for (auto at = text.begin();;) {
    const auto start = std::find_if(at, text.end(), is_digit);
    Number& number =
        numbers.emplace_back(Number{{at, start}, start == text.end() ? -1 : INT64_MAX});
    if (start == text.end()) return numbers;
    at = std::from_chars(start, text.end(), number.value).ptr;
  }
}

// How surely a number is the step, from the text around it; 0 if it is none.
int step_likelihood(std::string_view before, std::string_view after, bool is_first) {
  const bool starts_component = before.ends_with('/') || (before.empty() && is_first);
  const bool starts_word = before.empty() || std::isalpha(static_cast<uint8_t>(before.back())) == 0;
  if (before == "." || (after == "." && !starts_component)) return 0;  // a loss, or a version
  const std::string_view word = before.substr(0, before.find_last_not_of("-_=. /") + 1);
  const auto follows = [&](std::initializer_list<std::string_view> words) {
    return std::any_of(words.begin(), words.end(), [&](auto each) { return word.ends_with(each); });
  };
  if (follows({"step", "steps", "iter", "iteration", "update", "updates"})) return 6;
  if (follows({"checkpoint", "ckpt"})) return 5;
  if (follows({"epoch"})) return 4;
  if (follows({"rank", "version", "seed", "fold", "shard", "run", "rng_state", "random_states",
               "consolidated", "-v"})) {
    return 0;
  }
  if (starts_component && (after.empty() || after.starts_with('/'))) return 3;
  if (starts_word) return 2;
  // "model7" is a step; "resnet50_final" is not.
  return after.empty() || after.starts_with('/') ? 1 : 0;
}

}  // namespace

std::optional<int64_t> step_in_name(const std::string& name) {
  const std::vector<Number> numbers = numbers_in(lower_case(role_of(name)));
  std::optional<int64_t> step;
  int best = 1;
  for (size_t i = 0; i + 1 < numbers.size(); ++i) {
    const int likelihood = step_likelihood(numbers[i].before, numbers[i + 1].before, i == 0);
    if (likelihood < best) continue;
    best = likelihood;
    step = numbers[i].value;
  }
  return step;
}

bool comes_before(const std::string& left, const std::string& right) {
  const auto key = [](const std::string& name) {
    const bool initial = lower_case(name).find("init") != std::string::npos;
    std::vector<std::pair<std::string, int64_t>> natural;
    for (Number& number : numbers_in(name)) natural.emplace_back(number.before, number.value);
    return std::tuple(step_in_name(name).value_or(initial ? -1 : INT64_MAX), natural, name);
  };
  return key(left) < key(right);
}

std::string role_of(const std::string& name) {
  fs::path path = without_compression_suffix(name);
  if (lower_case(path.extension()) == ".zip") path.replace_extension();
  if (const std::optional<std::string> pattern = formats::shard_pattern(path.filename())) {
    const size_t stem_size = pattern->find_last_not_of("-_*", pattern->rfind('*')) + 1;
    path.replace_filename(pattern->substr(0, stem_size));
  }
  while (is_one_of(lower_case(path.extension()), kCheckpointExtensions) ||
         is_one_of(lower_case(path.extension()), kOtherExtensions)) {
    path.replace_extension();
  }
  for (const char* copy : {"pytorch_model", "tf_model", "flax_model", "rust_model"}) {
    if (path.filename() == copy) path.replace_filename("model");
  }
  return path.string();
}

int format_rank(const std::string& name) {
  const std::string file = fs::path(name).filename();
  if (file.find(".safetensors") != std::string::npos) return 0;
  return file.starts_with("pytorch_model") ? 1 : 2;
}

bool is_copy_of_model(const std::string& name) {
  const std::string file = fs::path(name).filename();
  return fs::path(role_of(name)).filename() == "model" &&
         (!file.starts_with("model") || format_rank(name) == 0 || file.ends_with(".onnx"));
}

bool has_foreign_extension(const std::string& name) {
  const std::string extension = lower_case(fs::path(name).extension());
  return extension.size() > 1 && !is_digit(extension[1]) &&
         !is_one_of(extension, kCheckpointExtensions) && !is_one_of(extension, kOtherExtensions);
}

bool is_litter(const std::string& path) {
  const std::string name = fs::path(path).filename();
  return name.starts_with("._") || name == ".DS_Store" || name == "__MACOSX";
}

bool is_named_like_checkpoint(const std::string& name) {
  fs::path file = without_compression_suffix(lower_case(fs::path(name).filename()));
  if (file.extension() == ".tar") file.replace_extension();
  return is_one_of(file.extension().string(), kCheckpointExtensions) ||
         file.string().ends_with(".safetensors.index.json") ||
         file.string().ends_with(".bin.index.json") ||
         (file.extension() == ".bin" && file.string().find("_model") != std::string::npos);
}

}  // namespace traindiff::formats
