#include "formats/support/builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <tuple>
#include <unordered_set>

#include "base/text.hpp"
#include "formats/packing/compressed.hpp"
#include "formats/support/limits.hpp"

namespace traindiff::formats {
namespace {

constexpr size_t kLongestShownScalar = 120;

// One bare array has no name of its own.
std::string tensor_name(const Name& name) {
  return name.text.empty() && name.route.empty() ? "array" : name.text;
}

// The second tensor that is called "w" becomes "w#2".
void keep_apart(std::vector<Tensor>& tensors, const std::vector<std::string>& routes) {
  // Sorted hashes settle the usual case, in which no names collide, without a copy of each.
  std::vector<size_t> hashes;
  hashes.reserve(tensors.size());
  for (const Tensor& tensor : tensors) hashes.push_back(std::hash<std::string>()(tensor.name));
  std::sort(hashes.begin(), hashes.end());
  if (std::adjacent_find(hashes.begin(), hashes.end()) == hashes.end()) return;

  std::unordered_set<std::string> taken;
  for (const Tensor& tensor : tensors) taken.insert(tensor.name);

  std::vector<size_t> order(tensors.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t left, size_t right) {
    return std::tie(tensors[left].name, routes[left]) <
           std::tie(tensors[right].name, routes[right]);
  });
  const std::string* first = nullptr;
  size_t number = 1;
  for (const size_t index : order) {
    std::string& name = tensors[index].name;
    if (first == nullptr || name != *first) {
      first = &name;
      number = 1;
      continue;
    }
    do {
      name = fmt::format("{}#{}", *first, ++number);
    } while (!taken.insert(name).second);
  }
}

}  // namespace

Name Name::child(std::string_view key) const {
  Name result(text.empty() && route.empty() ? std::string(key) : fmt::format("{}.{}", text, key));
  result.route = fmt::format("{}k{}", route, key.size());
  result.is_attribute = is_attribute;
  return result;
}

Name Name::as_attribute() const {
  Name result = *this;
  result.is_attribute = true;
  return result;
}

Name Name::child(int64_t index) const {
  Name result = child(std::to_string(index));
  result.route += 'i';
  return result;
}

CheckpointBuilder::CheckpointBuilder(const std::string& label, fs::path folder, TreePtr tree,
                                     Opener opener)
    : checkpoint_{label},
      origin_(std::make_shared<std::string>(label)),
      folder_(std::move(folder)),
      tree_(std::move(tree)),
      opener_(std::move(opener)),
      nesting_(tree_->nesting()),
      unpacked_before_(nesting_.unpacked()) {}

void CheckpointBuilder::set_format(std::string_view format) { checkpoint_.format = format; }

void CheckpointBuilder::count_name(const Name& name) {
  name_bytes_ += name.text.size() + name.route.size();
  check_limit(name_bytes_, kMostNameBytes, "bytes of names");
  check_limit(tensor_count(), kMostEntries, "tensors");
}

size_t CheckpointBuilder::tensor_count() const {
  return checkpoint_.tensors.size() + checkpoint_.attributes.size() + checkpoint_.unreadable.size();
}

void CheckpointBuilder::add_tensor(const Name& name, const std::function<Array()>& decode) {
  Array array;
  try {
    array = decode();
    const uint64_t needed = checked_element_count(array.shape) * dtype_size(array.dtype);
    if (array.values->size() != needed) {
      throw Error(fmt::format("its header gives it a shape and dtype of {}, but {} of data",
                              counted(needed, "byte"), counted(array.values->size(), "byte")));
    }
  } catch (const Undecodable& reason) {
    return add_unreadable(name, reason.what());
  } catch (const Error& error) {
    throw Error(fmt::format("tensor '{}': {}", shortened(tensor_name(name), 200), error.what()));
  }
  count_name(name);
  (name.is_attribute ? checkpoint_.attributes : checkpoint_.tensors)
      .push_back({tensor_name(name), array.dtype, std::move(array.shape), std::move(array.values),
                  std::nullopt, origin_});
  (name.is_attribute ? attribute_routes_ : routes_).push_back(name.route);
}

void CheckpointBuilder::add_unreadable(const Name& name, const std::string& reason) {
  count_name(name);
  checkpoint_.unreadable.push_back({tensor_name(name), shortened(reason, 300)});
}

void CheckpointBuilder::add_scalar(const Name& name, std::string text) {
  // A flood of them is no reason to refuse the tensors, so the rest share one digest.
  if (checkpoint_.scalars.size() >= kMostEntries) {
    further_scalars_ = digest_of_text(further_scalars_.value_or(Digest()).hex() + name.text + text);
    return;
  }
  count_name(name);
  checkpoint_.scalars.push_back({name.text, std::move(text)});
}

void CheckpointBuilder::add_member(NamedFile member) {
  checkpoint_.members.push_back(std::move(member));
}

void CheckpointBuilder::add_all(const Name& name, const Checkpoint& inner) {
  const auto add_tensors = [&](const Name& below, const std::vector<Tensor>& tensors) {
    for (const Tensor& each : tensors)
      add_tensor(below.child(each.name), [&] {
        return Array{each.dtype, each.shape, each.values};
      });
  };
  add_tensors(name, inner.tensors);
  add_tensors(name.as_attribute(), inner.attributes);
  for (const UnreadableTensor& each : inner.unreadable)
    add_unreadable(name.child(each.name), each.reason);
  for (const Scalar& each : inner.scalars) add_scalar(name.child(each.name), each.text);
  for (NamedFile member : inner.members) {
    member.name = name.text / member.name;
    add_member(std::move(member));
  }
}

SourcePtr CheckpointBuilder::open_anew(const fs::path& path) {
  const auto open = [&](const fs::path& file) {
    SourcePtr content = opener_ ? opener_(file) : tree_->open(file);
    checkpoint_.files.push_back(file);
    return content;
  };
  if (tree_->has(path)) return open(path);
  for (const std::string_view suffix : kCompressionSuffixes) {
    const fs::path twin = fs::path(path) += suffix;
    if (!tree_->has_file(twin)) continue;
    set_packed();
    return unpacked_file({open(twin), twin, nesting_}).content;
  }
  return open(path);
}

SourcePtr CheckpointBuilder::open_part(const fs::path& relative) {
  const fs::path normal = relative.lexically_normal();
  if (normal.empty() || normal.is_absolute() || *normal.begin() == "..") {
    throw Error(fmt::format("it refers to '{}', which lies outside its folder", relative.string()));
  }
  SourcePtr& part = parts_[normal];
  if (!part) part = open_anew(folder_ / normal);
  return part;
}

SourcePtr CheckpointBuilder::open_part(const fs::path& relative, uint64_t offset, uint64_t size) {
  const SourcePtr whole = open_part(relative);
  try {
    return slice(whole, offset, size);
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", relative.string(), error.what()));
  }
}

Checkpoint CheckpointBuilder::finish() && {
  if (further_scalars_)
    checkpoint_.scalars.push_back({"(further values)", summarised("values", *further_scalars_)});
  keep_apart(checkpoint_.tensors, routes_);
  keep_apart(checkpoint_.attributes, attribute_routes_);
  if (checkpoint_.tensors.empty()) checkpoint_.tensors.swap(checkpoint_.attributes);
  std::sort(checkpoint_.files.begin(), checkpoint_.files.end());
  checkpoint_.unpacked_bytes = nesting_.unpacked() - unpacked_before_;
  return std::move(checkpoint_);
}

std::string summarised(std::string_view what, const Digest& digest) {
  return fmt::format("{} (digest {})", what, digest.hex().substr(0, 12));
}

std::string string_scalar(std::string_view text) {
  if (text.size() <= kLongestShownScalar) return fmt::format("'{}'", text);
  return summarised("text of " + counted(text.size(), "byte"), digest_of_text(text));
}

std::string bytes_scalar(const SourcePtr& bytes) {
  const Tensor tensor{"bytes", DType::kUInt8, {static_cast<int64_t>(bytes->size())}, bytes};
  return summarised(counted(bytes->size(), "byte"), digest_of(tensor));
}

}  // namespace traindiff::formats
