"""Programs that users compile against traindiff."""

import shutil

import pytest
from conftest import AGENT, BIN, ROOT
from manual import programs

RUNTIME = AGENT.parent


def test_an_outside_project_uses_the_installed_package(work):
    prefix = work.root / "a prefix"
    assert work.execute("cmake", "--install", BIN.parent, "--prefix", prefix).returncode == 0
    shutil.copy(ROOT / "tests/scripts/native_training.c", work.folder)
    work.write(
        "CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.22)
        project(outside C)
        find_package(traindiff 0.1 REQUIRED)
        add_executable(train native_training.c)
        target_link_libraries(train PRIVATE traindiff::recorder)
        """,
    )
    for words in (("-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}"), ("--build", "build")):
        process = work.execute("cmake", *words)
        assert process.returncode == 0, process.stdout + process.stderr
    assert str(prefix) in work.execute("ldd", "build/train").stdout
    process = work.execute(prefix / "bin/traindiff", "check", "--", "build/train", "3")
    assert process.stdout.startswith("IDENTICAL"), process.stdout + process.stderr


# `tools/dev score installs` builds the one that needs LibTorch.
PROGRAMS = {name: it for name, it in programs("c", "cpp").items() if "torch" not in it.text}


@pytest.mark.parametrize("name", PROGRAMS)
def test_native_programs(work, name):
    language = PROGRAMS[name].language
    source = work.write(f"example.{language}", PROGRAMS[name].text)
    compiler = ["cc"] if language == "c" else ["c++", "-std=c++17"]
    linking = [f"-L{RUNTIME}", f"-Wl,-rpath,{RUNTIME}", "-ltraindiff"]
    built = work.execute(*compiler, "-Wall", "-Werror", f"-I{ROOT}/include", source, *linking)
    assert built.returncode == 0, built.stderr

    result = work.report("check", "--", "./a.out")

    assert (result["verdict"], result["steps"]) == ("identical", 5), result
