#include "formats/pickle_file.hpp"

#include <algorithm>
#include <array>

#include "formats/numpy/pickled_arrays.hpp"
#include "formats/support/trailer.hpp"
#include "formats/torch/modules.hpp"
#include "formats/torch/tensors.hpp"

namespace traindiff::formats {

bool looks_like_pickle(std::string_view head) {
  if (head.size() >= 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5) return true;
  // Protocols 0 and 1 have no mark; this is how their containers, objects and arrays begin.
  constexpr std::array<std::string_view, 11> kStarts = {"(dp",
                                                        "(lp",
                                                        "}q",
                                                        "]q",
                                                        "(cnumpy",
                                                        "cnumpy",
                                                        "ctorch",
                                                        "cjax",
                                                        "ccollections\n",
                                                        "ccopy_reg\n",
                                                        "L119547037146038801333356"};
  return std::any_of(kStarts.begin(), kStarts.end(),
                     [&](std::string_view start) { return head.starts_with(start); });
}

// One open file can take several dumps; the later ones are named "1", "2" and so on.
void read_pickle_file(const SourcePtr& file, CheckpointBuilder& builder) {
  Cursor cursor(file);
  // In protocols 0 and 1 a dump may start with almost anything.
  const bool is_marked = cursor.peek(1) == "\x80";
  const auto starts = [&](std::string_view head) {
    return !is_marked || head == "\x80" || looks_like_pickle(head);
  };
  read_one_pickle(cursor, {}, builder);
  for (int64_t index = 1; has_another_record(cursor, starts, {}, builder); ++index) {
    read_one_pickle(cursor, Name().child(index), builder);
  }
}

void read_one_pickle(Cursor& cursor, const Name& name, CheckpointBuilder& builder) {
  Heap heap;
  const auto after_build = [&](Node& object) { complete_joblib_array(object, cursor, heap); };
  LegacySave content{unpickle(cursor, heap, after_build).root};
  if (is_legacy_magic(content.root)) {
    builder.set_format("torch.save");
    content = read_legacy_save(cursor, heap);
  }
  Walker(builder, {tensor_interpreter(content.storages), interpret_numpy, interpret_module})
      .visit(name, content.root);
}

}  // namespace traindiff::formats
