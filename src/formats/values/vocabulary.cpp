#include "formats/values/vocabulary.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include "base/files.hpp"
#include "base/text.hpp"
#include "formats/packing/compressed.hpp"
#include "formats/values/stamps.hpp"

namespace traindiff::formats {
namespace {

using Words = std::vector<std::string>;

class WordSet {
 public:
  explicit WordSet(std::string_view words) {
    for (std::string& word : split(words, ' ')) words_.insert(std::move(word));
  }

  bool has(const std::string& word) const { return words_.contains(word); }
  bool has_any(const Words& words) const {
    return std::any_of(words.begin(), words.end(), [&](auto& word) { return has(word); });
  }

 private:
  std::set<std::string> words_;
};

struct Vocabulary {
  WordSet results{
      "pred preds predicted prediction predictions forecast forecasts submission learned fitted "
      "estimated loss losses acc accuracy score scores auc error mse mae rmse reward returns coef "
      "coefs weight weights bias intercept threshold thresholds prob probs logits label labels "
      "embedding embeddings importance importances"};
  WordSet fingerprints{"hash digest checksum sha seed split"};
  WordSet choices{"best selected chosen top winner"};
  WordSet everyday_times{"time times duration durations latency date eta seconds minutes hours"};
  WordSet times{
      "time times timestamp timestamps ts stamp duration durations elapsed runtime walltime wall "
      "wallclock clock timing timings timer eta took latency datetime date now created started "
      "finished ended updated modified saved completed mtime ctime uptime"};
  WordSet time_units{
      "s ms us ns msec msecs usec usecs nsec nsecs sec secs second seconds millis min mins minutes "
      "h hours"};
  WordSet loads{"throughput fps sps ips tps qps memory mem rss vram ram util utilization mfu"};
  // What a training's own clock is about, and the words around it.
  WordSet phases{
      "train training eval evaluation val valid validation test testing fit fitting predict "
      "inference infer epoch epochs step steps iter iters iteration batch batches data load "
      "loading "
      "forward backward update optimizer run job process cpu gpu cuda total avg average mean "
      "median "
      "std min max peak sum cumulative last this start end stop finish begin current creation save "
      "checkpoint compile compilation init setup preparation model execution exec compute real "
      "user "
      "sys system per in at on of the to taken spent used usage allocated reserved since restore "
      "utc "
      "iso unix local mb mib gb gib kb bytes percent sample samples token tokens image images "
      "example examples it done after and collection learn rollout refit build log jit delta "
      "commit"};
  WordSet run_ids{
      "uuid guid pid ppid host hostname version versions commit git port platform machine python "
      "username wandb environ"};
  WordSet owners{"run job experiment exp session trial task process thread worker node launch"};
  WordSet labels{"id name tag uid"};
  WordSet paths{
      "path paths dir dirs directory folder dirpath filepath file filename cwd logdir outdir "
      "workdir root url uri checkpoint ckpt out output location"};
  WordSet settings{
      "args argv arguments config configs configuration cfg hparams hyperparameters hyper opts "
      "options settings flags command cmd overrides threads"};
  WordSet records{
      "metrics metric history results result stats statistics progress summary runs experiments "
      "leaderboard scores losses curve report count counter"};
  WordSet logs{"log logs stdout stderr nohup console debug"};
  WordSet log_extensions{".log .err .pid .lock .prof .pstats .wandb .nsys-rep .ncu-rep .mlflow"};
  WordSet log_suffixes{"rank node worker gpu"};
  WordSet trackers{".git wandb mlruns .aim .neptune .hydra swanlog .cometml-runs codecarbon"};
  WordSet documents{"readme license notice gitattributes gitignore"};
};

const Vocabulary& vocabulary() {
  static const Vocabulary known;
  return known;
}

bool has_result_word(const Words& words) {
  return vocabulary().results.has_any(words) || vocabulary().fingerprints.has_any(words);
}

Meaning meaning_as_time(const Words& words) {
  const Vocabulary& known = vocabulary();
  const auto is_known = [&](const std::string& word) {
    return known.times.has(word) || known.time_units.has(word) || known.loads.has(word) ||
           known.phases.has(word);
  };
  const auto last_unknown = std::find_if_not(words.rbegin(), words.rend(), is_known);
  const Words head(last_unknown.base(), words.end());
  const std::string& last = words.back();
  // On its own, "s" or "h" is a variable, and "min" is seldom minutes.
  const bool has_unit = known.time_units.has(last) && last != "min" && last != "h" &&
                        (words.size() > 1 || last.size() > 2);
  const bool is_rate = has_unit && words.size() > 1 && words[words.size() - 2] == "per";
  const bool is_load =
      is_rate || known.loads.has_any(head) || (last == "speed" && words.size() > 1);
  if (!is_load && !has_unit && !known.times.has_any(head))
    return last == "speed" ? Meaning::kMaybeTime : Meaning::kUnknown;
  const bool is_all_known =
      last_unknown == words.rend() ||
      (last == "speed" && std::all_of(words.begin(), words.end() - 1, is_known));
  // A bare "memory" may be a model's.
  if ((!is_all_known && !is_rate) || words == Words{"memory"} || words == Words{"mem"})
    return Meaning::kMaybeTime;
  return is_load ? Meaning::kLoad : Meaning::kDuration;
}

bool is_log(const fs::path& path, Words words) {
  const Vocabulary& known = vocabulary();
  const std::string name = path.filename();
  if (known.log_extensions.has(lower_case(path.extension())) || path.stem().extension() == ".log" ||
      name.find("tfevents") != std::string::npos || name.starts_with("mlflow.db") ||
      name.find(".trace.json") != std::string::npos || name.ends_with(".xplane.pb") ||
      name.ends_with("-shm") || (name.starts_with("slurm-") && name.ends_with(".out")))
    return true;
  // What a script hands to a tracker as an artifact is a result.
  const Words folders = split(path.parent_path().native(), '/');
  const bool is_handed = std::find(folders.begin(), folders.end(), "artifacts") != folders.end() ||
                         (path.parent_path().filename() == "files" && known.results.has_any(words));
  if (known.trackers.has_any(folders) && !is_handed) return true;
  while (!words.empty() && known.log_suffixes.has(words.back())) words.pop_back();
  // "log_probs" and "log_reg" are no logs, and "log_train" is.
  const bool is_about_phases = std::all_of(words.begin(), words.end(), [&](auto& word) {
    return known.logs.has(word) || (known.phases.has(word) && word != "model" && word != "std");
  });
  return !words.empty() &&
         (known.logs.has(words.back()) || (known.logs.has(words.front()) && is_about_phases));
}

}  // namespace

std::vector<std::string> words_of(std::string_view name) {
  Words words;
  bool is_in_word = false;
  for (size_t i = 0; i < name.size(); ++i) {
    const auto letter = static_cast<unsigned char>(name[i]);
    const bool is_letter = std::isalpha(letter) != 0 || letter >= 0x80;
    const bool is_hump = i > 0 && std::isupper(letter) != 0 &&
                         std::islower(static_cast<unsigned char>(name[i - 1])) != 0;
    if (is_letter && (!is_in_word || is_hump)) words.emplace_back();
    if (is_letter) words.back() += static_cast<char>(std::tolower(letter));
    is_in_word = is_letter;
  }
  return words;
}

Meaning meaning_of(std::string_view name) {
  const Vocabulary& known = vocabulary();
  Words words = words_of(name);
  if (words.empty()) return Meaning::kUnknown;
  // "it/s" is a rate, but "time/train" is a logger's group and key.
  if (name.find('/') != std::string_view::npos && words.size() > 1 &&
      known.time_units.has(words.back()))
    words.insert(words.end() - 1, "per");
  const std::string& last = words.back();
  const bool is_of_run = known.owners.has_any(words) || known.run_ids.has_any(words);
  if (known.run_ids.has(last) || words.front() == "git" || words.front() == "lifecycle" ||
      words == Words{"run"} ||
      (is_of_run && (known.labels.has(last) || last == "hash" || last == "sha")))
    return Meaning::kRunId;
  if (known.paths.has(last) && !known.times.has_any(words)) return Meaning::kPath;
  const Meaning as_time = meaning_as_time(words);
  // Scikit-learn's "mean_score_time" is the time that scoring took.
  const bool is_scoring = words.size() > 1 && last == "time" && words[words.size() - 2] == "score";
  if (has_result_word(words)) return is_scoring ? Meaning::kDuration : Meaning::kResult;
  if (as_time != Meaning::kUnknown) return as_time;
  if (known.settings.has_any(words) && words.front() != "best") return Meaning::kSettings;
  return known.labels.has(last) ? Meaning::kLabel : Meaning::kUnknown;
}

std::string without_positions(const std::string& name) {
  std::vector<std::string> parts = split(name, '.');
  for (std::string& part : parts) {
    if (!part.empty() && part.find_first_not_of("0123456789") == std::string::npos) part = "*";
  }
  return joined(parts, ".");
}

std::string own_name_of(const std::string& name) {
  const Words parts = split(name, '.');
  const auto leaf = std::find_if(parts.rbegin(), parts.rend(), [](auto& it) { return it != "*"; });
  return leaf == parts.rend() ? "" : *leaf;
}

bool names_score(std::string_view name) {
  const Words words = words_of(name);
  return !words.empty() && vocabulary().results.has(words.back());
}

bool is_everyday_time(std::string_view name) {
  const Words words = words_of(name);
  return words.size() == 1 && vocabulary().everyday_times.has(words.front());
}

bool names_choice(std::string_view name) { return vocabulary().choices.has_any(words_of(name)); }

bool is_unit_of_load(std::string_view unit) {
  const Words words = words_of(unit);
  const Vocabulary& known = vocabulary();
  if (words.empty() || words.size() > 2 ||
      unit.find_first_of("0123456789_") != std::string_view::npos)
    return false;
  const auto is_unit = [&](const std::string& word) {
    return (known.time_units.has(word) && word != "h" && word != "min") || word == "fps";
  };
  return unit == "MB" || unit == "MiB" || unit == "GB" || unit == "GiB" ||
         std::any_of(words.begin(), words.end(), is_unit);
}

FileRole role_of_file(const std::string& path) {
  const Vocabulary& known = vocabulary();
  const std::string stem = without_compression_suffix(fs::path(path).filename());
  std::string kept;
  for (const std::string& part : split(fs::path(stem).stem().string(), '_')) {
    if (!looks_like_id(part)) kept += part + " ";
  }
  const Words words = words_of(kept);
  if (is_log(path, words)) return FileRole::kLog;
  if (known.records.has_any(words) || words == Words{"trainer", "state"}) return FileRole::kRecord;
  if (has_result_word(words)) return FileRole::kResult;
  return meaning_of(kept) == Meaning::kSettings || known.documents.has_any(words)
             ? FileRole::kSettings
             : FileRole::kPlain;
}

}  // namespace traindiff::formats
