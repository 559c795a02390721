#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "formats/checkpoint.hpp"

namespace traindiff::formats {

// A valid tensor that cannot be decoded here. It costs that tensor, where an Error costs the file.
class Undecodable : public Error {
 public:
  using Error::Error;
};

// A place in a tree of containers. Two places can read alike, as {"a.b": x} and {"a": {"b": y}}
// do; `route` then ranks them in a way that does not depend on the order in the file.
struct Name {
  Name() = default;
  Name(std::string whole) : text(std::move(whole)) {}

  Name child(std::string_view key) const;
  Name child(int64_t index) const;

  Name as_attribute() const;

  std::string text;
  std::string route;
  bool is_attribute = false;  // see Checkpoint::attributes
};

struct Array {
  DType dtype = DType::kFloat32;
  Shape shape;
  SourcePtr values;
};

// Takes what a reader finds, checks it, and keeps colliding names apart.
class CheckpointBuilder {
 public:
  using Opener = std::function<SourcePtr(const fs::path&)>;

  // `folder` is where the checkpoint's other files lie; `depth` counts the checkpoints around it.
  CheckpointBuilder(const std::string& label, fs::path folder, Opener opener, size_t depth = 0);

  void set_format(std::string_view format);

  // An Error from `decode` gains the tensor's name; Undecodable marks the tensor unreadable.
  void add_tensor(const Name& name, const std::function<Array()>& decode);
  void add_unreadable(const Name& name, const std::string& reason);
  void add_scalar(const Name& name, std::string text);

  // Opens a file of the checkpoint, which must lie in or below its folder.
  SourcePtr open_part(const fs::path& relative);
  SourcePtr open_part(const fs::path& relative, uint64_t offset, uint64_t size);
  const fs::path& folder() const { return folder_; }
  size_t depth() const { return depth_; }
  size_t tensor_count() const;
  const Checkpoint& so_far() const { return checkpoint_; }

  Checkpoint finish() &&;

 private:
  void count_name(const Name& name);

  Checkpoint checkpoint_;
  std::vector<std::string> routes_;
  std::vector<std::string> attribute_routes_;
  std::shared_ptr<const std::string> origin_;
  fs::path folder_;
  Opener opener_;
  size_t depth_;
  std::map<fs::path, SourcePtr> parts_;
  uint64_t name_bytes_ = 0;
  std::optional<Digest> further_scalars_;
};

// The text of a scalar that is too long to show: what it is, and its digest.
std::string summarised(std::string_view what, const Digest& digest);

// A string as a scalar: quoted, or summarised if it is long.
std::string string_scalar(std::string_view text);
std::string bytes_scalar(const SourcePtr& bytes);

}  // namespace traindiff::formats
