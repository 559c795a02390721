#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "formats/checkpoint.hpp"
#include "formats/support/tree.hpp"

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

  // `folder` is where the checkpoint's files lie. An `opener` opens them in place of the tree.
  CheckpointBuilder(const std::string& label, fs::path folder, TreePtr tree, Opener opener = {});

  void set_format(std::string_view format);
  void set_packed() { checkpoint_.is_packed = true; }

  // An Error from `decode` gains the tensor's name; Undecodable marks the tensor unreadable.
  void add_tensor(const Name& name, const std::function<Array()>& decode);
  void add_unreadable(const Name& name, const std::string& reason);
  void add_scalar(const Name& name, std::string text);
  void add_member(NamedFile member);
  // All that another checkpoint holds, below `name`.
  void add_all(const Name& name, const Checkpoint& inner);

  // Opens a file of the checkpoint, which must lie in or below its folder. If it is missing, a
  // compressed one such as NAME.gz stands for it.
  SourcePtr open_part(const fs::path& relative);
  SourcePtr open_part(const fs::path& relative, uint64_t offset, uint64_t size);
  const fs::path& folder() const { return folder_; }
  const Tree& tree() const { return *tree_; }
  const Nesting& nesting() const { return nesting_; }
  size_t tensor_count() const;
  const Checkpoint& so_far() const { return checkpoint_; }

  Checkpoint finish() &&;

 private:
  void count_name(const Name& name);
  SourcePtr open_anew(const fs::path& path);

  Checkpoint checkpoint_;
  std::vector<std::string> routes_;
  std::vector<std::string> attribute_routes_;
  std::shared_ptr<const std::string> origin_;
  fs::path folder_;
  TreePtr tree_;
  Opener opener_;
  Nesting nesting_;
  uint64_t unpacked_before_;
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
