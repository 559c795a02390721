#include "experiment/boundary.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include "catch.hpp"
#include "experiment/ties.hpp"

using namespace traindiff::experiment;

TEST_CASE("a boundary is as narrow as the testable releases allow") {
  std::mt19937 random(1);
  for (int trial = 0; trial < 500; ++trial) {
    const size_t last = 1 + random() % 20;
    const size_t first_bad = 1 + random() % last;
    const auto broken = trial % 2 == 0 ? 0 : random();
    const auto is_broken = [&](size_t place) {
      return place > 0 && place < last && (broken >> place & 1U) != 0;
    };
    Boundary expected{first_bad - 1, first_bad};
    while (is_broken(expected.before)) --expected.before;
    while (is_broken(expected.after)) ++expected.after;

    Boundary boundary{0, last};
    int questions = 0;
    narrow(boundary, [&](size_t place) {
      ++questions;
      return is_broken(place)    ? Stand::kUntestable
             : place < first_bad ? Stand::kBefore
                                 : Stand::kAfter;
    });

    REQUIRE(std::pair(boundary.before, boundary.after) ==
            std::pair(expected.before, expected.after));
    REQUIRE((broken != 0 || questions <= 5));
  }
}

TEST_CASE("one of 30 likely changes takes five questions, and one to try it alone") {
  std::vector<double> chances(30, 1.0);
  chances.resize(230, 0.5 / 200);
  Choice all(chances.size());
  std::iota(all.begin(), all.end(), 0);
  for (size_t culprit = 0; culprit < all.size(); ++culprit) {
    int questions = 0;
    const Choice found = smallest_with_effect(all, chances, [&](const Choice& tried) {
      ++questions;
      return std::count(tried.begin(), tried.end(), culprit) > 0;
    });
    REQUIRE(found == Choice{culprit});
    REQUIRE(questions <= (culprit < 30 ? 6 : 14));
  }
}

TEST_CASE("changes follow what they need, and those that need each other are one unit") {
  Ties ties(5);
  for (const auto& [change, needed] : {std::pair(0, 1), {1, 2}, {2, 1}, {2, 4}})
    ties.add(change, needed);

  CHECK(ties.units({3, 0, 1, 2, 4}) == std::vector<Choice>{{3}, {4}, {1, 2}, {0}});
  CHECK(ties.with_needed({1}) == Choice{1, 2, 4});
  CHECK(ties.with_dependents({2}) == Choice{0, 1, 2});
}
