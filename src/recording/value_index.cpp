#include "recording/value_index.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "recording/layout.hpp"
#include "tensor/file.hpp"

namespace traindiff::inline recording {
namespace {

using Json = nlohmann::json;

Json json_of(const Digest& digest) { return {digest.high, digest.low}; }
Digest digest_in(const Json& json) { return {json.at(0), json.at(1)}; }

Json json_of(const Sample& sample) { return {sample.index, sample.a, sample.b}; }
Sample sample_in(const Json& json) { return {json.at(0), json.at(1), json.at(2)}; }

// JSON has no NaN, so the maxima go as their bits.
Json json_of(const Deviation& deviation) {
  Json json = {{"mismatched", deviation.mismatched},
               {"max_abs", std::bit_cast<uint64_t>(deviation.max_abs)},
               {"max_rel", std::bit_cast<uint64_t>(deviation.max_rel)},
               {"samples", Json::array()}};
  if (deviation.max_ulp) json["max_ulp"] = *deviation.max_ulp;
  if (deviation.worst) json["worst"] = json_of(*deviation.worst);
  for (const Sample& sample : deviation.samples) json["samples"].push_back(json_of(sample));
  return json;
}

Deviation deviation_in(const Json& json) {
  Deviation deviation{json.at("mismatched"),
                      std::bit_cast<double>(json.at("max_abs").get<uint64_t>()),
                      std::bit_cast<double>(json.at("max_rel").get<uint64_t>())};
  if (json.contains("max_ulp")) deviation.max_ulp = json.at("max_ulp").get<uint64_t>();
  if (json.contains("worst")) deviation.worst = sample_in(json.at("worst"));
  for (const Json& sample : json.at("samples")) deviation.samples.push_back(sample_in(sample));
  return deviation;
}

Deviation mirrored(Deviation deviation) {
  if (deviation.worst) std::swap(deviation.worst->a, deviation.worst->b);
  for (Sample& sample : deviation.samples) std::swap(sample.a, sample.b);
  return deviation;
}

}  // namespace

ValueIndex::ValueIndex(fs::path recording) : recording_(std::move(recording)) {
  read_new_lines();
  if (std::error_code ignored; fs::exists(layout::lender(recording_), ignored))
    lender_ = std::make_unique<ValueIndex>(layout::lender(recording_));
}

void ValueIndex::read_new_lines() {
  std::ifstream file(layout::value_index(recording_));
  file.seekg(static_cast<std::streamoff>(read_up_to_));
  for (std::string line; std::getline(file, line) && !file.eof();) {
    read_up_to_ += line.size() + 1;
    apply(line);
  }
}

void ValueIndex::apply(const std::string& line) {
  try {
    const Json json = Json::parse(line);
    if (json.contains("stored")) {
      const Location location{json.at("file"), json.at("offset"), json.at("size")};
      if (locations_.emplace(digest_in(json.at("stored")), location).second)
        stored_bytes_ += location.size;
    } else if (json.contains("dropped")) {
      std::erase_if(locations_,
                    [&, file = json.at("dropped").get<std::string>()](const auto& each) {
                      if (each.second.file == file) stored_bytes_ -= each.second.size;
                      return each.second.file == file;
                    });
    } else if (json.contains("deviation")) {
      const auto dtype = dtype_named(json.at("dtype").get<std::string>());
      if (!dtype) return;
      deviations_.emplace(
          ValuePair{digest_in(json.at("a")), digest_in(json.at("b")), *dtype, json.at("shape")},
          deviation_in(json.at("deviation")));
    } else {
      has_overflowed_ |= json.contains("overflow");
    }
  } catch (const Json::exception&) {
    return;  // A writer was killed in this line. That costs a figure, and no verdict.
  }
}

bool ValueIndex::has(const Digest& digest) const {
  return locations_.contains(digest) || (lender_ && lender_->has(digest));
}

SourcePtr ValueIndex::find(const Digest& digest) const {
  const auto found = locations_.find(digest);
  if (found == locations_.end()) return lender_ ? lender_->find(digest) : nullptr;
  const auto& [file, offset, size] = found->second;
  try {
    SourcePtr& opened = opened_[file];
    if (!opened) opened = open_source(recording_ / file);
    return slice(opened, offset, size);
  } catch (const Error&) {
    return nullptr;
  }
}

std::optional<Deviation> ValueIndex::deviation(const ValuePair& pair) const {
  if (const auto found = deviations_.find(pair); found != deviations_.end()) return found->second;
  const auto found = deviations_.find({pair.b, pair.a, pair.dtype, pair.shape});
  return found == deviations_.end() ? std::nullopt : std::optional(mirrored(found->second));
}

void ValueIndex::edit(const std::function<void()>& work) {
  const fs::path path = layout::value_index(recording_);
  fs::create_directories(path.parent_path());
  // Closing any descriptor of a file gives up its lock, so the lock has a file of its own.
  const FileDescriptor lock = open_file(path.string() + ".lock", O_RDWR | O_CREAT);
  while (::lockf(lock.get(), F_LOCK, 0) != 0) {
    if (errno != EINTR) throw_system_error("lock " + path.string());
  }
  read_new_lines();
  work();
  const std::string lines = std::exchange(unwritten_, {});
  write_all(open_file(path, O_WRONLY | O_CREAT | O_APPEND), lines, path);
  read_up_to_ = fs::file_size(path);
}

void ValueIndex::append(const std::string& line) {
  apply(line);
  unwritten_ += line + '\n';
}

void ValueIndex::add(const Digest& digest, const fs::path& file, uint64_t offset, uint64_t size) {
  append(Json{
      {"stored", json_of(digest)},
      {"file", file.lexically_relative(recording_).string()},
      {"offset", offset},
      {"size",
       size}}.dump());
}

void ValueIndex::add_deviation(const ValuePair& pair, const Deviation& deviation) {
  append(Json{{"a", json_of(pair.a)},
              {"b", json_of(pair.b)},
              {"dtype", dtype_name(pair.dtype)},
              {"shape", pair.shape},
              {"deviation", json_of(deviation)}}
             .dump());
}

void ValueIndex::add_overflow() {
  if (!has_overflowed_) append(Json{{"overflow", true}}.dump());
}

void ValueIndex::drop(const fs::path& file) {
  append(Json{{"dropped", file.lexically_relative(recording_).string()}}.dump());
}

}  // namespace traindiff::inline recording
