#include "base/error.hpp"
#include "catch.hpp"
#include "packages/package_list.hpp"
#include "packages/version.hpp"

using namespace traindiff;
using namespace traindiff::packages;

TEST_CASE("versions are ordered as PEP 440 orders them") {
  const std::vector<std::string> rising = {
      "0.9",    "1.0.dev1", "1.0.dev20240101", "1.0a1.dev1", "1.0a1", "1.0b2", "1.0b2.post1",
      "1.0rc1", "1.0",      "1.0.post1.dev3",  "1.0.post1",  "1.0.1", "1.2",   "1.10",
      "2024.1", "1!0.1"};
  for (size_t i = 1; i < rising.size(); ++i) {
    INFO(rising[i]);
    CHECK(Version::parse(rising[i - 1]).value() < Version::parse(rising[i]).value());
  }
  CHECK(is_same_version("v1.4", "1.4.0"));
  CHECK(is_same_version("1.0-RC.1", "1.0rc1"));
  CHECK_FALSE(is_same_version("2.1+cpu", "2.1"));
  CHECK_FALSE(Version::parse("unknown"));
}

TEST_CASE("specifiers") {
  for (const auto& [version, specifier, holds] :
       std::vector<std::tuple<const char*, const char*, bool>>{{"2.1+cpu", "==2.1", true},
                                                               {"2.1", "==2.1+cpu", false},
                                                               {"1.26.4", ">=1.22,<2", true},
                                                               {"2.0rc1", "<2", false},
                                                               {"2.0rc1", "<2.0rc2", true},
                                                               {"1.0.post1", ">1.0", false},
                                                               {"1.4.9", "~=1.4.2", true},
                                                               {"1.5", "~=1.4.2", false},
                                                               {"1.5", "~=1.4", true},
                                                               {"1.10", "==1.1.*", false},
                                                               {"1", "==1.0.*", true},
                                                               {"1.1.3", "!=1.1.*", false},
                                                               {"unknown", "", true},
                                                               {"unknown", ">=1", false}}) {
    INFO(version << specifier);
    CHECK(satisfies(version, specifier) == holds);
  }
}

TEST_CASE("requirements and their markers") {
  const Requirement need =
      Requirement::parse("Scikit_Learn [all] (>= 1.2, <2) ; os_name == 'posix'").value();
  CHECK(need.text() == "scikit-learn[all]>=1.2,<2");
  CHECK(Requirement::parse("a @ https://host/a.whl;x ; extra == 'b'").value().url ==
        "https://host/a.whl;x");
  for (const char* text : {"a=1", "a b", "==1", "a[b", "a==x", "a @"})
    CHECK_FALSE(Requirement::parse(text));

  const Settings facts = {{"python_version", "3.10"}, {"os_name", "posix"}};
  CHECK(marker_holds("python_version > '3.9' and os_name in 'nt posix'", facts));
  CHECK(marker_holds("os_name=='nt' and extra=='a' or \"3.11\">python_version", facts));
  CHECK_FALSE(marker_holds("os_name=='nt' and (extra=='a' or python_version=='3.*')", facts));
  CHECK_FALSE(marker_holds("os_name not in 'posix'", facts));
  CHECK_THROWS_AS(marker_holds(std::string(100'000, '('), facts), Error);
}

TEST_CASE("a list of packages is told from a list of variables") {
  for (const char* text : {"six\nnumpy==1.26.4\n", "-r base.txt", "a>=1\nb=1", "a @ file:///a"})
    CHECK(is_requirements_text(text));
  for (const char* text :
       {"A=1", "HOME\nexport A==1\nB=2", "declare -x A=\"b\"", "A='\nb==1\n'", "A", ""})
    CHECK_FALSE(is_requirements_text(text));
}

TEST_CASE("names alone are packages unless one is a variable") {
  CHECK(is_requirements_text("numpy\nGDAL\ntyping_extensions\n"));
  CHECK_FALSE(is_requirements_text("http_proxy\nHF_TOKEN\n"));
  CHECK_FALSE(is_requirements_text("http_proxy\nPATH\n"));
}
