#include "workspace/library_caches.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "workspace/launch_journal.hpp"

namespace traindiff::workspace {
namespace {

struct Cache {
  const char* variable;  // that moves it, or ""
  const char* below;     // that variable's folder
};

// "~" is the home folder, and "%" the user's cache folder. Hugging Face's data sets are not all
// here: `map` and `shuffle` keep their results, and so their draws, beside the downloads.
constexpr auto kCaches = std::to_array<Cache>({
    {"%", "huggingface/hub"},
    {"%", "huggingface/xet"},
    {"%", "huggingface/assets"},
    {"%", "huggingface/modules"},
    {"%", "huggingface/transformers"},
    {"%", "huggingface/datasets/downloads"},
    {"HF_HOME", "hub"},
    {"HF_HOME", "xet"},
    {"HF_HOME", "assets"},
    {"HF_HOME", "modules"},
    {"HF_HOME", "datasets/downloads"},
    {"HF_HUB_CACHE", ""},
    {"HF_XET_CACHE", ""},
    {"HUGGINGFACE_HUB_CACHE", ""},
    {"TRANSFORMERS_CACHE", ""},
    {"HF_DATASETS_CACHE", "downloads"},
    {"SENTENCE_TRANSFORMERS_HOME", ""},
    {"TIKTOKEN_CACHE_DIR", ""},
    {"%", "torch"},
    {"%", "torch_extensions"},
    {"TORCH_HOME", "hub"},
    {"TORCH_EXTENSIONS_DIR", ""},
    {"TORCHINDUCTOR_CACHE_DIR", ""},
    {"~", ".triton"},
    {"TRITON_CACHE_DIR", ""},
    {"TRITON_HOME", ".triton"},
    {"~", ".nv"},
    {"CUDA_CACHE_PATH", ""},
    {"~", ".cupy"},
    {"CUPY_CACHE_DIR", ""},
    {"JAX_COMPILATION_CACHE_DIR", ""},
    {"%", "numba"},
    {"NUMBA_CACHE_DIR", ""},
    {"~", ".keras"},
    {"KERAS_HOME", "datasets"},
    {"KERAS_HOME", "models"},
    {"~", "tensorflow_datasets"},
    {"TFDS_DATA_DIR", "downloads"},
    {"TFHUB_CACHE_DIR", ""},
    {"~", "scikit_learn_data"},
    {"SCIKIT_LEARN_DATA", ""},
    {"~", "nltk_data"},
    {"NLTK_DATA", ""},
    {"~", "gensim-data"},
    {"%", "kagglehub"},
    {"%", "whisper"},
    {"%", "clip"},
    {"%", "wandb"},
    {"%", "matplotlib"},
    {"~", ".config/matplotlib"},
    {"MPLCONFIGDIR", ""},
    {"%", "fontconfig"},
    {"%", "pip"},
    {"PIP_CACHE_DIR", ""},
    {"%", "uv"},
    {"UV_CACHE_DIR", ""},
    {"%", "ccache"},
    {"%", "Microsoft/DeveloperTools"},  // ONNX Runtime's telemetry
    {"CCACHE_DIR", ""},
    {"PYTHONPYCACHEPREFIX", ""},
});

bool any_holds(const std::vector<fs::path>& folders, const fs::path& path) {
  return std::any_of(folders.begin(), folders.end(),
                     [&](const fs::path& folder) { return is_within(path, folder); });
}

bool has_part(const fs::path& path, std::string_view text) {
  return path.native().find(text) != std::string::npos;
}

// PYTHONPYCACHEPREFIX puts it anywhere. Python writes it under a name with a number at its end.
bool is_bytecode(const fs::path& path) {
  const bool is_pyc = path.extension() == ".pyc" || path.stem().extension() == ".pyc";
  return has_part(path, "/__pycache__") || (is_pyc && has_part(path.filename(), ".cpython-"));
}

// A variable may well point at /tmp or at a scratch folder, which holds results too.
bool is_named_like_cache(const fs::path& folder) {
  const std::string name = lower_case(std::string(preload::last_name(folder.native())));
  const auto words = {"cache",  "hub",      "hf",         "hugging", "transformers", "dataset",
                      "triton", "inductor", "extensions", "numba",   "matplotlib",   "mpl",
                      "nltk",   "scikit",   "pyc",        "xet"};
  return std::any_of(words.begin(), words.end(),
                     [&](const char* word) { return name.find(word) != std::string::npos; });
}

// Hugging Face's downloads have this layout wherever they are put.
bool is_in_hub_layout(const fs::path& path) {
  return has_part(path, "/models--") || has_part(path, "/datasets--");
}

}  // namespace

LibraryCaches::LibraryCaches(const Settings& environment) {
  const auto value = [&](const std::string& name) -> fs::path {
    const auto found = environment.find(name);
    return found == environment.end() ? "" : found->second;
  };
  const fs::path home = value("HOME");
  const fs::path usual = home.empty() ? home : home / ".cache";
  const fs::path working = fs::current_path();
  const auto add = [&](std::vector<fs::path>& list, const fs::path& root, const char* below) {
    std::error_code error;
    const fs::path folder = fs::weakly_canonical(working / root / below, error);
    // A cache that holds the working folder would exempt all of the user's files.
    const fs::path plain = folder.has_filename() ? folder : folder.parent_path();
    if (!root.empty() && !error && !is_within(working, plain)) list.push_back(plain);
  };
  for (const auto& [variable, below] : kCaches) {
    const std::string name = variable;
    if (*below == '\0' && !is_named_like_cache(value(name))) continue;
    add(known_, name == "~" ? home : name == "%" ? usual : value(name), below);
    if (name == "%") add(known_, value("XDG_CACHE_HOME"), below);
  }
  add(known_, "/var/cache", "fontconfig");
  add(possible_, "/var/cache", "");
  add(possible_, usual, "");
  add(possible_, value("HF_HOME"), "datasets");
  for (const char* name : {"XDG_CACHE_HOME", "HF_DATASETS_CACHE", "TFDS_DATA_DIR"}) {
    if (is_named_like_cache(value(name))) add(possible_, value(name), "");
  }
}

bool LibraryCaches::hold(const fs::path& path) const {
  const bool is_installed = has_part(path, "-packages/") || has_part(path, "/lib/python3") ||
                            has_part(path, "/lib/traindiff/agent/");
  return any_holds(known_, path) || is_in_hub_layout(path) || has_part(path, "/torchinductor_") ||
         has_part(path, "/data-gym-cache") || (is_installed && is_bytecode(path));
}

bool LibraryCaches::may_hold(const fs::path& path) const { return any_holds(possible_, path); }

bool is_code(const fs::path& path) {
  return is_bytecode(path) || has_part(path, "/site-packages/") ||
         has_part(path, "/dist-packages/");
}

}  // namespace traindiff::workspace
