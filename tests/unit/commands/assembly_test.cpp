// The wholes that `compare` makes of shards, micro-batches and ranks.
#include <numeric>

#include "catch.hpp"
#include "commands/compare/faults/settings.hpp"
#include "commands/compare/joining.hpp"

using namespace traindiff;
using namespace traindiff::commands::parity;
using compare::Values;

namespace {

Values counting(size_t count) {
  Values values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

Part part(int rank, int64_t micro_batch, Shape shape, const std::string& content) {
  return {.rank = rank,
          .member = rank,
          .micro_batch = micro_batch,
          .name = content,
          .shape = std::move(shape),
          .digest = digest_of_text(content)};
}

std::vector<Shape> shapes_of(const Parts& parts) {
  std::vector<Shape> shapes;
  for (const Join& way : ways_to_join(parts)) shapes.push_back(way.assembly.shape);
  return shapes;
}

Assembly whole(const Shape& shape) {
  return ways_to_join({part(0, 0, shape, "x")}).front().assembly;
}

}  // namespace

TEST_CASE("shares are cut from a whole, and make it up again") {
  // Each rank has one column of each of two groups.
  const Assembly assembly{
      {2, 4},
      {2, 4},
      DType::kFloat32,
      {{0, "w", {{{0, 2}}, {{0, 1}, {2, 1}}}}, {1, "w", {{{0, 2}}, {{1, 1}, {3, 1}}}}}};
  CHECK(assembly.share_of(0, counting(8)) == Values{0, 2, 4, 6});
  CHECK(assembly.share_of(1, counting(8)) == Values{1, 3, 5, 7});
  Values again(8);
  for (size_t i = 0; i < 2; ++i)
    assembly.place(assembly.shares[i], assembly.share_of(i, counting(8)), again, false);
  CHECK(again == counting(8));
}

TEST_CASE("of shares that add up, the first is given it all") {
  Assembly assembly{
      {2}, {2}, DType::kFloat32, {{0, "g", box_at({}, {2})}, {1, "g", box_at({}, {2})}}};
  assembly.overlap = Assembly::Overlap::kSum;
  CHECK(assembly.share_of(0, {3, 4}) == Values{3, 4});
  CHECK(assembly.share_of(1, {3, 4}) == Values{0, 0});
}

TEST_CASE("ranks may hold other examples, the same, or other features") {
  const std::vector<Shape> apart = shapes_of({part(0, 0, {4, 6}, "x"), part(1, 0, {4, 6}, "y")});
  CHECK(apart.front() == Shape{8, 6});
  CHECK(std::count(apart.begin(), apart.end(), Shape{4, 12}) == 1);
  const std::vector<Shape> alike = shapes_of({part(0, 0, {4, 6}, "x"), part(1, 0, {4, 6}, "x")});
  CHECK(alike.at(1) == Shape{4, 6});
}

TEST_CASE("micro-batches that are padded to other lengths leave gaps") {
  Assembly joined =
      ways_to_join({part(0, 0, {1, 2, 1}, "x"), part(0, 1, {1, 1, 1}, "y")}).front().assembly;
  Assembly longer = whole({2, 3, 1});
  REQUIRE(pad_alike(joined, longer));
  CHECK(joined.coverage() == std::vector<bool>{true, true, false, true, false, false});
}

TEST_CASE("a layer's calls are paired one by one only where each micro-batch makes as many") {
  CHECK(by_call({part(0, 0, {1}, "a"), part(0, 0, {1}, "b"), part(0, 1, {1}, "c"),
                 part(0, 1, {1}, "d")})
            .size() == 2);
  CHECK(by_call({part(0, 0, {1}, "a"), part(0, 0, {1}, "b"), part(0, 1, {1}, "c")}).size() == 1);
}

TEST_CASE("examples are found in whatever order the ranks took them") {
  Assembly of_b = ways_to_join({part(0, 0, {2, 2}, "x"), part(1, 0, {2, 2}, "y")}).front().assembly;
  const auto order = order_of_examples(counting(8), whole({4, 2}), {0, 1, 4, 5, 2, 3, 6, 7}, of_b);
  REQUIRE(order == std::vector<int64_t>{0, 2, 1, 3});
  REQUIRE(reorder(of_b, 0, *order));
  CHECK(of_b.share_of(1, counting(8)) == Values{2, 3, 6, 7});
  CHECK_FALSE(
      order_of_examples(counting(8), whole({4, 2}), {0, 1, 0, 1, 2, 3, 6, 7}, whole({4, 2})));
  CHECK_FALSE(order_of_examples(Values(8, 1), whole({4, 2}), Values(8, 1), whole({4, 2})));
}

TEST_CASE("settings are compared under the names and conventions of each framework") {
  const Differences found =
      differing_settings({{"lr=0.001", "betas=(0.9, 0.95)", "eps=1e-08", "momentum=0"}},
                         {{"learning_rate=1e-3", "b1=0.9", "b2=0.999", "momentum=None"}});
  REQUIRE(found.size() == 1);
  CHECK(std::tie(found[0].name, found[0].a, found[0].b) == std::tuple("beta2", "0.95", "0.999"));
  CHECK(differing_across_frameworks({{"momentum=0.1", "padding=1"}},
                                    {{"momentum=0.9", "padding=SAME"}})
            .empty());
  CHECK(differing_across_frameworks({{"momentum=0.1"}}, {{"momentum=0.1"}}).size() == 1);
}

TEST_CASE("a line spells out a setting only by its name and B's value") {
  const FaultyPart::Setting eps{"eps", "1e-08", "1e-06"};
  CHECK(spells_out("adam_epsilon=1e-6,", eps));
  CHECK(spells_out("config = {\"eps\": 0.000001, \"lr\": 3}", eps));
  CHECK(spells_out("parser.add_argument(\"--adam-eps\", type=float, default=1E-6)", eps));
  CHECK_FALSE(spells_out("adam_epsilon=1e-8,", eps));
  CHECK_FALSE(spells_out("steps = 1e-6", eps));
  CHECK_FALSE(spells_out("x = 1  # eps=1e-6", eps));
  CHECK(spells_out("LEARNING_RATE = 3e-4", {"lr", "0.001", "0.0003"}));
  CHECK_FALSE(spells_out("limit = 1", {"clipping limit", "none", "1"}));
}

TEST_CASE("a group has B's value of a setting only under that name") {
  const FaultyPart::Setting decay{"weight_decay", "0", "0.1"};
  CHECK(has_value_of_b(Lines{{"lr=0.01", "weight_decay=1e-1"}}, decay));
  CHECK_FALSE(has_value_of_b(Lines{{"lr=0.1", "weight_decay=0"}}, decay));
  CHECK_FALSE(has_value_of_b(Lines{{"lr=0.1"}}, decay));
}
