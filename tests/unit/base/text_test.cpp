#include "base/text.hpp"

#include "catch.hpp"

using namespace traindiff;

TEST_CASE("printable keeps text and disarms what would control a terminal") {
  CHECK(printable("größe 模型 🚀") == "größe 模型 🚀");
  CHECK(printable("a\x1b[2Jb\n") == "a\\x1b[2Jb\\x0a");
  CHECK(printable("\xff\xc2") == "\\xff\\xc2");
  CHECK(printable("\xc2\x9b") == "\\u009b");
}

TEST_CASE("shortened cuts between code points") {
  CHECK(shortened("模型模型模型模型模型", 7) == "模型...模型");
  CHECK(shortened("short", 7) == "short");
}

TEST_CASE("numbers and lists read as prose") {
  CHECK(grouped(1234567) == "1,234,567");
  CHECK(grouped(100) == "100");
  CHECK(counted(1, "step") == "1 step");
  CHECK(counted(2, "batch", "batches") == "2 batches");
  CHECK(listed({"a", "b", "c"}) == "a, b and c");
  CHECK(listed({"a", "b", "c", "d"}, 2) == "a, b and 2 more");
}

TEST_CASE("shell words are quoted only where needed") {
  CHECK(shell_command({"python", "a b.py", "it's", "", "$HOME"}) ==
        R"(python 'a b.py' 'it'\''s' '' '$HOME')");
}

TEST_CASE("text files are read whatever editor saved them") {
  CHECK(normalised_text("\xEF\xBB\xBFx\r\ny\rz") == "x\ny\nz");
  CHECK(normalised_text(std::string("\xFF\xFEx\0\xE9\0\x3D\xD8\x80\xDE", 10)) == "xé🚀");
}

TEST_CASE("a typo finds its word, and nonsense finds none") {
  CHECK(nearest_word("chekc", {"run", "check"}) == "check");
  CHECK(nearest_word("zzzzzz", {"run", "check"}).empty());
}
