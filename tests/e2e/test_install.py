import shutil

import pytest
from conftest import BIN, ROOT


def test_an_outside_project_uses_the_installed_package(work):
    prefix = work.root / "a prefix"
    assert work.execute("cmake", "--install", BIN.parent, "--prefix", prefix).returncode == 0
    shutil.copy(ROOT / "tests/e2e/scripts/native_training.c", work.folder)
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


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("traindiff com", ["compare", "completion"]),
        ("traindiff compare --p", ["--per-rank", "--perturb-init", "--profile"]),
        ("traindiff check --profile st", ["standard", "strict"]),
        ("traindiff check -- python --p", []),
    ],
)
def test_bash_completes(work, line, offered):
    script = f"""source <(traindiff completion bash)
        COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _traindiff && echo done "${{COMPREPLY[@]}}" """
    assert work.execute("bash", "-c", script).stdout.split() == ["done", *offered]
