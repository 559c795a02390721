#include "commands/bisect/setting_changes.hpp"

#include "catch.hpp"

using namespace traindiff;

TEST_CASE("compound values are bisected part by part") {
  const Settings good = {{"XLA_FLAGS", "--a=1 --b"},
                         {"PYTORCH_CUDA_ALLOC_CONF", "r:[1:2,3:4],m:8"}};
  const Settings bad = {
      {"XLA_FLAGS", "--c  --a=2"}, {"PYTORCH_CUDA_ALLOC_CONF", "r:[1:2,3:5],m:8"}, {"OTHER", ""}};
  const commands::SettingChanges changes(good, bad);
  REQUIRE(changes.all().size() == 5);
  CHECK(changes.all()[1].bad == "r:[1:2,3:5]");
  CHECK(changes.with({}) == good);
  CHECK(changes.with({0, 1, 2, 3, 4}) == bad);
  CHECK(changes.with({2}).at("XLA_FLAGS") == "--a=1 --b --c");
  CHECK(changes.with({3, 4}).at("XLA_FLAGS") == "--a=2");
}
