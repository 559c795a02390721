// Where a row's or a token's values lie in a tensor, and how far apart two such are.
#include "compare/passes/slice.hpp"

#include <cmath>

#include "catch.hpp"
#include "compare/passes/gap.hpp"

using namespace traindiff;
using namespace traindiff::compare;

namespace {

std::vector<uint64_t> elements_of(const std::vector<Slice>& slices) {
  std::vector<uint64_t> elements;
  slices.at(0).for_each_run([&](uint64_t first, uint64_t count) {
    for (uint64_t i = 0; i < count; ++i) elements.push_back(first + i);
  });
  return elements;
}

using Elements = std::vector<uint64_t>;

}  // namespace

TEST_CASE("a token is found in each usual layout") {
  const Frame frame{.rows = 2, .columns = 3};
  CHECK(elements_of(slices_of_token({2, 3, 2}, frame, 1, 1)) == Elements{8, 9});
  CHECK(elements_of(slices_of_token({6, 2}, frame, 1, 1)) == Elements{8, 9});
  CHECK(elements_of(slices_of_token({3, 2, 2}, {2, 3, true}, 1, 0)) == Elements{2, 3});
  CHECK(elements_of(slices_of_token({2, 4, 3}, frame, 0, 2)) == Elements{2, 5, 8, 11});
  CHECK(elements_of(slices_of_token({3, 3}, {1, 3}, 0, 1)) == Elements{3, 4, 5});
  CHECK(slices_of_token({2, 5}, frame, 0, 0).empty());
}

TEST_CASE("a row is found along its axis, or as a run of merged rows") {
  CHECK(elements_of(slices_of_row({2, 2}, {2}, 1)) == Elements{2, 3});
  CHECK(elements_of(slices_of_row({4, 3}, {2}, 1)) == Elements{6, 7, 8, 9, 10, 11});
  CHECK(slices_of_row({}, {2}, 0).empty());
}

TEST_CASE("masked scores do not swell the norm that a gap is measured by") {
  const Gap gap = gap_between(Values{3, 4, -3e38, -HUGE_VAL}, Values{3, 4.5, -1e9, -HUGE_VAL});
  CHECK(gap.share() == Approx(0.1));
  CHECK(std::isinf(gap_between(Values{1, 2}, Values{1, NAN}).distance));
  CHECK(gap_between(Values{1, -1e9}, Values{1, 0}).share() == Approx(1));
  CHECK(gap_between(Values{NAN}, Values{NAN}).shares_nan);
}

TEST_CASE("channels are moved only where the shapes allow it") {
  const Values values = {0, 1, 2, 3, 4, 5};
  CHECK(layouts_of(values, {2, 3}, {3, 2}, false).at(1) == Values{0, 3, 1, 4, 2, 5});
  CHECK(layouts_of(values, {2, 3}, {2, 3}, true).size() == 1);
  CHECK(layouts_of({0, 1, 2, 3}, {2, 2}, {2, 2}, false).size() == 1);
}
