"""The manual's examples run as they are printed, and its links lead somewhere."""

import re
import shutil

import pytest
from conftest import AGENT, ROOT
from made_packages import make_environment, make_wheel
from manual import PAGES, blocks, examples
from support import slow_but

QUICK = [page for page in PAGES if page.stem != "gpu"]  # Its `doctor` imports every framework.
# The commands are under test, and not the trainings, so quick ones stand in for the reader's.
STAND_INS = {
    "train.py": ["native_training", "3"],
    "torch_train.py": ["parity_training"],
    "flax_train.py": ["parity_training", "port=1", "seed=2"],
}


def commands_in(page):
    lines = [line for text in blocks(page, "sh") for line in text.splitlines()]
    # `tools/dev score clusters` runs the real launchers.
    lines = [re.sub(r"-- (torchrun|mpirun|bash|\.\.\.).*", "-- python train.py", x) for x in lines]
    lines = [line.removeprefix("srun ").replace("/shared/", "shared/") for line in lines]
    return [line for line in lines if line.startswith("traindiff ")]


def lay_out_the_readers_files(work):
    for name, words in STAND_INS.items():
        start = f"os.execvp({words[0]!r}, {words})"
        work.write(name, f"import os, sys\nif '--resume' not in sys.argv: {start}")
    work.write("train_jax.py", (work.folder / "train.py").read_text())
    for name, version in (("old-venv", "1"), ("new-venv", "2")):
        make_wheel(work.root, "harmless", version)
        make_environment(work.folder / name, work.root, f"harmless=={version}")
    work.write("gate.yaml", blocks(ROOT / "docs" / "ci.md", "yaml")[0])
    case = ROOT / "tests" / "data" / "checkpoints" / "cross-pt-safetensors"
    for side, name in (("a", "a/model.pt"), ("b", "b/model.safetensors")):
        (work.folder / side).mkdir()
        shutil.copy(next(case.glob(f"{side}.*")), work.folder / name)


@pytest.mark.parametrize(
    "page", slow_but(QUICK, filter(commands_in, PAGES)), ids=lambda page: page.stem
)
def test_commands(work, page):
    lay_out_the_readers_files(work)
    if page.stem == "README":
        work.run("check", "--baseline", "train.baseline", "--update", "--", "python", "train.py")

    for line in commands_in(page):
        process = work.execute("bash", "-c", line)
        assert process.returncode == 0, line + process.stdout + process.stderr


@pytest.mark.parametrize(("language", "text"), examples("python"))
def test_python(work, language, text):
    work.write("example.py", f"import sys\nsys.path.append({str(AGENT)!r})\n{text}")

    process = work.execute("python", "example.py")

    assert process.returncode == 0, process.stderr


def test_the_profile(work):
    work.write("mine.yaml", blocks(ROOT / "docs" / "commands.md", "yaml")[0])

    assert "MY_FLAG=1" in work.run("env", "--profile", "mine.yaml").stdout


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"
