// Below one root folder: NAME.pkl, a pickle, and NAME/KEY for each storage that it refers to.
#include "formats/torch/archive.hpp"

#include <set>
#include "base/text.hpp"
#include "formats/numpy/pickled_arrays.hpp"
#include "formats/support/limits.hpp"
#include "formats/torch/modules.hpp"
#include "formats/torch/tensors.hpp"

namespace traindiff::formats {
namespace {

struct ArchivedPickle {
  Heap heap;
  Value root;
  Storages storages;
};

ArchivedPickle load_pickle(const ZipArchive& archive, const std::string& name) {
  const std::optional<std::string> root = root_of_records(archive);
  if (!root) throw Error("it is not an archive of torch.save");
  ArchivedPickle pickle;
  Cursor cursor(archive.open(*root + name + ".pkl"));
  pickle.root = unpickle(cursor, pickle.heap).root;
  pickle.storages.open = [&archive, folder = *root + name + "/"](const std::string& key) {
    return archive.open(folder + key);
  };
  const std::string order = *root + "byteorder";
  pickle.storages.big_endian =
      archive.contains(order) && read_start(*archive.open(order), 8) == "big";
  return pickle;
}

// Tracing bakes numbers into the code. LibTorch's archives declare classes, and have no methods.
void add_script_code(const ZipArchive& archive, const std::string& root, const Name& name,
                     CheckpointBuilder& builder) {
  std::multiset<std::string> digests;
  for (const ZipArchive::Member& member : archive.members()) {
    if (!member.name.starts_with(root + "code/") || !member.name.ends_with(".py")) continue;
    check_header_size(member.size);
    const std::string code = read_start(*archive.open(member.name), member.size);
    if (code.find("def ") != std::string::npos) digests.insert(digest_of_text(code).hex());
  }
  if (digests.empty()) return;
  const Digest all = digest_of_text(joined({digests.begin(), digests.end()}, ""));
  builder.add_scalar(name.child("(code)"), summarised("TorchScript", all));
}

}  // namespace

// Anybody's zip of a folder may have a "data.pkl" in it, too.
std::optional<std::string> root_of_records(const ZipArchive& archive) {
  std::optional<std::string> root;
  for (const ZipArchive::Member& member : archive.members()) {
    if (member.name.starts_with("__MACOSX/")) continue;
    if (!root) root = member.name.substr(0, member.name.find('/') + 1);
    if (!member.name.starts_with(*root)) root = "";
  }
  if (root && (archive.contains(*root + "version") || archive.contains(*root + ".data/version")))
    return root;
  return std::nullopt;
}

bool is_torch_archive(const ZipArchive& archive) {
  const std::optional<std::string> root = root_of_records(archive);
  return root && archive.contains(*root + "data.pkl");
}

void read_torch_archive(const ZipArchive& archive, const Name& name, CheckpointBuilder& builder) {
  const ArchivedPickle data = load_pickle(archive, "data");
  const std::string root = root_of_records(archive).value();
  Walker(builder, {tensor_interpreter(data.storages), interpret_numpy, interpret_module,
                   script_module_interpreter(archive, root)})
      .visit(name, data.root);

  add_script_code(archive, root, name, builder);
  for (const ZipArchive::Member& member : archive.members()) {
    if (!member.name.substr(std::min(root.size(), member.name.size())).starts_with("extra/"))
      continue;
    builder.add_scalar(name.child(member.name.substr(root.size())),
                       bytes_scalar(archive.open(member)));
  }

  // A frozen TorchScript module keeps its weights here, under the names that its code uses.
  if (!archive.contains(root + "constants.pkl")) return;
  const ArchivedPickle constants = load_pickle(archive, "constants");
  Walker walker(builder, {tensor_interpreter(constants.storages)});
  size_t index = 0;
  for (const Value& constant : as_sequence(constants.root)) {
    walker.visit(name.child("CONSTANTS").child("c" + std::to_string(index++)), constant);
  }
}

Array read_archived_tensor(const ZipArchive& archive) {
  const ArchivedPickle data = load_pickle(archive, "data");
  return torch_array(data.root, data.storages);
}

}  // namespace traindiff::formats
