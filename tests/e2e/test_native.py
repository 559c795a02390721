"""The C API and the LibTorch adapter, and `diff` on their recordings."""

import json
from pathlib import Path

import pytest
from conftest import BIN, ROOT, STORED
from support import TWO_THREADS, needs_two_cores


def record(work, out, *command):
    assert work.run("record", "--out", out, "--", *command).status == 0


def test_without_the_launcher_the_library_does_nothing(work):
    result = work.execute("native_training", "3")

    assert (result.returncode, result.stdout) == (0, "active 0 seed 99\n")
    assert list(work.folder.iterdir()) == []


def test_only_the_c_api_is_exported(work):
    library = BIN.parent / "lib" / "traindiff" / "libtraindiff.so"

    symbols = work.execute("nm", "-D", "--defined-only", "-j", library).stdout.split()
    needed = work.execute("readelf", "-d", library).stdout

    assert "traindiff_step" in symbols and all(name.startswith("traindiff_") for name in symbols)
    assert "libstdc++" not in needed and "libfmt" not in needed


def test_every_figure_of_a_differing_tensor(work):
    record(work, "a", "native_training", "5")
    record(work, "b", "native_training", "5", "3")

    result = work.report("diff", "a", "b")

    (row,) = result["differing"]
    assert (row["name"], row["shape"], row["dtype"]) == ("weights", [3, 2], "float32")
    assert (row["mismatched"], row["max_abs"], row["max_ulp"]) == (1, 0.5, 2**21)
    assert row["max_rel"] == pytest.approx(0.5 / 3.5)
    assert row["worst"] == row["samples"][0] == {"index": [2, 0], "a": "3", "b": "3.5"}
    assert row["first_step"] == result["first_divergence"]["step"] == 3
    assert work.report("diff", "--atol", "0.5", "a", "b")["verdict"] == "close"
    assert work.report("diff", "--exclude", "weights", "a", "b")["verdict"] == "inconclusive"


def test_values_of_a_replay_that_went_its_own_way_are_labelled(work):
    result = work.report("check", "--", "wrapped_training", "always")

    assert (result["runs"], result["launches"]) == (2, 4)
    assert result["first_divergence"]["mismatched"] == 1
    assert result["first_divergence"]["values_from_another_pair"]
    assert "größe <b>\\x1b[2J" in result.stdout and "\x1b" not in result.stdout


def test_processes_that_train_in_turn_continue_the_count(work):
    record(work, "a", "sh", "-c", "native_training 4 && native_training 4")
    record(work, "b", "sh", "-c", "native_training 4 && native_training 4 2")

    result = work.report("diff", "a", "b")

    assert (result["steps"], result["first_divergence"]["step"]) == (8, 6)


def test_a_second_training_in_one_process_counts_too(work):
    result = work.report("check", "--", "wrapped_training", "second")

    assert (result["verdict"], result["first_divergence"]["step"]) == ("different", 6), result


def test_ranks_are_compared_with_their_like(work):
    both = "RANK=0 native_training 4 & RANK=1 native_training 4 {}; wait"
    record(work, "a", "sh", "-c", both.format(""))
    record(work, "b", "sh", "-c", both.format("2"))

    first = work.report("diff", "a", "b")["first_divergence"]

    assert (first["rank"], first["step"]) == (1, 2)


def test_settings_and_machines_that_differ_are_named(work):
    record(work, "a", "env", "native_training", "5")
    work.run(
        "record", "--out", "b", "--set", "OMP_NUM_THREADS=3", "--", "native_training", "5", "3"
    )
    manifest = work.folder / "b" / "manifest.json"
    content = json.loads(manifest.read_text())
    content["machine"]["cpu"] = "another"
    manifest.write_text(json.dumps(content))

    causes = {cause["id"]: cause for cause in work.report("diff", "a", "b")["causes"]}

    assert causes["environment"]["variables"] == ["OMP_NUM_THREADS"]
    assert "another" in causes["hardware"]["evidence"]


def test_recordings_of_format_version_1_still_open(work):
    fixtures = STORED / "recordings" / "version-1"
    record(work, "new", "native_training", "5")

    assert work.report("diff", fixtures, "new")["max_abs"] == 0.5


def test_a_later_format_is_refused_by_name(work):
    record(work, "a", "native_training", "1")
    manifest = work.folder / "a" / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"version": 2', '"version": 99'))

    assert "upgrade traindiff" in work.report("diff", "a", "a")["error"]


class TestLibTorch:
    @pytest.mark.slow
    def test_the_workload_repeats(self, work):
        result = work.report("check", "--steps", "3", "--", "imagenet_resnet")

        assert (result["verdict"], result["steps"]) == ("identical", 3), result
        assert "132146 parameters" in Path(result["logs"][0]).read_text()

    def test_tensors_have_their_module_names(self, work):
        for out in ("1", "2"):
            work.run("record", "--out", out, "--seed", out, "--steps", "1", "--", "imagenet_resnet")

        result = work.report("diff", "1", "2")

        assert (result["first_divergence"]["step"], result["first_divergence"]["name"]) == (
            0,
            "conv1.weight",
        )
        assert "layer2.0.bn1.running_mean" in [row["name"] for row in result["differing"]]
        assert result["causes"][0]["variables"] == ["--seed"]

    @pytest.mark.slow
    @needs_two_cores
    def test_a_varying_op_is_named_with_its_module(self, work):
        result = work.report(
            "check", "--profile", "none", "--runs", "12", "--", "faulty_gather", env=TWO_THREADS
        )

        cause = result["causes"][0]
        assert (cause["id"], cause["op"]) == ("parallel-kernel", "aten::index_put"), result
        assert "in the module encode" in cause["evidence"]
        assert (
            work.report("check", "--", "faulty_gather", env=TWO_THREADS)["verdict"] == "identical"
        )

    @pytest.mark.slow
    def test_the_full_size_is_resnet_50(self, work):
        output = work.execute("imagenet_resnet", "--size", "full", "--steps", "0").stdout

        assert output == "25557032 parameters\n"


@pytest.mark.slow
def test_the_demo(work):
    result = work.execute(ROOT / "tools" / "demo")

    assert result.returncode == 0, result.stdout + result.stderr
    assert "IDENTICAL" in result.stdout and "DIFFERENT" in result.stdout
