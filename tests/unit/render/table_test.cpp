#include "render/table.hpp"

#include "base/text.hpp"
#include "catch.hpp"
#include "result/change.hpp"

using namespace traindiff;

namespace {

std::string name_of(int layer) {
  return "transformer.layers." + std::to_string(layer) + ".attention.query_projection.weight";
}

render::Table layers() {
  render::Table table({{"tensor"}, {"kind"}, {"max abs", true}, {"max ULP", true, true}});
  for (int layer = 0; layer < 3; ++layer) table.add_row({name_of(layer), "parameter", "0.5", "7"});
  return table;
}

}  // namespace

TEST_CASE("a table gives every name in full, at any width") {
  for (size_t width = 38; width < 120; ++width) {
    const std::vector<std::string> lines = layers().lines(width).rows;
    for (int layer = 0; layer < 3; ++layer)
      CHECK(joined(lines, "\n").find(name_of(layer)) != std::string::npos);
    for (const std::string& line : lines) CHECK(line.size() <= std::max(width, name_of(0).size()));
  }
}

TEST_CASE("a table wraps its titles, then gives up an optional column, then breaks its rows") {
  CHECK(layers().lines(100).titles.size() == 1);
  CHECK(layers().lines(100).titles.back().ends_with("max abs  max ULP"));
  CHECK(layers().lines(76).titles.size() == 2);
  CHECK(layers().lines(76).titles.back().ends_with("abs  ULP"));
  CHECK(layers().lines(72).titles.back().ends_with("abs"));
  CHECK(layers().lines(72).rows.size() == 3);
  CHECK(layers().lines(60).rows.size() == 6);
}

TEST_CASE("two long values that differ in the middle are told apart") {
  const std::string half(60, 'x');
  const std::string text = describe({{"PATH", half + "/old/" + half, half + "/new/" + half}});
  CHECK(text.find("/old/") != std::string::npos);
  CHECK(text.find("/new/") != std::string::npos);
  CHECK(text.size() < 110);
}
