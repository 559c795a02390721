"""The fixture `traindiff`. `tools/dev score installs` tries it from a real wheel."""

import shutil

import pytest
from conftest import BIN, ROOT
from manual import blocks


@pytest.fixture
def run_tests(work):
    """With the package laid out, and announced, as its wheel has it."""
    site = work.root / "site"
    package = shutil.copytree(ROOT / "packaging/traindiff", site / "traindiff")
    (package / "_installed").symlink_to(BIN.parent)
    declared = (ROOT / "pyproject.toml").read_text().partition("entry-points.pytest11]\n")[2]
    metadata = site / "traindiff-0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: traindiff\nVersion: 0\n")
    entry = declared.splitlines()[0].replace('"', "")
    (metadata / "entry_points.txt").write_text(f"[pytest11]\n{entry}\n")
    environment = {"PYTHONPATH": str(site)}

    def run(*words):
        process = work.execute("python", "-m", "pytest", "-q", *words, env=environment)
        return process.returncode, process.stdout + process.stderr

    return run


def test_the_manuals_gate_fails_is_updated_and_catches_a_change(work, run_tests):
    work.write("tests/test_training.py", blocks(ROOT / "docs/guide/pytest.md", "python")[0])
    training = "import os\nos.execvp('parity_training', ['parity_training', {}])"
    work.write("train.py", training.format(""))

    status, text = run_tests()
    assert status == 1 and "no baseline" in text and "--traindiff-update" in text, text
    status, text = run_tests("--traindiff-update")
    assert status == 0 and "wrote tests/__baselines__/test_training/" in text, text
    assert run_tests()[0] == 0

    work.write("train.py", training.format("'seed=2'"))
    status, text = run_tests()
    assert status == 1 and "first diff  step 0 (initial state), parameter" in text, text


def test_functions_run_in_fresh_processes(work, run_tests):
    work.write(
        "tests/test_it.py",
        """
        import functools, os, pytest
        calls = []

        def counted(scale=1.0):
            calls.append(0)
            return [scale * len(calls)]

        def varying():
            return [float(os.getpid())]

        def test_plain(traindiff):
            assert traindiff.check(counted).verdict == "identical" and not calls

        def test_local(traindiff):
            scale = 2.0
            def local():
                assert scale
                return counted(scale)
            traindiff.resume(functools.partial(counted, 2.0), lambda: counted(5.0), local)

        def test_varying(traindiff):
            traindiff.check(varying)

        def test_called_by_mistake(traindiff):
            with pytest.raises(TypeError, match="without calling it"):
                traindiff.check(None)
        """,
    )

    status, text = run_tests("--import-mode=importlib")

    assert "1 failed, 3 passed" in text and "::test_varying" in text and "DIFFERENT" in text, text
    assert not (work.folder / "traindiff-result.pkl").exists()


def test_compare_and_options(work, run_tests):
    work.write(
        "test_it.py",
        """
        def test_port(traindiff):
            result = traindiff.compare(
                "parity_training", ["parity_training", "port=1", "seed=2"], copy_init=True, steps=3
            )
            assert result.report["steps"] == 3

        def test_bad_option(traindiff):
            traindiff.check("true", stepz=3)
        """,
    )

    status, text = run_tests()

    assert "1 failed, 1 passed" in text and "--stepz" in text, text


@pytest.mark.slow
def test_xdist_writes_each_baseline_and_lists_those_that_no_test_uses(work, run_tests):
    tests = """
        import pytest

        @pytest.mark.parametrize("name", ["a/b", "a:b"])
        def test_each(traindiff, name):
            traindiff.baseline(f"native_training {{2 + ('/' in name)}}")

        class TestTwo:
            def test_it(self, traindiff):
                traindiff.baseline("native_training 2")
                {}

        def test_{}(traindiff):
            traindiff.baseline("native_training 2")
        """
    work.write("test_it.py", tests.format("traindiff.baseline('native_training 3')", "old"))
    assert run_tests("-n", "2", "--traindiff-update")[0] == 0
    folder = work.folder / "__baselines__"
    shutil.copytree(folder / "test_it", folder / "test_gone")
    stored = sorted(folder.rglob("*.baseline"))
    work.write("test_it.py", tests.format("", "new"))

    status, text = run_tests("-n", "2", "-k", "not new and not a:b")

    assert (status, len(stored), sorted(folder.rglob("*.baseline"))) == (0, 10, stored), text
    unused = [line for line in text.splitlines() if line.startswith("unused baseline")]
    assert [line.rpartition("/")[2] for line in unused if "/test_it/" in line] == [
        "TestTwo.test_it@2.baseline",
        "test_old.baseline",
    ]
    assert sum("/test_gone/" in line for line in unused) == 5


@pytest.mark.slow
def test_a_folder_for_each_kind_of_machine(work, run_tests):
    work.write("pytest.ini", "[pytest]\ntraindiff_per_machine = true")
    work.write("test_it.py", "def test_it(traindiff): traindiff.baseline('native_training 2')")

    assert run_tests("--traindiff-update")[0] == 0

    (stored,) = work.folder.glob("__baselines__/test_it/test_it/*-cores-*.baseline")
    status, text = run_tests()
    assert status == 0 and "unused" not in text
    stored.unlink()
    assert "no baseline for this kind of machine" in run_tests()[1]
