#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "compare/layouts/tensor_map.hpp"

// The text of a map. docs/guide/compare.md has the syntax.
namespace traindiff::compare {

class MapFile {
 public:
  MapFile() = default;
  // Throws an Error that names the line and the cause.
  explicit MapFile(const fs::path& path);

  bool is_empty() const { return lines_.empty(); }

  // The links, with names and shapes checked. Those without a layout of the user's are in `open`.
  // A name may leave out its first parts, as long as that names one tensor.
  TensorMap resolve(const MapSide& a, const MapSide& b, std::vector<Link>& open) const;

 private:
  struct Line {
    int number = 0;
    Link link;  // one side is empty for a tensor that is left out
    bool has_layout = false;
  };

  std::string label_;
  std::vector<Line> lines_;
};

// What MapFile reads back as the same map.
std::string map_text(const TensorMap& map);

}  // namespace traindiff::compare
