"""The manual's examples print what it shows, it leaves nothing out, and its links lead somewhere.

With REWRITE_MANUAL=1, a transcript that is out of date is replaced by the real output.
"""

import os
import re
import subprocess

import pytest
import transcripts
import yaml
from conftest import AGENT, BIN, ROOT
from manual import DOCS, PAGES, TUTORIAL, anchor_of, blocks, name_of, programs, worked_examples
from support import TWO_THREADS, slow_but
from upgrades import Upgrades

EXAMPLES = {example.name: example for example in worked_examples()}
# The others import a framework, or take dozens of launches.
QUICK_EXAMPLES = [
    "guide/replay",
    "reference/checkpoints#hash-lists",
    *(
        f"guide/causes#{it}"
        for it in ("unseeded-rng", "hash-seed", "environment", "software", "hardware")
    ),
]
STATUS_OF = {"DIFFERENT": 1, "INCONCLUSIVE": 2, "ERROR": 2}


def upgrade_a_package(work):
    upgrades = Upgrades(work)
    upgrades.publish("scaler", {5: "x / 2"})
    for folder, version in (("old-venv", "1.0"), ("new-venv", "1.7")):
        upgrades.environment(work.folder / folder, f"scaler=={version}")


def use_two_cores(work):
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("the example needs the first two cores")
    work.environment |= TWO_THREADS


# What the prose of an example takes for granted.
PREPARATIONS = {
    "guide/causes#software": upgrade_a_package,
    "guide/causes#parallel-kernel": use_two_cores,
    "guide/causes#hardware": use_two_cores,
}


def apply_edit(path, edit):
    old, new = (
        "".join(line[1:] + "\n" for line in edit.splitlines() if not line.startswith(other))
        for other in "+-"
    )
    text = path.read_text()
    assert text.count(old) == 1, edit
    path.write_text(text.replace(old, new))


def as_a_reader_sees_it(work, text):
    text = text.replace(work.environment["XDG_CACHE_HOME"], "~/.cache")
    return text.replace(f"{work.folder}/", "")


def run_transcript(work, transcript):
    """The transcript as it is today. Output that agrees with the page is left alone."""
    result = ""
    for command, shown in transcripts.commands_of(transcript):
        process = work.execute("bash", "-c", command)
        printed = as_a_reader_sees_it(work, process.stdout)
        status = STATUS_OF.get(printed.split(" ")[0], 0)
        assert process.returncode == status, command + "\n" + process.stdout + process.stderr
        if not transcripts.agrees(shown, printed):
            shown = transcripts.excerpt(shown, printed)
        result += f"$ {command}\n{shown}"
    return result


def assert_mended(work, transcript):
    for command, _ in transcripts.commands_of(transcript):
        # `check` has the same verdict, in fewer launches.
        command = command.replace("traindiff explain", "traindiff check --profile none --runs 3")
        command = re.sub(r"^traindiff record --out (\S+)", r"rm -r \1 && \g<0>", command)
        process = work.execute("bash", "-c", command)
        assert process.returncode == 0, command + "\n" + process.stdout + process.stderr


@pytest.mark.parametrize("name", slow_but(QUICK_EXAMPLES, EXAMPLES))
def test_worked_example(work, name):
    example = EXAMPLES[name]
    script = work.write("train.py", blocks(TUTORIAL, "python")[0])
    PREPARATIONS.get(name, lambda _: None)(work)

    seen = []
    for block in example.blocks:
        text = block.text
        if block.file_name:
            script = work.write(block.file_name, text)
        elif block.language == "diff":
            apply_edit(script, text)
        elif block.language == "console":
            text = transcript = run_transcript(work, text)
            if os.environ.get("REWRITE_MANUAL"):
                transcripts.rewrite(example.page, seen, block.text, text)
            else:
                assert text == block.text, "if the new output is right, use REWRITE_MANUAL=1"
        seen.append(text)
    if example.blocks[-1].language == "diff":
        assert_mended(work, transcript)


class TestTranscripts:
    PRINTED = (
        "DIFFERENT  1 of 1 rerun differs\n\n"
        "  first at   step 3, weight float32[1, 8], by 4.5e-07\n\n"
        "  proved     the clock [clock]\n             train.py:12   seed = time()\n"
    )

    @pytest.mark.parametrize(
        ("old", "new", "agrees"),
        [
            ("1 of 1 rerun differs", "1,024 of 2,000 reruns\n differ", True),
            ("4.5e-07", "-0.25", True),
            ("  first at   step 3, weight float32[1, 8], by 4.5e-07", "...", True),
            ("  first at   step 3, weight float32[1, 8], by 4.5e-07\n\n", "", False),
            ("             train.py:12   seed = time()", "...", False),
            ("DIFFERENT", "INCONCLUSIVE", False),
            ("step 3", "step 4", False),
            ("[1, 8]", "[8, 1]", False),
            ("train.py:12", "train.py:11", False),
            ("[clock]", "[pid]", False),
            ("proved", "likely", False),
        ],
    )
    def test_only_what_varies_is_masked(self, old, new, agrees):
        assert transcripts.agrees(self.PRINTED.replace(old, new), self.PRINTED) == agrees

    def test_a_rewritten_one_leaves_out_the_same_paragraphs(self):
        shown = "DIFFERENT  in old words\n...\n  proved     the time [clock]\n"
        headline, _, cause = self.PRINTED.split("\n\n")

        assert transcripts.excerpt(shown, self.PRINTED) == f"{headline}\n...\n{cause}"


# In `sh` blocks the commands are under test, so quick trainings stand in for the reader's.
STAND_INS = {
    "train.py": ["native_training", "3"],
    "train_jax.py": ["native_training", "3"],
    "torch_train.py": ["parity_training"],
    "flax_train.py": ["parity_training", "port=1", "seed=2"],
}


def commands_in(page):
    lines = [line for text in blocks(page, "sh") for line in text.splitlines()]
    # `tools/dev score clusters` runs the real launchers.
    lines = [re.sub(r"-- (torchrun|mpirun|bash|\.\.\.).*", "-- python train.py", x) for x in lines]
    lines = [line.removeprefix("srun ").replace("/shared/", "shared/") for line in lines]
    return [line for line in lines if line.startswith("traindiff ")]


WITH_COMMANDS = {name_of(page): page for page in PAGES if commands_in(page)}


# `doctor` imports every framework.
@pytest.mark.parametrize("name", slow_but(WITH_COMMANDS.keys() - {"guide/gpu"}, WITH_COMMANDS))
def test_commands(work, name):
    for script, words in STAND_INS.items():
        work.write(script, f"import os\nos.execvp({words[0]!r}, {words})")
    work.write("gate.yaml", blocks(DOCS / "reference" / "suites.md", "yaml")[0])

    for line in commands_in(WITH_COMMANDS[name]):
        process = work.execute("bash", "-c", line)
        assert process.returncode == 0, line + process.stdout + process.stderr


PYTHON = programs("python")


@pytest.mark.parametrize(
    "name", slow_but([name for name, it in PYTHON.items() if "torch" not in it.text], PYTHON)
)
def test_python(work, name):
    work.write("example.py", f"import sys\nsys.path.append({str(AGENT)!r})\n{PYTHON[name].text}")

    process = work.execute("python", "example.py")

    assert process.returncode == 0, process.stderr


def test_the_profile(work):
    work.write("mine.yaml", blocks(DOCS / "reference" / "commands.md", "yaml")[0])

    assert "MY_FLAG=1" in work.run("env", "--profile", "mine.yaml").stdout


def help_of(*words):
    return subprocess.check_output([BIN / "traindiff", *words, "--help"], text=True)


@pytest.fixture(scope="module")
def options():
    """Those of each command."""
    return {
        command: set(re.findall(r"^  (--[\w-]+)", help_of(command), re.M))
        for command in re.findall(r"^  ([a-z]+)  +[A-Z]", help_of(), re.M)
    }


def test_the_reference_has_every_command_and_option(options):
    text = "".join(page.read_text() for page in (DOCS / "reference").glob("*.md"))

    assert "--baseline" in options["check"]
    for name in options.keys() | set().union(*options.values()):
        assert re.search(rf"`{name}[ `]", text), name


def test_every_command_line_has_options_that_exist(options):
    for page in PAGES:
        for command, rest in re.findall(r"\btraindiff (\w+) ([^`\n]*)", page.read_text()):
            own = re.sub(r"'[^']*'", "", rest.split("-- ")[0])
            if command in options:
                assert set(re.findall(r"--[\w-]+", own)) <= options[command], (page, command, rest)


@pytest.mark.parametrize(
    "cause", yaml.safe_load((ROOT / "protocol/schema.yaml").read_text())["causes"]
)
def test_each_cause_has_an_example(cause):
    assert cause in anchors_of(DOCS / "guide" / "causes.md")
    if cause != "algorithm-choice":  # It needs a GPU.
        assert any(f"[{cause}]" in it.text for it in EXAMPLES[f"guide/causes#{cause}"].blocks)


def anchors_of(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)
    return set(map(anchor_of, re.findall(r"^#+ (.*)", prose, re.M)))


def links_of(page):
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "workloads" / "README.md"], ids=name_of)
def test_links(page):
    for target, anchor in links_of(page):
        assert target.exists(), target
        assert not anchor or anchor in anchors_of(target), f"{target}#{anchor}"


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) <= {target for target, _ in links_of(PAGES[0])}
