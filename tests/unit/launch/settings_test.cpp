#include "catch.hpp"
#include "launch/settings/env_file.hpp"
#include "launch/settings/secrets.hpp"

using namespace traindiff;

namespace {

Settings parsed(std::string_view text) { return launch::parse_env_file(text, "f.env"); }

}  // namespace

TEST_CASE("env files are read as each tool writes them") {
  const std::string text = GENERATE(
      std::string("A=1\nFLAGS=--x=1 --y\n"),
      std::string("\xEF\xBB\xBF# saved on Windows\r\n\r\nA = 1  # one\r\n  FLAGS=\"--x=1 --y\""),
      std::string("declare -x A=\"1\"\ndeclare -x OLDPWD\ndeclare -x FLAGS=\"--x=1 --y\"\n"),
      std::string("export A='1'\nexport FLAGS=--x=1\\ --y\n"),
      std::string("export A=1 FLAGS='--x=1 --y'  # both\n"),
      std::string("typeset -gx A=1;\nexport B=2\nunset B\nexport FLAGS=$'--x=1\\040--y'\n"),
      std::string("A=1\nFLAGS=--x=${A} ${NO_SUCH_VARIABLE:---y}\nNOT_IN_THE_ENVIRONMENT\n"),
      std::string("A=1\0FLAGS=--x=1 --y\0", 20));
  CHECK(parsed(text) == Settings{{"A", "1"}, {"FLAGS", "--x=1 --y"}});
}

TEST_CASE("the output of env is taken literally") {
  const Settings found = parsed(
      "PATH=/bin\nPS1=\"\\u # ${x}\nNOTE=two\nlines\nBASH_FUNC_f%%=() {  "
      "a=1\nb=2\n}\nZ=1\n_=/bin/env\n");
  CHECK(found == Settings{{"PATH", "/bin"},
                          {"PS1", "\"\\u # ${x}"},
                          {"NOTE", "two\nlines"},
                          {"Z", "1"},
                          {"_", "/bin/env"}});
}

TEST_CASE("quoted values keep what is special elsewhere") {
  CHECK(parsed("declare -x A=\"say \\\"\\$5\\\" # a\\nb\nc\"").at("A") == "say \"$5\" # a\\nb\nc");
  CHECK(parsed("export A='it'\\''s ${B}'").at("A") == "it's ${B}");
  CHECK(parsed("A=a#b").at("A") == "a#b");
}

TEST_CASE("an env file that cannot be read names its line") {
  CHECK_THROWS_WITH(parsed("A=1\nB: 2\n"), mentions("f.env:2: expected NAME=VALUE"));
  CHECK_THROWS_WITH(parsed("A=\"1\nB=2\n"), mentions("f.env:1: the quote \" is never closed"));
  CHECK_THROWS_WITH(parsed("export A=$(id)"), mentions("runs no command"));
}

TEST_CASE("secrets in a command are hidden, inside a shell's command line too") {
  using Words = std::vector<std::string>;
  CHECK(launch::storable_command({"sh", "-c", "t  --api-key abc --db=pg://u:p@h KEY=1", ""}, {}) ==
        Words{"sh", "-c", "t  --api-key <redacted> --db=pg://<redacted>@h KEY=<redacted>", ""});
}

TEST_CASE("secrets are told from settings") {
  for (const char* name : {"GITHUB_TOKEN", "db_password", "OPENAI_API_KEY", "SENTRY_DSN"}) {
    CHECK(launch::storable_value(name, "x") == kRedacted);
  }
  for (const char* value : {"https://u:p@host", "Server=a;Password=b", R"({"api_key": "k"})"}) {
    CHECK(launch::storable_value("CONFIG", value) == kRedacted);
  }
  for (const char* name : {"TOKENIZERS_PARALLELISM", "MAX_TOKENS", "PWD", "KEYBOARD"}) {
    CHECK(launch::storable_value(name, "x") == "x");
  }
}
