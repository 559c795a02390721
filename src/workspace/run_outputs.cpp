#include "workspace/run_outputs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/secret_text.hpp"
#include "base/text.hpp"
#include "formats/survey.hpp"
#include "formats/values/any_file.hpp"
#include "formats/values/binary_stamps.hpp"
#include "formats/values/database.hpp"
#include "formats/values/logged_results.hpp"
#include "formats/values/stamps.hpp"
#include "formats/values/text_values.hpp"
#include "recording/layout.hpp"
#include "tensor/file.hpp"
#include "tensor/numbers.hpp"
#include "workspace/file_content.hpp"
#include "workspace/idle_run.hpp"
#include "workspace/saved_files.hpp"

namespace traindiff::workspace {
namespace {

using File = FileHistory::File;

struct Output {
  int64_t order = INT64_MAX;
  const File* file = nullptr;  // null where the ledger did not see it written
  bool is_named = false;
};

bool is_link(const Output& output) {
  return output.file != nullptr && output.file->tenures.empty();
}

bool is_appended(const Output& output) {
  return output.file != nullptr && output.file->is_only_appended_to() && !output.is_named;
}

// A file that was opened for writing may have been left as it was.
bool is_result(const std::string& path, const File& file, const FileStatus& now) {
  if (!now.exists) return false;
  if (!file.is_made && file.tenures.empty()) return path != file.first_path;
  if (file.is_only_appended_to()) return file.is_made || !file.appended().empty();
  return now.is_link() ||
         (now.is_file() && (file.is_made || file.is_truncated || now.stamp != file.first_stamp));
}

// Rows that were added to a table are read under its header.
SourcePtr appended_text(const fs::path& path, const std::vector<ByteRange>& ranges) {
  constexpr uint64_t kLongestHeader = 1U << 16U;
  SourcePtr rows = source_of_ranges(path, ranges);
  if (ranges.empty() || ranges.front().begin == 0 ||
      (path.extension() != ".csv" && path.extension() != ".tsv"))
    return rows;
  std::string header = read_start(*open_source(path), kLongestHeader);
  header.resize(header.find('\n') + 1);
  const bool is_needed =
      formats::is_table_header(header) && read_start(*rows, header.size()) != header;
  return is_needed ? concatenate({memory_source(std::move(header)), rows}) : rows;
}

bool is_bare_array(const Tensor& tensor) { return tensor.name == "array"; }

formats::Meaning meaning_in(const Tensor& tensor, const std::string& file) {
  return formats::meaning_of(is_bare_array(tensor)
                                 ? fs::path(file).stem().string()
                                 : tensor.name.substr(tensor.name.rfind('.') + 1));
}

// A file that is nothing but such an array is what the run set out to save, unless its name says
// no.
bool is_stamps_of(const Tensor& tensor, const std::string& file, const formats::SavingRun& run) {
  const formats::Meaning meaning = meaning_in(tensor, file);
  const bool is_result =
      meaning == formats::Meaning::kUnknown || meaning == formats::Meaning::kResult;
  return !(is_bare_array(tensor) && is_result) && formats::is_times_of_run(tensor, run);
}

bool is_named_like_duration(const Tensor& tensor, const std::string& file) {
  constexpr uint64_t kMostDurations = 100'000;
  const formats::Meaning meaning = meaning_in(tensor, file);
  return (meaning == formats::Meaning::kDuration || meaning == formats::Meaning::kLoad) &&
         tensor.shape.size() <= 1 && element_count(tensor.shape) <= kMostDurations &&
         (tensor.dtype == DType::kFloat32 || tensor.dtype == DType::kFloat64);
}

// A name alone excuses nothing: an experiment has to show that the tensor follows the clock.
void set_times_apart(const formats::Checkpoint& real, SavedFile& saved,
                     const formats::SavingRun& run) {
  std::vector<Tensor>& tensors = saved.content.tensors;
  for (size_t i = tensors.size(); i-- > 0;) {
    const Tensor& tensor = real.tensors[i];
    const bool is_stamps = is_stamps_of(tensor, saved.name, run);
    if (!is_stamps && !is_named_like_duration(tensor, saved.name)) continue;
    const Digest digest = tensors[i].stored_digest.value();
    formats::PlainValue value{
        tensor.name, counted(element_count(tensor.shape), "value"),
        is_stamps ? formats::Standing::kBookkeeping : formats::Standing::kDoubtful, digest, digest};
    if (!is_stamps) {
      value.numbers.resize(element_count(tensor.shape));
      const std::string bytes = read_start(*tensor.values, tensor.values->size());
      decode_numbers(tensor.dtype, bytes_of(bytes), value.numbers.data());
    }
    saved.content.values.push_back(std::move(value));
    saved.timed.push_back(std::move(tensors[i]));
    tensors.erase(tensors.begin() + static_cast<ptrdiff_t>(i));
  }
}

class Collector {
 public:
  Collector(const LaunchLedger& launch, const OutputRequest& request, Manifest& manifest)
      : launch_(launch), request_(request), manifest_(manifest), list_(manifest.artifacts) {}

  void run(const NamedFiles::Matches& matches) && {
    gather(matches);
    describe_run();
    if (!request_.reference.empty()) {
      for (const SavedFile& file :
           read_saved_files(request_.reference, Manifest::load(request_.reference)))
        in_reference_.insert(file.digest());
    }
    std::set<fs::path> others;
    for (const auto& [path, output] : outputs_) others.insert(path);
    for (const formats::FoundCheckpoint& found : checkpoints_) {
      if (!add_checkpoint(found)) continue;
      for (const fs::path& file : found.files) others.erase(file);
    }
    for (const fs::path& path : others) {
      const Output& output = outputs_.at(path);
      if (output.is_named || !launch_.caches().hold(path)) add_other(path, output);
    }

    std::vector<SavedFile> files;
    for (auto& [order, file] : saved_) files.push_back(std::move(file));
    if (!request_.has_trained)
      list_.idle_on = finished_checkpoints(launch_, files, request_.made_optimizer);
    write_saved_files(request_.recording, files);
    list_.saved = files.size();
    list_.is_whole = true;
  }

 private:
  void gather(const NamedFiles::Matches& matches) {
    const auto add = [&](const fs::path& path, const Output& output) {
      if (!is_code(path)) outputs_.emplace(path, output);
    };
    for (const auto& [path, file] : launch_.history().present()) {
      // Weights may be saved among a library's downloads, which only the first run writes.
      const bool may_count = !file->stays || launch_.caches().hold(path);
      if (file->is_shared || (may_count && is_result(path, *file, status_of(path))))
        add(path, {file->first_offset, file});
    }
    for (const FolderSurvey::Change& change : launch_.unseen()) {
      if (change.is_there) add(change.path, {});
    }
    for (const std::vector<fs::path>& match : matches.written) {
      for (const fs::path& path : match) outputs_[path];
    }
    std::erase_if(outputs_, [&](const auto& output) {
      const std::string name = shown_name(output.first);
      const bool is_left_out = is_ignored(name, list_.ignored);
      if (is_left_out) list_.left_out.push_back(name);
      return is_left_out;
    });
    std::vector<fs::path> candidates;
    for (const auto& [path, output] : outputs_) {
      if (!is_link(output) && (!is_appended(output) || output.file->is_made))
        candidates.push_back(path);
    }
    checkpoints_ = formats::survey_files(candidates).checkpoints;
    mark_named(matches);
  }

  // In a named folder that holds checkpoints, the other files are judged as if it were not named.
  void mark_named(const NamedFiles::Matches& matches) {
    std::set<fs::path> in_checkpoints;
    for (const formats::FoundCheckpoint& found : checkpoints_)
      in_checkpoints.insert(found.files.begin(), found.files.end());
    const auto is_checkpoint = [&](const fs::path& path) { return in_checkpoints.contains(path); };
    for (const std::vector<fs::path>& match : matches.written) {
      const bool has_checkpoint = std::any_of(match.begin(), match.end(), is_checkpoint);
      for (const fs::path& path : match) {
        const auto output = outputs_.find(path);
        if (output != outputs_.end() && (!has_checkpoint || is_checkpoint(path)))
          output->second.is_named = true;
      }
    }
    for (const fs::path& path : matches.stale) add_once(list_.stale, shown_name(path));
    list_.unmatched = matches.unmatched;
  }

  // An id in the name of something that the run made may be in what it wrote, too.
  void describe_run() {
    constexpr size_t kMostIds = 64;
    constexpr int kDigitsOfStamp = 8;
    run_.started = static_cast<double>(manifest_.started_ns) / 1e9;
    run_.ended = static_cast<double>(launch_.journal().touched_ns()) / 1e9 + 1;
    run_.uuids.insert(request_.uuids.begin(), request_.uuids.end());
    run_.made_up_starts = request_.made_up_times;
    for (const fs::path& ours : {request_.recording, launch_.journal().folder()})
      run_.ids.push_back(ours.relative_path());
    for (const FileHistory::Step& step : launch_.history().steps()) {
      if (!step.file->is_made) continue;
      std::string name = fs::path(step.event.path).filename();
      if (const std::optional<size_t> start = formats::find_uuid(name))
        run_.uuids.insert(name.substr(*start, formats::kUuidStart));
      if (run_.ids.size() >= kMostIds) continue;
      // A time in any format, as in "0131_091502".
      if (S_ISDIR(step.event.mode) && std::count_if(name.begin(), name.end(), [](char c) {
                                        return c >= '0' && c <= '9';
                                      }) >= kDigitsOfStamp)
        add_once(run_.ids, name);
      std::replace_if(
          name.begin(), name.end(), [](char c) { return c == '-' || c == '.'; }, '_');
      for (const std::string& word : split(name, '_')) {
        if (formats::looks_like_id(word) &&
            word.find_first_not_of("0123456789") != std::string::npos)
          add_once(run_.ids, word);
      }
    }
  }

  SavedFile describe(const fs::path& path, const Output& output) const {
    const std::string name = shown_name(path);
    const bool stays = launch_.caches().hold(path);
    const bool is_cached = stays || launch_.caches().may_hold(path);
    // Hugging Face puts the times of its inputs into these. A draw in them shows in the result.
    const bool is_log = request_.logs.contains(path) || (is_cached && path.extension() == ".arrow");
    return {.name = name,
            .key = formats::without_stamps(name, run_),
            .role = is_log ? formats::FileRole::kLog : formats::role_of_file(name),
            .is_named = output.is_named,
            .is_appended = output.file != nullptr && output.file->is_only_appended_to(),
            .is_cached = is_cached,
            .stays = stays};
  }

  // False if it cannot be read as one, so that its files are compared as any others.
  bool add_checkpoint(const formats::FoundCheckpoint& found) {
    Output whole;
    for (const fs::path& file : found.files) {
      const auto output = outputs_.find(file);
      if (output == outputs_.end()) continue;
      whole.order = std::min(whole.order, output->second.order);
      whole.is_named |= output->second.is_named;
    }
    SavedFile saved = describe(found.path, whole);
    bool has_members = false;
    try {
      const formats::Checkpoint real = found.open();
      if (real.tensors.empty() && saved.stays) return false;
      saved.content = summary_of(real, run_);
      has_members = !real.members.empty();
      if (!saved.is_named) set_times_apart(real, saved, run_);
    } catch (const Error&) {
      return false;
    }
    saved.is_checkpoint = true;
    if (saved.role == formats::FileRole::kLog) saved.role = formats::FileRole::kRecord;
    for (const fs::path& file : found.files) {
      saved.size += fs::file_size(file);
      // What cannot be decoded is still the same if the bytes are.
      if (saved.content.unreadable.empty()) continue;
      saved.content.values.push_back(
          formats::value_of_bytes(open_source(file), formats::Standing::kDoubtful));
      saved.content.values.back().name += " of " + file.filename().string();
    }
    // A log in an archive may hold a secret that no value shows.
    if (!hide_secrets(saved) && (!has_members || saved.is_named)) keep_copy(saved, found);
    saved_.emplace(whole.order, std::move(saved));
    return true;
  }

  void add_other(const fs::path& path, const Output& output) {
    SavedFile saved = describe(path, output);
    saved.is_shared = output.file != nullptr && output.file->is_shared;
    try {
      if (saved.is_shared)
        throw Error("another program added rows to " + saved.name +
                    " while the run was writing to it");
      if (output.is_named) {
        saved.role = formats::FileRole::kPlain;
        saved.content = summary_of(checkpoint_of_bytes(path), run_);
        saved.size = fs::file_size(path);
        keep_copy(saved, {path, {path}});
      } else if (is_link(output)) {
        describe_link(saved, *output.file);
      } else {
        describe_content(saved, is_appended(output) ? appended_text(path, output.file->appended())
                                                    : open_source(path));
      }
    } catch (const Error& error) {
      if (saved.role != formats::FileRole::kLog)
        list_.unseen.push_back(std::string(error.what()) + "; leave it out with --ignore");
    }
    hide_secrets(saved);
    saved_.emplace(output.order, std::move(saved));
  }

  // True if the file holds a credential, so that no copy of it may be stored.
  bool hide_secrets(SavedFile& saved) const {
    bool has_secret = false;
    for (formats::PlainValue& value : saved.content.values) {
      std::string text = request_.without_secrets(value.text);
      has_secret |= text.find(kRedacted) != std::string::npos;
      if (text != value.text) value.numbers.clear();
      value.text = std::move(text);
    }
    return has_secret;
  }

  // Which file is linked as the best is a result. Which is the latest is bookkeeping.
  void describe_link(SavedFile& saved, const File& file) const {
    const std::vector<std::string> words = formats::words_of(fs::path(saved.name).stem().string());
    const bool is_latest = std::any_of(words.begin(), words.end(), [](const std::string& word) {
      return word == "latest" || word == "last" || word == "current";
    });
    formats::ValueSet values(saved.name, run_);
    values.add_as(is_latest ? formats::Meaning::kRunId : formats::Meaning::kResult, "(link)",
                  file.is_made ? file.target : shown_name(file.first_path));
    saved.content.values = std::move(values).finish();
    saved.is_link = true;
  }

  void describe_content(SavedFile& saved, const SourcePtr& content) {
    saved.size = content->size();
    const formats::PlainValue whole =
        formats::value_of_bytes(content, formats::Standing::kBookkeeping);
    if (saved.role == formats::FileRole::kLog) {
      if (!request_.has_trained)
        saved.content.values = formats::results_in_log(content, saved.name);
      return saved.content.values.push_back(whole);
    }
    // Like a table of metrics, a database gains rows with each run.
    if (saved.role == formats::FileRole::kPlain &&
        formats::looks_like_database(read_start(*content, 16)))
      saved.role = formats::FileRole::kRecord;
    // Every checkpoint of a trainer has the same large tokenizer.
    std::vector<formats::PlainValue>& known =
        values_[{whole.essence, fs::path(saved.name).filename()}];
    if (known.empty()) known = formats::values_of_file({content, saved.name}, run_);
    saved.content.values = known;
  }

  void keep_copy(SavedFile& saved, const formats::FoundCheckpoint& found) {
    if (saved.is_cached && !saved.is_named) return;
    const bool is_wanted = saved.is_named || !request_.has_trained ||
                           (request_.keeps_copies && !in_reference_.contains(saved.digest()));
    std::error_code error;
    if (!is_wanted) return;
    if (copied_bytes_ + saved.size > request_.room) {
      list_.lacked_room = true;
      return;
    }
    const auto place = [&](const fs::path& path) {
      const fs::path name = shown_name(path);
      return layout::artifacts(request_.recording) /
             (name.is_absolute() ? "outside" / name.relative_path() : name);
    };
    for (const fs::path& file : found.files) {
      fs::create_directories(place(file).parent_path(), error);
      if (!fs::copy_file(file, place(file), fs::copy_options::overwrite_existing, error)) return;
      list_.files.push_back(place(file).lexically_relative(layout::artifacts(request_.recording)));
    }
    copied_bytes_ += saved.size;
    saved.copy = place(found.path);
  }

  const LaunchLedger& launch_;
  const OutputRequest& request_;
  const Manifest& manifest_;
  ArtifactList& list_;
  formats::SavingRun run_;
  std::map<fs::path, Output> outputs_;
  std::vector<formats::FoundCheckpoint> checkpoints_;
  std::set<Digest> in_reference_;
  std::map<std::pair<Digest, std::string>, std::vector<formats::PlainValue>> values_;
  std::multimap<int64_t, SavedFile> saved_;  // in the order in which the run began them
  uint64_t copied_bytes_ = 0;
};

// What the ledger itself knows that it has missed.
void add_blind_spots(const LaunchLedger& launch, ArtifactList& list) {
  if (const preload::Header header = launch.journal().header(); header.failure != 0) {
    list.unseen.push_back(fmt::format("the command's changes to {} could not be recorded ({})",
                                      header.failed_path.data(), std::strerror(header.failure)));
  }
  list.unwatched = launch.unwatched_programs();
  for (const JournalEvent& event : launch.history().unwatched()) {
    if (event.act == Act::kUnwatchedPython && (event.other != "numpy" || list.patterns.empty())) {
      add_once(list.unseen,
               "a Python process ran without traindiff's hooks, so its training was not recorded. "
               "The hooks cannot load under python -I, -E or -S, or in a Python older than 3.9");
    }
  }
}

}  // namespace

void collect_outputs(const LaunchLedger& launch, const NamedFiles& named,
                     const OutputRequest& request, Manifest& manifest) {
  add_blind_spots(launch, manifest.artifacts);
  Collector(launch, request, manifest).run(named.find());
}

}  // namespace traindiff::workspace
